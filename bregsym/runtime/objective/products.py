"""A matrix of data times a thin factor."""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.base import Array, fast
from bregsym.runtime.objective.observed import aligned_zeros, padded_width
from bregsym.runtime.rows import load_row, row_axpy, store_row, zero_row


def padded_rows(matrix: Array, dtype: Any) -> Array:
    rows = aligned_zeros(len(matrix), padded_width(matrix.shape[1], dtype), dtype)
    rows[:, : matrix.shape[1]] = matrix
    return rows


@fast
def sparse_product(
    starts: Array, others: Array, entries: Array, by_rows: bool, thin: Array, out: Array, quads: Any
) -> None:
    """out += matrix @ thin, for a matrix that is stored by rows or by columns."""
    for i in range(len(starts) - 1):
        row = zero_row(out, quads) if by_rows else load_row(thin, i, quads)
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = others[entry]
            if by_rows:
                row = row_axpy(entries[entry], load_row(thin, j, quads), row)
            else:
                store_row(out, j, row_axpy(entries[entry], row, load_row(out, j, quads)))
        if by_rows:
            store_row(out, i, row)


def dense_product(matrix: Array, thin: Array) -> Array:
    """matrix @ thin, in the order, layout and pieces in which BLAS is fastest.

    OpenBLAS first copies its operands, which costs as much as a thin product, unless there are at
    most a million multiplications. So a product of a few million goes in slices of that size.
    """
    turned = not matrix.flags.c_contiguous
    stored, pieces = matrix.T if turned else matrix, matrix.size * thin.shape[1] // 900_000 + 1
    if pieces > min(16, len(stored) // 16 + 1):
        return (thin.T @ matrix.T).T if len(thin) > 256 else matrix @ np.ascontiguousarray(thin)
    height = len(stored) // pieces + 1
    parts = [slice(start, start + height) for start in range(0, len(stored) + 1, height)]
    if turned:
        return reduce(iadd, (thin[part].T @ stored[part] for part in parts)).T
    thin = np.ascontiguousarray(thin)
    out = np.empty((len(matrix), thin.shape[1]), np.result_type(matrix, thin))
    for part in parts:
        np.matmul(matrix[part], thin, out=out[part])
    return out


def times_thin(matrix: Any, thin: Any) -> Any:
    """matrix @ thin, for dense or sparse operands."""
    if sparse.issparse(thin):
        return matrix @ thin
    if not sparse.issparse(matrix):
        return dense_product(matrix, thin)
    rank, dtype = thin.shape[1], np.result_type(matrix.dtype, thin.dtype)
    if matrix.nnz < 50_000 or rank > 64 or matrix.format not in ("csr", "csc"):
        return matrix @ thin  # Compiling would not pay.
    thin = padded_rows(thin, dtype)
    out = aligned_zeros(matrix.shape[0], thin.shape[1], dtype)
    stored = matrix.indptr, matrix.indices, matrix.data, matrix.format == "csr"
    sparse_product(*stored, thin, out, (0,) * (thin.shape[1] // 4))
    return np.ascontiguousarray(out[:, :rank])
