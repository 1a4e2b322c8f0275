"""The arithmetic of the search: many samples at once, in floating point."""

import sys
from fractions import Fraction

import numpy as np

from bregsym.checker.witness.jets import Array
from bregsym.language.operations import operation

_LARGEST = Fraction(sys.float_info.max)


class Floats:
    def number(self, value: Fraction | int) -> Array:
        return np.full((1,) * 5, float(max(-_LARGEST, min(value, _LARGEST))))

    def pi(self) -> Array:
        return np.full((1,) * 5, np.pi)

    def sign(self, array: Array) -> Array:
        return np.sign(array)

    def is_whole(self, array: Array) -> Array:
        return array == np.round(array)

    def equal(self, first: Array, second: Array) -> Array:
        return abs(first - second) <= 1e-9 * abs(first).max(axis=(0, 1), keepdims=True)

    def apply(self, name: str, array: Array) -> Array:
        return operation(name).evaluate(array)

    def svals(self, array: Array) -> Array:
        stack = np.moveaxis(array[:, :, 0, 0], 2, 0)
        values = np.linalg.svd(np.where(np.isfinite(stack), stack, 0), compute_uv=False).T
        return np.where(values > 1e-14 * values[0], values, 0)[:, None, None, None]
