"""The entries that a loss is summed over, row by row: all of a matrix, or the stored ones."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.arrays import as_doubles, densified
from bregsym.runtime.base import Array, fast
from bregsym.runtime.objective.products import padded_rows, times_factor
from bregsym.runtime.rows import load_row, row_axpy, row_dot, store_row, zero_row

WIDEST_ROW = 64  # A wider row does not fit the registers, and goes to BLAS.


class AllEntries:
    """Every entry of a matrix of this shape, or with `turned` of its transpose."""

    columns = None

    def __init__(self, shape: tuple[int, ...], turned: bool) -> None:
        self.turned, self.shape = turned, shape[::-1] if turned else shape
        self.starts = np.arange(self.shape[0] + 1) * self.shape[1]

    def take(self, array: Any) -> Array:
        """The entries of a number, or of a matrix that is not yet turned, in float64."""
        array = np.asarray(densified(array))
        whole = np.broadcast_to(array.T if self.turned else array, self.shape)
        return as_doubles(whole).ravel()

    def sample(self, left: Any, right: Any) -> Array:
        """The entries of left @ right.T."""
        return np.asarray(densified(left @ right.T), np.float64).ravel()

    def matrix(self, values: Array) -> Any:
        return values.reshape(self.shape)

    def grams(self, weights: Array, right: Any, part: slice) -> Array:
        """For each row in `part`, the sum of weight * z z' over the rows z of `right`."""
        rows, rank = self.matrix(weights)[part], right.shape[1]
        if sparse.issparse(right):
            return np.array([(right.T @ right.multiply(row[:, None])).toarray() for row in rows])
        if rank > min(len(rows), WIDEST_ROW):
            return np.array([right.T @ (row[:, None] * right) for row in rows])
        return (rows @ outer_rows(right)).reshape(-1, rank, rank)


class StoredEntries:
    """The stored entries of `pattern`, or with `turned` of its transpose."""

    def __init__(self, pattern: Any, turned: bool) -> None:
        self.pattern, self.turned = pattern, turned
        places = type(pattern)(
            (np.arange(pattern.nnz), pattern.indices, pattern.indptr), pattern.shape
        )
        self.rows = (places.T if turned else places).tocsr()
        self.shape, self.starts = self.rows.shape, self.rows.indptr.astype(np.int64)
        self.columns = self.rows.indices.astype(np.uint32)

    @cached_property
    def coordinates(self) -> tuple[Array, ...]:
        return self.rows.tocoo(copy=False).coords

    def take(self, array: Any) -> Array:
        """The entries of a number, or of a matrix that is not yet turned, in float64."""
        if not (np.ndim(array) and self.rows.nnz):
            return np.full(self.rows.nnz, 0.0 if np.ndim(array) else float(array))
        if self._has_pattern(array):
            return array.data[self.rows.data].astype(np.float64, copy=False)
        array = array.T if self.turned else array
        return np.asarray(
            (array.tocsr() if sparse.issparse(array) else array)[self.coordinates], float
        )

    def _has_pattern(self, array: Any) -> bool:
        own = self.pattern
        return array is own or (
            type(array) is type(own)
            and np.array_equal(array.indptr, own.indptr)
            and np.array_equal(array.indices, own.indices)
        )

    def sample(self, left: Any, right: Any) -> Array:
        """The entries of left @ right.T."""
        left, right = densified(left), densified(right)
        if right.shape[1] > WIDEST_ROW:
            spans = zip(left, np.split(self.columns, self.starts[1:-1]), strict=True)
            return np.concatenate([right[columns] @ row for row, columns in spans], dtype=float)
        left, right = padded_rows(left, np.float64), padded_rows(right, np.float64)
        out = np.empty(self.rows.nnz)
        sample_rows(self.starts, self.columns, left, right, out, (0,) * (left.shape[1] // 4))
        return out

    def matrix(self, values: Array) -> Any:
        return sparse.csr_array((values, self.rows.indices, self.rows.indptr), self.shape)

    def grams(self, weights: Array, right: Any, part: slice) -> Array:
        """For each row in `part`, the sum of weight * z z' over the rows z of `right`."""
        starts, right, rank = (
            self.starts[part.start : part.stop + 1],
            densified(right),
            right.shape[1],
        )
        if rank > WIDEST_ROW:
            spans = map(slice, starts, starts[1:])
            rows = ((right[self.columns[span]], weights[span]) for span in spans)
            return np.array([z.T @ (weight[:, None] * z) for z, weight in rows])
        right = padded_rows(right, np.float64)
        out = np.empty((len(starts) - 1, -(-rank // 4) * 4, right.shape[1]))
        row_grams(starts, self.columns, weights, right, out, (0,) * (right.shape[1] // 4))
        return out[:, :rank, :rank]


Entries = AllEntries | StoredEntries


def outer_rows(matrix: Array) -> Array:
    """Each row's outer product with itself, as a row."""
    return (matrix[:, :, None] * matrix[:, None, :]).reshape(len(matrix), -1)


def pull_entries(entries: Entries, values: Array, right: Any) -> Array:
    """The matrix with these values on the entries, times `right`."""
    return densified(times_factor(entries.matrix(values), right))


@fast
def sample_rows(
    starts: Array, columns: Array, left: Array, right: Array, out: Array, quads: Any
) -> None:
    for i in range(len(left)):
        u = load_row(left, i, quads)
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            out[entry] = row_dot(u, load_row(right, columns[entry], quads))


@fast
def row_grams(
    starts: Array, columns: Array, weights: Array, right: Array, out: Array, quads: Any
) -> None:
    """Four rows of a Gram matrix at a time, whose sums do not wait for each other."""
    height = out.shape[1]
    for i in range(len(out)):
        for a in range(0, height, 4):
            p = q = r = s = zero_row(right, quads)
            for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                j, first = columns[entry], np.uint64(a)
                z = row_axpy(weights[entry], load_row(right, j, quads), zero_row(right, quads))
                p = row_axpy(right[j, first], z, p)
                q = row_axpy(right[j, first + np.uint64(1)], z, q)
                r = row_axpy(right[j, first + np.uint64(2)], z, r)
                s = row_axpy(right[j, first + np.uint64(3)], z, s)
            store_row(out, i * height + a, p)
            store_row(out, i * height + a + 1, q)
            store_row(out, i * height + a + 2, r)
            store_row(out, i * height + a + 3, s)
