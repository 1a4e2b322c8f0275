"""Products of many matrices, and their gradients."""

from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.arrays import densified
from bregsym.runtime.base import Array


class Chain:
    """A product of matrices as `left @ right`, which meet at its narrowest dimension.

    Each half is multiplied outwards from there, so every partial product is as narrow. If an outer
    dimension is the narrowest, that half is the identity.
    """

    def __init__(self, *factors: Any) -> None:
        widths = [factor.shape[0] for factor in factors] + [factors[-1].shape[1]]
        last = len(factors)

        def cost(cut: int) -> tuple[int, int]:
            free = widths[cut - 1] + widths[cut + 1] if 0 < cut < last else 0
            return widths[cut], -free

        self.cut = min(range(last + 1), key=cost)
        # The left half is kept transposed, so that both halves grow to the right.
        self.sides = [f.T for f in factors[: self.cut]][::-1], list(factors[self.cut :])
        self.partials: list[list[Array]] = []
        for side in self.sides:
            if side and (isinstance(side[0], np.ndarray) or sparse.issparse(side[0])):
                products = [densified(side[0])]
            else:  # An operator shows its few rows to the identity.
                identity = np.eye(widths[self.cut], dtype=factors[0].dtype)
                products = [identity @ side[0] if side else identity]
            for factor in side[1:]:
                products.append(products[-1] @ factor)
            self.partials.append(products)
        self.left, self.right = self.partials[0][-1].T, self.partials[1][-1]

    def gradients(self, d_left: Array, d_right: Array, wanted: tuple[int, ...]) -> dict[int, Array]:
        """The gradients in the factors at positions `wanted`, from those in the two halves."""
        before = self._back(0, d_left.T, [self.cut - 1 - k for k in wanted if k < self.cut])
        after = self._back(1, d_right, [k - self.cut for k in wanted if k >= self.cut])
        return {
            k: before[self.cut - 1 - k].T if k < self.cut else after[k - self.cut] for k in wanted
        }

    def _back(self, half: int, adjoint: Array, wanted: list[int]) -> dict[int, Array]:
        side, products, found = self.sides[half], self.partials[half], {}
        for k in range(len(side) - 1, min(wanted, default=len(side)) - 1, -1):
            if k in wanted:
                found[k] = products[k - 1].T @ adjoint if k else adjoint
            if k > min(wanted):
                adjoint = adjoint @ side[k].T
        return found
