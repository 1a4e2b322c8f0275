"""Dense factorization: with an l1 weight against PyProximal, and NMF against scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import non_negative_factorization
from sklearn.exceptions import ConvergenceWarning

import bregsym
from bregsym.solvers.contract import Array
from scripts.benchmarks.figures import Bench, Figure
from scripts.benchmarks.race import Blocks, Call, Peer, Work, race

Source = Callable[[Bench], tuple[str, Array]]
_STEPS = ((0.8, 1), (0, 1.9), (0.5, 1), (0.5, 1.4), (0.65, 1), (0.9, 1), (0, 1))


def digits(bench: Bench) -> tuple[str, Array]:
    return "digits", np.ascontiguousarray(load_digits().data)


def genes(bench: Bench) -> tuple[str, Array]:
    return "genes", bench.read("genes")


def planted(size: int, rank: int, bench: Bench) -> tuple[str, Array]:
    """A product of normal factors with their negative entries set to 0, and normal noise."""
    random, size = np.random.default_rng(0), bench.shrunk(size)
    left, right = np.maximum(random.normal(size=(2, size, rank)), 0)
    product = left @ right.T
    return "synthetic", abs(random.normal(product, product.std() / 2))


def nonnegative(source: Source, rank: int, bench: Bench, long: int) -> Iterator[Figure]:
    name, A = source(bench)
    title = f"NMF of {named(name, A)}, rank {rank}"
    work = Work(title, bregsym.Problem.load("nmf"), {"A": A}, rank, _objective(A, 0.0))
    settings = {"coordinate descent": partial(scikit_learn, work, solver="cd")}
    peer = Peer(f"scikit-learn {version('scikit-learn')}", settings, long, goals=(5, 5))
    return race(bench, work, peer)


def lasso(source: Source, rank: int, weight: float, bench: Bench, long: int) -> Iterator[Figure]:
    name, A = source(bench)
    title = f"l1 factorization of {named(name, A)}, rank {rank}, weight {weight:g}"
    problem = bregsym.Problem.load("mf").replace(
        regularizer="lam * (sum(abs(U)) + sum(abs(Z)))", data={"A": "matrix", "lam": "positive"}
    )
    work = Work(title, problem, {"A": A, "lam": weight}, rank, _objective(A, weight))
    settings = {
        f"{f'iPALM, inertia {inertia}' if inertia else 'PALM'}, step {step}/L": partial(
            _palm, work, inertia, step
        )
        for inertia, step in _STEPS
    }
    peer = Peer(f"PyProximal {version('pyproximal')}", settings, long, goals=(10, 10))
    return race(bench, work, peer)


def named(name: str, A: Array) -> str:
    return f"{name}, {A.shape[0]:,} x {A.shape[1]:,}"


def _objective(A: Array, weight: float) -> Callable[[Blocks], float]:
    squares = float(np.sum(A**2))

    def objective(blocks: Blocks) -> float:
        U, Z = blocks
        loss = squares - 2 * np.vdot(U.T @ A, Z) + np.vdot(U.T @ U, Z @ Z.T)
        return float(loss / 2 + weight * (abs(U).sum() + abs(Z).sum()))

    return objective


def scikit_learn(work: Work, call: Call, **method: str) -> Blocks:
    """It keeps nothing but the blocks between iterations, so it is watched one call at a time."""

    def fit(blocks: Blocks, iterations: int) -> Blocks:
        U, Z = (block.copy() for block in blocks)
        settings = {"init": "custom", "tol": 0, "max_iter": iterations, **method}
        return non_negative_factorization(work.data["A"], U, Z, work.rank, **settings)[:2]

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if not call.watch:
            return fit(call.start, call.iterations)
        blocks = call.start
        for _ in range(call.iterations):
            blocks = fit(blocks, 1)
            call.watch(partial(work.objective, blocks))
    return blocks


def _palm(work: Work, inertia: float, step: float, call: Call) -> Blocks:
    from pyproximal import L1
    from pyproximal.optimization.palm import PALM, iPALM
    from pyproximal.utils.bilinear import LowRankFactorizedMatrix

    (U, Z), prox = call.start, L1(work.data["lam"])

    def tell(x: Array, y: Array) -> None:
        if call.watch:
            call.watch(lambda: work.objective((x.reshape(U.shape), y.reshape(Z.shape))))

    method: Any = partial(iPALM, a=(inertia, inertia)) if inertia else PALM
    loss = LowRankFactorizedMatrix(U, Z, work.data["A"].ravel())
    x, y = method(
        loss,
        prox,
        prox,
        U.ravel(),
        Z.ravel(),
        1 / step,
        1 / step,
        niter=call.iterations,
        callback=tell,
    )
    return x.reshape(U.shape), y.reshape(Z.shape)
