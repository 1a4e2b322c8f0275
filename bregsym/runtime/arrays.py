"""Array operations for data that may be dense, sparse or incomplete."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.base import Array


def densified(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def as_doubles(array: Array) -> Array:
    """The array in the one type that compiled loops take: float64, in C order, and writable."""
    return np.require(array, np.float64, ["C", "W"])


def in_double(datum: Any) -> Any:
    """A datum in float64. A NumPy scalar gives inf or NaN where Python's would raise."""
    return datum.astype(np.float64, copy=False) if np.ndim(datum) else np.float64(datum)


def joint_norm(*arrays: Any) -> Any:
    """The Frobenius norm of all the arrays together, at any scale."""
    norms = []
    for array in arrays:
        entries = in_double(array.data if sparse.issparse(array) else np.ravel(array, "K"))
        with np.errstate(over="ignore", under="ignore"):
            norm = np.sqrt(entries @ entries)
        if not 1e-140 < norm < 1e140 and 0 < (top := np.abs(entries).max(initial=0)) < np.inf:
            norm = top * np.linalg.norm(entries / top)
        norms.append(norm)
    return np.float64(math.hypot(*norms))


def where_else(test: Any, yes: Any, no: Any) -> Any:
    """np.where, in floating point."""
    return 1.0 * np.where(test, yes, no)


def times(weight: Any, factor: Any) -> Any:
    """The product, taken as 0 wherever `weight` is 0, so that 0 * log(0) = 0."""
    return np.where(weight == 0, 0.0, weight * factor)


def scaled_columns(matrix: Any, weights: Array) -> Any:
    """matrix @ diag(weights)."""
    return (matrix * weights).tocsr() if sparse.issparse(matrix) else matrix * weights


def finite_peak(array: Array, axis: int | None) -> Any:
    """The largest entry, or that of each line, with the largest float in the place of infinity."""
    return np.nan_to_num(array.max(axis=axis))


def split_columns(matrix: Array, *parts: Array) -> list[Array]:
    """`matrix` in pieces as wide as `parts`."""
    return np.hsplit(matrix, np.cumsum([part.shape[1] for part in parts[:-1]]))


class Pattern:
    """The observed entries of an incomplete matrix or vector, listed row by row in `values`."""

    def __init__(self, datum: Any) -> None:
        self.datum = datum
        self.values = datum.data if datum.ndim == 2 else datum[~np.isnan(datum)]

    @cached_property
    def index(self) -> tuple[Array, ...]:
        if self.datum.ndim == 1:
            return np.nonzero(~np.isnan(self.datum))
        return self.datum.tocoo(copy=False).coords

    def take(self, array: Any) -> Array:
        """The entries of `array` that lie on the pattern."""
        if not len(self.values):
            return self.values
        return (array.tocsr() if sparse.issparse(array) else array)[self.index]

    def sample(self, left: Array, right: Array) -> Array:
        """take(left @ right), without forming the product."""
        (rows, columns), right = self.index, np.ascontiguousarray(right.T)
        entries = np.empty(len(rows), np.result_type(left, right))
        for start in range(0, len(rows), 4096):
            part = slice(start, start + 4096)
            pairs = left[rows[part]], right[columns[part]]
            np.einsum("ij,ij->i", *pairs, out=entries[part])
        return entries

    def fill(self, entries: Array) -> Any:
        """The array with `entries` on the pattern, and 0 elsewhere."""
        datum = self.datum
        if datum.ndim == 2:
            entries = np.ascontiguousarray(entries)
            return sparse.csr_array((entries, datum.indices, datum.indptr), datum.shape)
        vector = np.zeros(datum.shape, entries.dtype)
        vector[self.index] = entries
        return vector


def map_sparse(function: Callable[..., Any], *matrices: Any) -> Any:
    """An entrywise function of matrices. It is sparse if they all are, and it keeps 0 at 0."""
    if not all(map(sparse.issparse, matrices)) or function(*np.zeros(len(matrices))) != 0:
        return function(*map(densified, matrices))
    if len(matrices) == 1:
        pattern = Pattern(matrices[0].tocsr())
        return pattern.fill(function(pattern.values))
    pattern = Pattern(sparse.csr_array(sum(map(abs, matrices))))
    return pattern.fill(function(*map(pattern.take, matrices)))
