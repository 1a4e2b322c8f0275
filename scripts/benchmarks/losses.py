"""Losses other than least squares: against scikit-learn's multiplicative updates, and L-BFGS-B."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy import sparse, special

import bregsym
from bregsym.pipeline.solve import starting_point
from bregsym.solvers.contract import Array
from scripts import synthetic
from scripts.benchmarks import completion, dense
from scripts.benchmarks.completion import Residual
from scripts.benchmarks.figures import Bench, Figure, digits
from scripts.benchmarks.race import Blocks, Peer, Work, race

_DIVERGENCES = {"KL": ("kl-nmf", "kullback-leibler"), "Itakura-Saito": ("is-nmf", "itakura-saito")}


def ratings(bench: Bench) -> tuple[str, Any]:
    return "ratings as sparse counts", bench.read("ratings")


def million(bench: Bench) -> tuple[str, Any]:
    counts = synthetic.ratings(*synthetic.SIZES["100k" if bench.quick else "1m"])
    return f"{counts.nnz:,} synthetic sparse counts", counts


def divergence(
    loss: str, source: dense.Source, rank: int, goal: float, bench: Bench, long: int
) -> Iterator[Figure]:
    (name, A), (problem, beta_loss) = source(bench), _DIVERGENCES[loss]
    objective = partial(_kullback_leibler if loss == "KL" else _itakura_saito, _sampler(A), A)
    title = f"{loss} factorization of {dense.named(name, A)}, rank {rank}"
    work = Work(title, bregsym.Problem.load(problem), {"A": A}, rank, objective)
    settings = {
        "multiplicative": partial(dense.scikit_learn, work, solver="mu", beta_loss=beta_loss)
    }
    name = f"scikit-learn {version('scikit-learn')}"
    return race(bench, work, Peer(name, settings, long, goals=(None, goal), threaded=False))


def logistic(bench: Bench) -> Work:
    signs = bench.read("ratings")
    signs.data = np.sign(signs.data - 3.5)

    def loss(model: Array, a: Array) -> float:
        margins = a * model
        np.multiply(special.expit(-margins), -a, out=model)
        return float(np.log1p(np.exp(-abs(margins))).sum() - np.minimum(margins, 0).sum())

    return _completion("logistic", "signs of ratings", signs, loss, {"lam": 3.0})


def huber(bench: Bench) -> Work:
    def loss(model: Array, a: Array) -> float:
        errors = model - a
        np.clip(errors, -0.5, 0.5, out=model)
        return float(model @ errors - model @ model / 2)

    centred = completion.centre(bench.read("ratings"))
    return _completion("huber", "centred ratings", centred, loss, {"lam": 5.0, "delta": 0.5})


def steps(bench: Bench) -> Iterator[Figure]:
    """How many joint steps of `bpg` the anchored kernel needs to match 1,000 of the fixed one."""
    work, counts = completion.plain(bench), []
    for seed in bench.seeds:
        start = starting_point(work.problem, work.data, rank=work.rank, seed=seed)
        run = partial(bregsym.solve, data=work.data, start=start, method="bpg")
        target = run(work.problem, max_iter=1000).objective
        history = run(work.problem.replace(kernel="anchored"), max_iter=100).history["objective"]
        counts.append(np.argmax(history <= target) or np.inf)
    count = float(np.median(counts))
    measure, ratio = f"{work.title}, joint `bpg` with the anchored kernel", 1000 / count
    against = "1,000 steps, the fixed kernel"
    yield Figure("one", measure, f"{count:g} steps", against, digits(ratio), "≥ 20", ratio >= 20)


def _completion(
    kind: str, name: str, A: sparse.csr_array, loss: completion.Loss, weights: dict[str, float]
) -> Work:
    title = f"{kind.capitalize()} completion, {A.nnz:,} {name}, rank 10, weight {weights['lam']:g}"
    problem = bregsym.Problem.load(f"{kind}-completion")
    return completion.ridge_work(title, problem, Residual(A, loss=loss), 10, weights)


def _sampler(A: Any) -> Callable[[Array, Array], Array]:
    """The model on the entries that `A` stores."""
    if not sparse.issparse(A):
        return lambda U, Z: (U @ Z).ravel()
    residual = Residual(A)
    return lambda U, Z: residual.sample(U, np.ascontiguousarray(Z.T))


def _kullback_leibler(sample: Callable[..., Array], A: Any, blocks: Blocks) -> float:
    (U, Z), a = blocks, A.data if sparse.issparse(A) else A.ravel()
    return float(special.xlogy(a, a / sample(U, Z)).sum() - a.sum() + U.sum(axis=0) @ Z.sum(axis=1))


def _itakura_saito(sample: Callable[..., Array], A: Array, blocks: Blocks) -> float:
    ratios = A.ravel() / sample(*blocks)
    return float(np.sum(ratios - np.log(ratios) - 1))
