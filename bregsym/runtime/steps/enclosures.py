"""Where a formula changes sign, by interval arithmetic. It runs once, when the weights arrive."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bregsym.runtime.base import Array


@dataclass
class Enclosure(np.lib.mixins.NDArrayOperatorsMixin):
    """Intervals [low, high]. An operation on them holds all of its values on them."""

    low: Any
    high: Any

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any) -> "Enclosure":
        a, b = (x if isinstance(x, Enclosure) else Enclosure(x, x) for x in (inputs[0], inputs[-1]))
        if function in (np.sin, np.cos):
            middle, half = function((a.low + a.high) / 2), (a.high - a.low) / 2 + 4e-16
            return Enclosure(np.maximum(middle - half, -1), np.minimum(middle + half, 1))
        if len(inputs) == 1:
            corners = [function(a.low), function(a.high)]
        else:
            corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        if function is np.divide:
            pole = (b.low <= 0) & (b.high >= 0)
            low, high = np.where(pole, -np.inf, low), np.where(pole, np.inf, high)
        elif function in (np.power, np.square, np.absolute):
            through = (a.low < 0) & (a.high > 0)
            at_zero = function(0.0, b.low) if function is np.power else 0.0
            low = np.where(through, np.minimum(low, at_zero), low)
            high = np.where(through, np.maximum(high, at_zero), high)
        low, high = np.minimum(low, 1e308), np.maximum(high, -1e308)  # An overflow is finite.
        return Enclosure(low * (1 - 4e-16 * np.sign(low)), high * (1 + 4e-16 * np.sign(high)))


def sure_signs(formula: Callable[[Any], Any], points: Array) -> Array:
    """The formula's sign at each point, or 0 where rounding or overflow hides it."""
    bounds = formula(Enclosure(points, points))
    return np.where(bounds.low > 0, 1, np.where(bounds.high < 0, -1, 0))


@np.errstate(all="ignore")
def signs_along(formula: Callable[[Any], Any], lower: float, upper: float) -> tuple[Array, Array]:
    """Points in order and the formula's sign at each, close on both sides of every change.

    An interval is split while its enclosure holds both signs and rounding does not hide them.
    """
    powers = 2.0 ** np.arange(-498, 499)
    points = np.unique(np.clip([*-powers, *powers], lower, upper))
    low, high, found = points[:-1], points[1:], [points]
    while 0 < len(low) < 50_000:
        bounds = formula(Enclosure(low, high))
        unsure = ~((bounds.low >= 0) | (bounds.high <= 0)) & (high - low > 4e-16 * np.abs(high))
        edges = np.linspace(low[unsure], high[unsure], 5, axis=1)
        edges = edges[sure_signs(formula, edges).any(axis=1) & (edges[:, 0] * edges[:, -1] > 0)]
        low, high = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        found.append(edges.ravel())
    if len(low):
        warnings.warn(
            f"a derivative of the penalty or kernel cancels so badly between {low.min():.3g} and "
            f"{high.max():.3g} that its sign there is sampled at {len(low)} points, not proved. "
            "The step is exact unless it changes sign twice between neighbouring samples.",
            RuntimeWarning,
            stacklevel=1,
        )
    points = np.unique(np.concatenate(found))
    signs = sure_signs(formula, points)
    return points[signs != 0], signs[signs != 0]


@np.errstate(all="ignore")
def sign_changes(formula: Callable[[Any], Any], lower: float, upper: float) -> list[float]:
    """The points between `lower` and `upper` at which the formula changes sign."""
    points, signs = signs_along(formula, lower, upper)
    changes = np.flatnonzero(signs[1:] != signs[:-1])
    if len(changes) > 1000:
        raise ArithmeticError("the penalty has more than 1000 convex and concave pieces.")
    low, high = points[changes], points[changes + 1]
    for _ in range(80):
        middle = (low + high) / 2
        same = np.sign(formula(middle)) == signs[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return list(high)


def never_negative(formula: Callable[[Any], Any], lower: float, upper: float) -> bool:
    return bool(np.all(signs_along(formula, lower, upper)[1] > 0))
