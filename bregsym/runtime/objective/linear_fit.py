"""A loss summed over the entries of A @ x, in one pass over A."""

from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.base import Array, fast
from bregsym.runtime.objective.loops import accumulated, entry_loss, operands_at, with_loss
from bregsym.runtime.threads import run_parts, split_rows


@fast
def apply_rows(
    entries: Array, starts: Any, columns: Any, x: Array, chunk: Array, first: int, count: int
) -> None:
    """chunk[k] = <row first + k, x>. A dense matrix has no `starts`, and goes four rows at once."""
    if starts is None:
        for k in range(0, count, 4):
            a, b, c, d = four_rows(first + k, first + count - 1)
            sum_a = sum_b = sum_c = sum_d = x.dtype.type(0)
            for j in range(len(x)):
                sum_a += entries[a, j] * x[j]
                sum_b += entries[b, j] * x[j]
                sum_c += entries[c, j] * x[j]
                sum_d += entries[d, j] * x[j]
            chunk[k], chunk[k + 1], chunk[k + 2], chunk[k + 3] = sum_a, sum_b, sum_c, sum_d
    else:
        for k in range(count):
            total = 0.0
            for entry in range(starts[first + k], starts[first + k + 1]):
                total += entries[0, entry] * x[columns[entry]]
            chunk[k] = total


@fast
def spread_rows(
    entries: Array, starts: Any, columns: Any, dx: Array, chunk: Array, first: int, count: int
) -> None:
    """The adjoint of `apply_rows`. It adds to `dx`."""
    if starts is None:
        for k in range(count):  # A row of zeros adds nothing, even where the loss is steep.
            if np.isinf(chunk[k]) and not entries[first + k].any():
                chunk[k] = 0
        chunk[count] = chunk[count + 1] = chunk[count + 2] = 0
        for k in range(0, count, 4):
            a, b, c, d = four_rows(first + k, first + count - 1)
            p, q, r, s = chunk[k], chunk[k + 1], chunk[k + 2], chunk[k + 3]
            for j in range(len(dx)):
                dx[j] += (
                    p * entries[a, j] + q * entries[b, j] + r * entries[c, j] + s * entries[d, j]
                )
    else:
        for k in range(count):
            derivative = chunk[k]
            for entry in range(starts[first + k], starts[first + k + 1]):
                dx[columns[entry]] += derivative * entries[0, entry]


@fast
def four_rows(row: int, last: int) -> tuple[Any, Any, Any, Any]:
    """Unsigned, so that indexing has no test for a negative number."""
    index = np.uint64
    return (
        index(row),
        index(min(row + 1, last)),
        index(min(row + 2, last)),
        index(min(row + 3, last)),
    )


def linear_loop(
    matrix: Any, part: Any, length: int, x: Array, derive: bool, operands: Any, sums: Any
) -> Any:
    """Sums the loss over some rows. With `derive`, it adds up the gradient too."""
    entries, starts, columns = matrix
    start, stop, dx, chunk = part
    for first in range(start, stop, length):
        count = min(length, stop - first)
        apply_rows(entries, starts, columns, x, chunk, first, count)
        for k in range(count):
            results = entry_loss(np.float64(chunk[k]), *operands_at(operands, first + k))
            sums, chunk[k] = accumulated(sums, results), results[1]
        if derive:
            spread_rows(entries, starts, columns, dx, chunk, first, count)
    return sums


class LinearFit:
    """The sum of a loss of (matrix @ x)[i] over all i.

    `arrays` hold the loss's data, one number a row, and `varying` of its scalars vary. Rows are
    taken in chunks that stay in the cache from the product to its transpose.
    """

    def __init__(
        self, loss: Any, dtype: Any, threads: int, matrix: Any, *arrays: Array, varying: int = 0
    ) -> None:
        self.loop, self.dtype = with_loss(linear_loop, loss), dtype
        self.zeros = (0.0,) * (1 + varying)
        self.arrays = [np.ascontiguousarray(array, dtype) for array in arrays]
        rows, size = matrix.shape
        self.matrix: tuple[Array, Array | None, Array | None]
        self.operator = None
        if not (sparse.issparse(matrix) or isinstance(matrix, np.ndarray)):
            # Its product takes the place of x, and the identity its own.
            self.operator, matrix, size = matrix, sparse.eye_array(rows), rows
        if sparse.issparse(matrix):
            matrix = matrix.tocsr()
            starts, cost = matrix.indptr.astype(np.uint64), 16
            entries = np.ascontiguousarray(matrix.data, dtype)[None]
            self.matrix = entries, starts, matrix.indices.astype(np.uint32)
        else:
            starts, cost = np.arange(rows + 1) * size, 4
            self.matrix = np.ascontiguousarray(matrix, dtype), None, None
        self.length = 4 * int(np.clip(1024 * rows // max(int(starts[-1]), 1), 1, 64))
        self.parts = [
            (start, stop, np.empty(size, dtype), np.empty(self.length + 3, dtype))
            for start, stop in split_rows(starts, cost, threads)
        ]

    def value(self, x: Array, *scalars: Any) -> float:
        return self._pass(x, False, scalars)[0]

    def gradient(self, x: Array, dx: Array, *scalars: Any) -> list[float]:
        """Fills the gradient. Returns the value, then its derivative in each varying scalar."""
        sums = self._pass(x, True, scalars)
        total = sum((part[2] for part in self.parts[1:]), self.parts[0][2])
        dx[:] = total if self.operator is None else self.operator.T @ total
        return sums

    def _pass(self, x: Array, derive: bool, scalars: Any) -> list[float]:
        x = np.ascontiguousarray(x if self.operator is None else self.operator @ x, self.dtype)
        operands = (*self.arrays, *map(float, scalars))

        def task(part: tuple[int, int, Array, Array]) -> Any:
            part[2].fill(0)
            return self.loop(self.matrix, part, self.length, x, derive, operands, self.zeros)

        return run_parts(task, self.parts)
