"""A loss summed over the observed entries of a matrix, with a low-rank model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bregsym.runtime.arrays import Pattern
from bregsym.runtime.base import Array, jit
from bregsym.runtime.threads import run_shares, split_rows


def aligned_zeros(rows: int, columns: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = rows * columns * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(rows, columns)


def padded_width(rank: int, dtype: Any) -> int:
    """A power of two or whole cache lines. Each width is compiled once, so there are few."""
    line = 64 // np.dtype(dtype).itemsize
    if rank <= line:
        return max(4, 1 << (rank - 1).bit_length())
    step = max(line, 1 << (rank - 1).bit_length() >> 3)
    return -(-rank // step) * step


@jit
def copy_rows(source: Array, target: Array, start: int, stop: int, rank: int) -> None:
    """target[start:stop, :rank] = source[start:stop, :rank], at which NumPy is slow."""
    for i in range(np.uint64(start), np.uint64(stop)):
        for j in range(rank):
            target[i, j] = source[i, j]


class ObservedFit:
    """The sum of a loss of (left @ right)[i, j] over the entries (i, j) of `pattern`.

    `sweep` is the compiled pass, and `arrays` hold the loss's data, one number an entry. It works
    on copies of left and right.T whose rows are padded with zeros to whole vectors.
    """

    def __init__(
        self, sweep: Callable[..., Any], dtype: Any, threads: int, pattern: Pattern, *arrays: Array
    ) -> None:
        self.sweep, self.dtype, self.threads = sweep, dtype, threads
        self.starts = pattern.datum.indptr.astype(np.uint64)
        self.columns = pattern.datum.indices.astype(np.int32, copy=False).view(np.uint32)
        self.arrays = [np.ascontiguousarray(array, dtype) for array in arrays]
        self.shares: list[tuple[int, int, Array]] = []

    def _allocate(self, rows: int, rank: int, columns: int) -> None:
        """Threads divide the rows. Each adds to a gradient of the right factor of its own."""
        width = padded_width(rank, self.dtype)
        self.quads = (0,) * (width // 4)  # A tuple's length is part of its type.
        self.left, self.d_left = (aligned_zeros(rows, width, self.dtype) for _ in range(2))
        self.right = aligned_zeros(columns, width, self.dtype)
        for start, stop in split_rows(self.starts, 3 * width, self.threads):
            self.shares.append((start, stop, aligned_zeros(columns, width, self.dtype)))

    def value(self, left: Array, right: Array, *scalars: Any) -> float:
        return self._pass(left, right, None, scalars)[0]

    def gradient(
        self, left: Array, right: Array, d_left: Array, d_right: Array, *scalars: Any
    ) -> list[float]:
        """Fills the gradients. Returns the value, then its derivative in each varying scalar."""
        sums = self._pass(left, right, d_left, scalars)
        total = self.shares[0][2]
        for _, _, part in self.shares[1:]:
            total += part
        copy_rows(total, d_right.T, 0, len(total), len(right))
        return sums

    def _pass(self, left: Array, right: Array, d_left: Array | None, scalars: Any) -> list[float]:
        rank, columns = right.shape
        if not self.shares:
            self._allocate(len(left), rank, columns)
        copy_rows(right.T, self.right, 0, columns, rank)
        fixed = (self.starts, self.columns, self.left, self.right, self.d_left)
        operands = (self.quads, d_left is not None, *self.arrays, *map(float, scalars))

        def task(share: tuple[int, int, Array]) -> Any:
            start, stop, d_right = share
            copy_rows(left, self.left, start, stop, rank)
            if d_left is not None:
                d_right.fill(0)
            sums = self.sweep(*fixed, d_right, start, stop, *operands)
            if d_left is not None:
                copy_rows(self.d_left, d_left, start, stop, rank)
            return sums

        return run_shares(task, self.shares)
