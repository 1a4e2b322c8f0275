"""The compiler's settings, and the layout of a point."""

import math
from typing import Any

import numpy as np

from bregsym.runtime.caching import njit

Array = np.ndarray[Any, Any]

# Division gives inf or NaN as in NumPy. `fast` may also reorder sums and fuse multiplications, so
# that loops vectorize; unlike full fastmath it lets NaN and inf through.
jit = njit(cache=True, error_model="numpy", nogil=True)
fast = njit(
    cache=True,
    error_model="numpy",
    nogil=True,
    fastmath={"reassoc", "contract"},
    no_cfunc_wrapper=True,
)
# For a function that only compiled code calls. It becomes part of its callers.
inline = njit(
    cache=False,
    error_model="numpy",
    fastmath={"contract"},
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


class Layout:
    """Where each block lies in a point."""

    def __init__(self, shapes: list[tuple[int, ...]]) -> None:
        self.parts = []
        self.size = 0
        for shape in shapes:
            self.parts.append((slice(self.size, self.size + math.prod(shape)), shape))
            self.size += math.prod(shape)

    def blocks(self, point: Array) -> list[Array]:
        """Views of the blocks of `point`."""
        return [point[part].reshape(shape) for part, shape in self.parts]
