"""A matrix of data times a factor with few columns."""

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
    starts: Array,
    others: Array,
    entries: Array,
    by_rows: bool,
    factor: Array,
    out: Array,
    quads: Any,
) -> None:
    """out += matrix @ factor, for a matrix that is stored by rows or by columns."""
    for i in range(len(starts) - 1):
        row = zero_row(out, quads) if by_rows else load_row(factor, i, quads)
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = others[entry]
            if by_rows:
                row = row_axpy(entries[entry], load_row(factor, j, quads), row)
            else:
                store_row(out, j, row_axpy(entries[entry], row, load_row(out, j, quads)))
        if by_rows:
            store_row(out, i, row)


def dense_product(matrix: Array, factor: Array) -> Array:
    """matrix @ factor, in the order, layout and pieces in which BLAS is fastest.

    OpenBLAS first copies its operands, which costs as much as a narrow product, unless there are at
    most a million multiplications. So a product of a few million goes in slices of that size.
    """
    turned = not matrix.flags.c_contiguous
    stored, pieces = matrix.T if turned else matrix, matrix.size * factor.shape[1] // 900_000 + 1
    if pieces > min(16, len(stored) // 16 + 1):
        return (
            (factor.T @ matrix.T).T if len(factor) > 256 else matrix @ np.ascontiguousarray(factor)
        )
    height = len(stored) // pieces + 1
    parts = [slice(start, start + height) for start in range(0, len(stored) + 1, height)]
    if turned:
        return reduce(iadd, (factor[part].T @ stored[part] for part in parts)).T
    factor = np.ascontiguousarray(factor)
    out = np.empty((len(matrix), factor.shape[1]), np.result_type(matrix, factor))
    for part in parts:
        np.matmul(matrix[part], factor, out=out[part])
    return out


def times_factor(matrix: Any, factor: Any) -> Any:
    """matrix @ factor, for dense or sparse operands."""
    if sparse.issparse(factor):
        return matrix @ factor
    if not sparse.issparse(matrix):
        return dense_product(matrix, factor)
    rank, dtype = factor.shape[1], np.result_type(matrix.dtype, factor.dtype)
    if matrix.nnz < 50_000 or rank > 64 or matrix.format not in ("csr", "csc"):
        return matrix @ factor  # Compiling would not pay.
    factor = padded_rows(factor, dtype)
    out = aligned_zeros(matrix.shape[0], factor.shape[1], dtype)
    stored = matrix.indptr, matrix.indices, matrix.data, matrix.format == "csr"
    sparse_product(*stored, factor, out, (0,) * (factor.shape[1] // 4))
    return np.ascontiguousarray(out[:, :rank])
