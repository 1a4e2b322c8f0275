"""A loss summed over all entries of a low-rank model, which is never formed whole."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.arrays import densified, in_double, joint_norm
from bregsym.runtime.base import Array
from bregsym.runtime.objective.loops import accumulated, entry_loss, operands_at, with_loss
from bregsym.runtime.objective.products import times_factor


def chain_rule(derivatives: Array, factor: Array) -> Array:
    """derivatives @ factor, where a 0 in the factor cancels an infinite derivative."""
    with np.errstate(invalid="ignore"):
        product = derivatives @ factor
        if np.isnan(product).any() and (steep := np.isinf(derivatives)).any():
            signs = np.where(steep, np.sign(derivatives), 0) @ factor
            product = np.where(signs == 0, np.where(steep, 0, derivatives) @ factor, signs * np.inf)
    return product


class RowBlocks:
    """A sum over all entries of left @ right, a block of rows at a time.

    `arrays` hold the loss's data. `sweep` takes a flat block of the model and one of each array,
    returns the block's sums, and leaves the loss's derivatives in place of the model.
    """

    def __init__(self, sweep: Callable[..., Any], dtype: Any, *arrays: Any) -> None:
        self.sweep, self.dtype = sweep, dtype
        self.arrays = [
            array.tocsr().astype(dtype, copy=False)
            if sparse.issparse(array)
            else np.ascontiguousarray(array, dtype)
            for array in arrays
        ]

    def value(self, left: Array, right: Array, *scalars: Any) -> float:
        return self._blocks(left, right, None, scalars)[0]

    def gradient(
        self, left: Array, right: Array, d_left: Array, d_right: Array, *scalars: Any
    ) -> list[float]:
        """Fills the gradients. Returns the value, then its derivative in each varying scalar."""
        d_right.fill(0)
        return self._blocks(left, right, (d_left, d_right), scalars)

    def _blocks(self, left: Array, right: Array, out: Any, scalars: Any) -> list[float]:
        height, sums = max(32, 65536 // right.shape[1]), []
        for start in range(0, len(left), height):
            rows = slice(start, start + height)
            block = np.ascontiguousarray(left[rows] @ right, self.dtype)
            parts = [densified(array[rows]).ravel() for array in self.arrays]
            sums.append(self.sweep(block.ravel(), *parts, *map(float, scalars)))
            if out:
                out[0][rows] = chain_rule(block, right.T)
                out[1][:] += chain_rule(block.T, left[rows]).T
        return [sum(parts) for parts in zip(*sums, strict=True)]


def dense_loop(model: Array, operands: Any, sums: Any) -> Any:
    for k in range(len(model)):
        results = entry_loss(np.float64(model[k]), *operands_at(operands, k))
        sums, model[k] = accumulated(sums, results), results[1]
    return sums


class DenseFit(RowBlocks):
    """The sum of a loss of (left @ right)[i, j] over all i and j. `varying` of its scalars vary."""

    def __init__(self, loss: Any, dtype: Any, *arrays: Any, varying: int = 0) -> None:
        loop, zeros = with_loss(dense_loop, loss), (0.0,) * (1 + varying)
        super().__init__(lambda model, *operands: loop(model, operands, zeros), dtype, *arrays)


def inner_product(a: Array, b: Array) -> float:
    return float(np.vdot(in_double(a), in_double(b)))


class SquaredFit:
    """weight * |left @ right - target|^2, from Gram matrices where that is cheaper.

    The Gram form subtracts numbers as large as |target|^2. Where that leaves too few digits, the
    value and the gradient are taken from the residual instead.
    """

    def __init__(self, dtype: Any, weight: Any, *target: Any) -> None:
        self.weight, self.dtype = float(weight), dtype
        self.residual = RowBlocks(self._sweep, dtype, *target)
        self.target = self.residual.arrays[0] if target else None
        self.square = float(joint_norm(*self.residual.arrays) ** 2)
        self.trusted = float(np.finfo(dtype).eps) ** 0.25

    def _sweep(self, block: Array, *target: Array) -> tuple[float]:
        if target:
            block -= target[0]
        return (self.weight * inner_product(block, block),)

    def _has_low_rank(self, left: Array, right: Array) -> bool:
        (rows, rank), columns = left.shape, right.shape[1]
        if isinstance(self.target, np.ndarray):
            return bool(2 * rank * (rows + columns) < rows * columns)
        return bool(rank < min(rows, columns))

    def value(self, left: Array, right: Array) -> float:
        if form := self._gram_form(left, right):
            return form[0]
        return self.residual.value(left, right)

    def gradient(self, left: Array, right: Array, d_left: Array, d_right: Array) -> list[float]:
        if form := self._gram_form(left, right):
            value, left_gram, right_gram, product = form
            np.matmul(left, right_gram.astype(self.dtype, copy=False), out=d_left)
            np.matmul(left_gram.astype(self.dtype, copy=False), right, out=d_right)
            if self.target is not None:
                d_left -= product
                d_right -= times_factor(self.target.T, left).T
        else:
            [value] = self.residual.gradient(left, right, d_left, d_right)
        if self.weight != 0.5:
            d_left *= 2 * self.weight
            d_right *= 2 * self.weight
        return [value]

    def _gram_form(self, left: Array, right: Array) -> tuple[float, Array, Array, Any] | None:
        """The value, left.T @ left, right @ right.T and target @ right.T, or else None."""
        if not self._has_low_rank(left, right):
            return None
        exact_left, exact_right = in_double(left), in_double(right)
        left_gram, right_gram = exact_left.T @ exact_left, exact_right @ exact_right.T
        square, product = self.square + inner_product(left_gram, right_gram), None
        if self.target is not None:
            product = times_factor(self.target, right.T)
            square -= 2 * inner_product(exact_left, product)
        scale = self.square + inner_product(abs(left_gram), abs(right_gram))
        if square < self.trusted * scale:
            return None
        return self.weight * square, left_gram, right_gram, product
