"""Kernels on entries and on Gram matrices, and the remainders that keep distances accurate.

Each `*_distance(new, old, change)` is f(new) - f(old) - f'(old) change, for change = new - old.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bregsym.runtime.base import Array

# Compiled within a jitted caller, and plain Python elsewhere.
jitable = register_jitable(error_model="numpy")


@jitable
def exp_distance(new: float, old: float, change: float) -> float:
    if abs(change) > 0.25:
        return np.exp(new) - np.exp(old) * (1 + change)
    series = 1.0
    for k in range(14, 2, -1):
        series = 1 + series * change / k
    return np.exp(old) * change * change / 2 * series


@jitable
def log_distance(new: float, old: float, change: float) -> float:
    """With u = change / (new + old), log(new / old) is 2 atanh(u)."""
    u = change / (new + old)
    if not abs(u) < 0.1:
        return np.log(new / old) - change / old
    series = 0.0
    for k in range(19, 1, -2):
        series = 1 / k + series * u * u
    return 2 * u**3 * series - u * change / old


@jitable
def power_distance(new: float, old: float, change: float, power: float) -> float:
    z = change / old
    if not abs(z) < 0.5:
        return new**power - old**power - (power * old ** (power - 1) * change if old else 0.0)
    grown = power * np.log1p(z)
    return old**power * (exp_distance(grown, 0.0, grown) + power * log_distance(new, old, change))


@jitable
def abs_distance(new: float, old: float) -> float:
    return abs(new) - np.sign(old) * new


@jitable
def steadier(near: tuple[float, ...], far: tuple[float, ...]) -> float:
    """The sum of whichever terms cancel less. Both add up to the same number."""
    first = second = first_size = second_size = 0.0
    for term in near:
        first, first_size = first + term, first_size + abs(term)
    for term in far:
        second, second_size = second + term, second_size + abs(term)
    return first if first_size <= 16 * second_size or np.isnan(second) else second


def next_to(bound: Any, side: float, dtype: Any) -> Any:
    """The nearest normal number of that type beyond an open bound."""
    beyond = np.nextafter(np.asarray(bound, dtype), np.dtype(dtype).type(side * np.inf))
    return np.where(bound == 0, side * np.finfo(dtype).tiny, beyond).astype(np.float64)[()]


class Domain:
    """The kernel 0 on lower <= x <= upper, which is infinite elsewhere."""

    curved = False

    def __init__(self, lower: Any = -np.inf, upper: Any = np.inf) -> None:
        self.lower, self.upper = lower, upper

    def apply(self, number: int, *blocks: Array) -> Any:
        return 0.0

    def outside(self, x: Array) -> bool:
        return bool(np.any((x < self.lower) | (x > self.upper)))

    def value(self, x: Array) -> float:
        return np.inf if self.outside(x) else float(np.sum(self.apply(0, x)))

    def of_magnitudes(self, x: Array) -> float:
        return self.value(x)

    def gradient(self, x: Array) -> Any:
        return self.apply(1, x)

    def distance(self, x: Array, y: Array) -> float:
        return np.inf if self.outside(x) or self.outside(y) else self.apply(2, x, y)


class Separable(Domain):
    """The kernel sum(k(x)) on its domain.

    `formulas` give k and k' at each entry, and the Bregman distance. Each also takes `weights`.
    """

    curved = True

    def __init__(
        self,
        formulas: tuple[Callable[..., Any], ...],
        weights: tuple[Any, ...] = (),
        lower: Any = -np.inf,
        upper: Any = np.inf,
    ) -> None:
        super().__init__(lower, upper)
        self.formulas = formulas
        self.weights = [
            np.array(w, np.float64).ravel() if np.ndim(w) else float(w) for w in weights
        ]

    def apply(self, number: int, *blocks: Array) -> Any:
        arrays = [np.ascontiguousarray(x, np.float64).reshape(-1) for x in blocks]
        found = self.formulas[number](*arrays, *self.weights)
        return found.reshape(blocks[0].shape) if np.ndim(found) else found


class Gram:
    """The kernel weight |X'X|^2, which is weight sum(svals(X)^4)."""

    curved = True

    def __init__(self, weight: float) -> None:
        self.weight = weight

    def tall(self, x: Array) -> Array:
        return (x.T if x.shape[0] < x.shape[1] else x).astype(np.float64, copy=False)

    def value(self, x: Array) -> float:
        x = self.tall(x)
        return float(self.weight * np.sum((x.T @ x) ** 2))

    def of_magnitudes(self, values: Array) -> float:
        return float(self.weight * np.sum(values**4))

    def gradient(self, x: Array) -> Array:
        x = x.astype(np.float64, copy=False)
        return 4 * self.weight * np.linalg.multi_dot([x, x.T, x])

    def distance(self, x: Array, y: Array) -> float:
        """With D = X - Y, it is weight (|Y'D + D'X|^2 + 2 <Y'Y, D'D>)."""
        x, y = self.tall(x), self.tall(y)
        d = x - y
        return float(
            self.weight * (np.sum((y.T @ d + d.T @ x) ** 2) + 2 * np.vdot(y.T @ y, d.T @ d))
        )
