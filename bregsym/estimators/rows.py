"""Fits the rows of U to new rows of A while Z stays fixed, under any loss of U @ Z."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.errors import RunError
from bregsym.language import numeric
from bregsym.language.problem import Problem
from bregsym.model.terms import Term, read_terms
from bregsym.pipeline.solve import solve
from bregsym.solvers.contract import Array

_FOLDS = 5
_MOST_STEPS, _TOLERANCE = 5000, 1e-11


def encode(problem: Problem, weights: Mapping[str, float], A: Any, Z: Array) -> Array:
    """The U that minimizes the problem with Z fixed."""
    if not Z.shape[1]:
        return np.zeros((A.shape[0], len(Z)))
    frozen, terms = _frozen(problem), _penalties(problem)
    if problem.fit:
        ridge = [term for term in terms if term.squared and term.entries.name == "U"]
        weight = 2 * sum(numeric.evaluate(term.weight, weights) for term in ridge)
        U = _least_squares(A, Z, weight, problem.data["A"].incomplete)
        if ridge == terms and not frozen.constraints:
            return U
    else:  # Each row starts flat, at the sum of its data.
        Z = _inside(Z)
        U = _inside(np.outer(A.sum(axis=1), np.ones(len(Z))) / Z.sum())
    data = {**weights, "A": A, "Z": Z}
    result = solve(frozen, data, start={"U": U}, max_iter=_MOST_STEPS, tol=_TOLERANCE)
    if result.status in ("interrupted", "failed"):
        raise KeyboardInterrupt if result.status == "interrupted" else RunError(result.advice)
    return result.x["U"]


def loss(problem: Problem, A: Any, U: Array, Z: Array) -> float:
    """The smooth part at these factors. A sparse A stays sparse."""
    if problem.fit:
        squares = np.sum((A.data if sparse.issparse(A) else A) ** 2)
        return float(squares + np.sum((U @ (Z @ Z.T) - 2 * (A @ Z.T)) * U)) / 2
    data = {"A": problem.to_dict()["data"]["A"]}
    bare = _frozen(problem.replace(regularizer=None, constraints=[], data=data))
    return solve(bare, {"A": A, "Z": _inside(Z)}, start={"U": _inside(U)}, max_iter=0).objective


def folds(width: int) -> Iterator[Array]:
    """Marks each fifth of the columns in turn."""
    return (np.arange(width) % _FOLDS == fold for fold in range(min(_FOLDS, width)))


@lru_cache(maxsize=32)
def _frozen(problem: Problem) -> Problem:
    """The problem in U alone, with Z among the data."""
    penalties = [f"({term.weight}) * {term.total}" for term in _penalties(problem)]
    return problem.replace(
        regularizer=" + ".join(penalties) or None,
        constraints=[str(condition) for condition in problem.constraints if "U" in condition.names],
        domain=[str(condition) for condition in problem.domain if "U" in condition.names],
        variables={"U": "matrix"},
        data={**problem.to_dict()["data"], "Z": "matrix" if problem.fit else "positive matrix"},
    )


def _penalties(problem: Problem) -> list[Term]:
    terms = read_terms(problem, problem.regularizer) if problem.regularizer else ()
    return [term for term in terms if "U" in term.entries.names]


def _least_squares(A: Any, Z: Array, ridge: float, incomplete: bool) -> Array:
    """The minimizer of |A - U Z|^2 + ridge |U|^2 on the observed entries, row by row."""
    gram = Z @ Z.T
    if incomplete:
        mask = sparse.csr_array((np.ones(A.nnz), A.indices, A.indptr), A.shape)
        gram = np.stack([mask @ (Z * row).T for row in Z], axis=1)
    inverse = np.linalg.pinv(gram + ridge * np.eye(len(Z)), rtol=1e-13, hermitian=True)
    return ((A @ Z.T)[:, None] @ inverse)[:, 0]


def _inside(factor: Array) -> Array:
    """A nonnegative factor with its zeros raised just enough for a divergence to be finite."""
    return np.maximum(factor, np.finfo(float).eps * (factor.max() or 1.0))
