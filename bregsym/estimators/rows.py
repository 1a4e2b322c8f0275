"""Fits the rows of U to new rows of A while Z stays fixed, and scores a fit on such rows."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bregsym.language.problem import Problem
from bregsym.pipeline.generate import generate
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs.sizes import Layout, known_sizes
from bregsym.solvers.solver import Solver

_FOLDS = 5
_MOST_STEPS, _TOLERANCE = 5000, 1e-11


class Normal(NamedTuple):
    """|a - u Z|^2 = |a|^2 - 2 <linear, u> + <u gram, u> for each row a, on its observed entries.

    `gram` has one matrix for each row, or one for them all.
    """

    gram: Array
    linear: Array

    @classmethod
    def of(cls, A: Any, Z: Array, incomplete: bool) -> "Normal":
        if not incomplete:
            return cls(Z @ Z.T, A @ Z.T)
        mask = sparse.csr_array((np.ones(A.nnz), A.indices, A.indptr), A.shape)
        return cls(np.stack([mask @ (Z * row).T for row in Z], axis=1), A @ Z.T)

    def gradient(self, U: Array) -> Array:
        return _times(U, self.gram) - self.linear


def encode(problem: Problem, weights: Mapping[str, float], A: Any, Z: Array) -> Array:
    """The U that minimizes the problem with Z fixed.

    `solve` would couple the rows through its step size and its stopping test. Here a row's answer
    does not depend on the rows that come with it, unless the regularizer joins them.
    """
    normal = Normal.of(A, Z, problem.data["A"].incomplete)
    solver = _proximal_solver(problem)
    shapes = {"U": normal.linear.shape, "Z": Z.shape}
    sizes = known_sizes(solver.problem, blocks=shapes)
    geometry = solver.module.Geometry({n: float(v) for n, v in weights.items()}, sizes, np.float64)
    ridge = geometry.quadratic_weights()
    shifted = normal.gram + (ridge[0] if ridge else 0) * np.eye(len(Z))
    U = _times(normal.linear, np.linalg.pinv(shifted, rtol=1e-13, hermitian=True))
    if ridge:
        return U
    layout = Layout(solver.problem, sizes)
    tau = 1 / (np.linalg.norm(Z @ Z.T, 2) or 1)

    def step(point: Array) -> Array:
        out = np.empty(layout.size)
        geometry.step(
            layout.point({"U": normal.gradient(point) - point / tau, "Z": -Z / tau}), tau, out
        )
        return layout.blocks(out)["U"]

    return _accelerate(step, step(U))


def cross_predict(
    A: Any, Z: Array, incomplete: bool, fit: Callable[[Array], tuple[Array, Any]]
) -> float:
    """The RMSE when each fifth of the columns is predicted from the others.

    `fit(kept)` gives U from the columns `kept` alone, and the matrix that U Z approximates.
    """
    total, folds = 0.0, np.arange(A.shape[1]) % _FOLDS
    for fold in np.unique(folds):
        U, target = fit(folds != fold)
        hidden = target[:, np.flatnonzero(folds == fold)]
        normal = Normal.of(hidden, Z[:, folds == fold], incomplete)
        squares = np.sum((hidden.data if sparse.issparse(hidden) else hidden) ** 2)
        total += squares + np.sum((normal.gradient(U) - normal.linear) * U)
    return float(np.sqrt(max(total, 0.0) / (A.nnz if incomplete else np.prod(A.shape))))


@lru_cache(maxsize=32)
def _proximal_solver(problem: Problem) -> Solver:
    """With the Euclidean kernel, the Bregman step is the proximal map."""
    scalars = {name: str(kind) for name, kind in problem.data.items() if not kind.ndim}
    return generate(problem.replace(smooth=None, kernel="norm(U, Z)**2 / 2", data=scalars))


def _times(rows: Array, matrices: Array) -> Array:
    return rows @ matrices if matrices.ndim == 2 else (rows[:, None] @ matrices)[:, 0]


def _accelerate(step: Callable[[Array], Array], U: Array) -> Array:
    """Proximal gradient steps with momentum, which a row drops when it points uphill."""
    ahead, age = U, np.zeros((len(U), 1))
    for _ in range(_MOST_STEPS):
        new = step(ahead)
        if np.all(abs(new - ahead).max(axis=1) <= _TOLERANCE * abs(new).max(axis=1)):
            break
        age = np.where(np.vecdot(ahead - new, new - U)[:, None] > 0, 0, age + 1)
        ahead, U = new + age / (age + 3) * (new - U), new
    return new
