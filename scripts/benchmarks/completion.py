"""Completion with an l2 weight, against cmfrec and SciPy's L-BFGS-B."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from importlib.metadata import version
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import optimize, sparse

import bregsym
from bregsym.solvers.contract import Array
from scripts import synthetic
from scripts.benchmarks import als
from scripts.benchmarks.figures import Bench, Figure
from scripts.benchmarks.race import Blocks, Call, Peer, Work, race

BLOCK = 2048

Loss = Callable[[Array, Array], float]
"""Given the model and the data, it returns their loss, and leaves its derivative in the model."""


def _squares(model: Array, ratings: Array) -> float:
    model -= ratings
    return float(model @ model) / 2


class Residual:
    """A loss of U V' on the observed entries, in NumPy and SciPy, with the indices made once.

    It takes `block` entries at a time, so that the gathered rows can stay in the cache.
    """

    def __init__(
        self, ratings: sparse.csr_array, block: int = BLOCK, loss: Loss = _squares
    ) -> None:
        self.ratings, self.block, self.loss = ratings, block, loss
        self.rows, self.columns = (index.astype(np.intp) for index in ratings.tocoo().coords)
        self.matrix = ratings.copy()
        self.transpose = self.matrix.T  # It shares the entries.

    def sample(self, U: Array, V: Array) -> Array:
        entries = self.matrix.data
        for start in range(0, len(entries), self.block):
            part = slice(start, start + self.block)
            pairs = U.take(self.rows[part], axis=0), V.take(self.columns[part], axis=0)
            np.einsum("ij,ij->i", *pairs, out=entries[part])
        return entries

    def value(self, U: Array, V: Array) -> float:
        return self.loss(self.sample(U, V), self.ratings.data)

    def gradient(self, U: Array, V: Array) -> tuple[float, Array, Array]:
        return self.value(U, V), self.matrix @ V, self.transpose @ U


def plain(bench: Bench, depth: int = 2) -> Work:
    return _work("ratings", bench.read("ratings"), 5, 0.1, depth)


def centred(bench: Bench, depth: int = 2) -> Work:
    return _work("centred ratings", centre(bench.read("ratings")), 10, 10.0, depth)


def million(bench: Bench) -> Work:
    ratings = synthetic.ratings(*synthetic.SIZES["100k" if bench.quick else "1m"])
    return _work("centred synthetic ratings", centre(ratings), 10, 10.0, 2)


def against_als(make: Callable[[Bench], Work], bench: Bench, long: int) -> Iterator[Figure]:
    work = make(bench)
    return race(bench, work, als.peer(work, long))


def against_lbfgs(
    make: Callable[[Bench], Work],
    bench: Bench,
    long: int,
    goals: tuple[float | None, float] = (5, 5),
) -> Iterator[Figure]:
    work = make(bench)
    solve = partial(_lbfgs, work.residual, work.data["lam"])
    settings = {f"memory {memory}": partial(solve, memory) for memory in (5, 3, 10, 20)}
    name = f"SciPy {version('scipy')} L-BFGS-B"
    return race(bench, work, Peer(name, settings, long, goals, threaded=False))


def centre(ratings: sparse.csr_array) -> sparse.csr_array:
    ratings.data = ratings.data - ratings.data.mean()
    return ratings


def _work(name: str, ratings: sparse.csr_array, rank: int, weight: float, depth: int) -> Work:
    problem, deep = (
        (f"deep-completion-{depth}", f", depth {depth}") if depth > 2 else ("completion", "")
    )
    title = f"{ratings.nnz:,} {name}{deep}, rank {rank}, weight {weight:g}"
    return ridge_work(
        title, bregsym.Problem.load(problem), Residual(ratings), rank, {"lam": weight}
    )


def ridge_work(
    title: str, problem: bregsym.Problem, residual: Residual, rank: int, weights: dict[str, float]
) -> Work:
    def objective(blocks: Blocks) -> float:
        loss = residual.value(reduce(np.matmul, blocks[:-1]), np.ascontiguousarray(blocks[-1].T))
        return loss + weights["lam"] / 2 * sum(float(np.sum(block**2)) for block in blocks)

    return Work(title, problem, {"A": residual.ratings, **weights}, rank, objective, residual)


def _lbfgs(residual: Residual, weight: float, memory: int, call: Call) -> Blocks:
    """The last factor is kept transposed, which is NumPy's best layout."""
    start = [*call.start[:-1], call.start[-1].T]
    ends = list(accumulate(block.size for block in start))

    def split(point: Array) -> list[Array]:
        return [
            point[end - b.size : end].reshape(b.shape) for b, end in zip(start, ends, strict=True)
        ]

    def evaluate(point: Array) -> tuple[float, Array]:
        *layers, V = split(point)
        products = list(accumulate(layers, np.matmul))
        value, back, dV = residual.gradient(products[-1], V)
        gradients = [dV]
        for before, layer in zip(products[-2::-1], layers[:0:-1], strict=True):
            gradients.append(before.T @ back)
            back = back @ layer.T
        gradient = np.concatenate([back, *reversed(gradients)], axis=None)
        gradient += weight * point
        return value + weight / 2 * float(point @ point), gradient

    def tell(intermediate_result: Any) -> None:
        if call.watch:
            call.watch(lambda: intermediate_result.fun)

    options = {"maxcor": memory, "maxiter": call.iterations, "maxfun": 10**9, "ftol": 0, "gtol": 0}
    first = np.concatenate(start, axis=None)
    found = optimize.minimize(
        evaluate, first, method="L-BFGS-B", jac=True, callback=call.watch and tell, options=options
    )
    *layers, V = split(found.x)
    return [*layers, V.T]
