"""Where a formula in one number has which sign. This runs once, when the weights arrive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bregsym.runtime.base import Array
from bregsym.runtime.steps.enclosures import Enclosure, enclose
from bregsym.runtime.steps.proximal import FAR, require

Formula = Callable[[Any], Any]
Span = tuple[float, float]


def octaves(lower: float, upper: float) -> tuple[Array, Array]:
    """The ends of intervals that cover the sizes from 1 / FAR to FAR between two bounds."""
    powers = np.r_[1 / FAR, 2.0 ** np.arange(-498, 499), FAR]
    points = np.clip(np.r_[-powers[::-1], powers], lower, upper)
    low, high = points[:-1], points[1:]
    kept = (low < high) & ((low >= 1 / FAR) | (high <= -1 / FAR))
    return low[kept], high[kept]


def subdivided(low: Array, high: Array, parts: int) -> tuple[Array, Array]:
    edges = np.linspace(low, high, parts + 1, axis=1)
    low, high = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    return low[low < high], high[low < high]


def nearest_zero(formula: Formula, x: Any) -> Any:
    """Of the floating-point numbers around x, that at which the formula is nearest to 0."""
    steps = np.array(sorted(range(-64, 65), key=abs))
    points = x + np.multiply.outer(steps, np.spacing(x) / 2)
    best = np.nan_to_num(np.abs(formula(points)), nan=np.inf).argmin(0)
    return x + steps[best] * np.spacing(x) / 2


@np.errstate(all="ignore")
def sign_changes(formula: Formula, lower: float, upper: float) -> list[Span]:
    """Intervals that hold every point between the bounds at which the formula is 0 or changes sign.

    A zero that is located to rounding is an interval of one point. A wider interval is one on which
    the formula cancels too badly for its sign to be known.
    """
    (low, high), longest = octaves(lower, upper), 1000
    found: list[Any] = []
    while len(low):
        open_ = ~np.broadcast_to(enclose(formula(Enclosure(low, high))).has_one_sign, low.shape)
        low, high = low[open_], high[open_]
        first = np.flatnonzero(np.r_[True, low[1:] != high[:-1]][: len(low)])
        counts = np.diff(np.r_[first, len(low)])
        require(len(first) + len(found) <= 1000, "the penalty has more than 1000 pieces.")
        done = (counts > longest) | (len(low) > 20_000)
        done |= high[first] - low[first] < 3e-16 * np.abs(low[first])
        found += zip(low[first[done]], high[(first + counts - 1)[done]], strict=True)
        going, longest = np.repeat(~done, counts), 400
        parts = min(max(600 // max(going.sum(), 1), 6), 100)
        low, high = subdivided(low[going], high[going], parts)
    return [
        (nearest_zero(formula, (a + b) / 2),) * 2 if b - a < 7e-15 * abs(a) else (a, b)
        for a, b in sorted(found)
    ]


@np.errstate(all="ignore")
def never_negative(formula: Formula, lower: float, upper: float) -> bool:
    """Whether the formula stays above 0 between the bounds, to within its own rounding.

    Raises ArithmeticError if neither answer can be shown.
    """
    low, high = octaves(lower, upper)
    while len(low):
        floor = np.broadcast_to(enclose(formula(Enclosure(low, high))).low, low.shape)
        open_ = ~(floor >= 0) & (high - low > 1e-15 * np.abs(low))
        low, high, floor = low[open_], high[open_], floor[open_]
        middle = enclose(formula(enclose((low + high) / 2)))
        if np.any((middle.high <= 0) & (middle.least > -np.inf) | np.isnan(middle.high)):
            return False
        rounding = np.nan_to_num(4 * (middle.high - middle.low), posinf=0.0)
        low, high = (end[~(floor >= -rounding)] for end in (low, high))
        if len(low) > 20_000:
            raise ArithmeticError(
                f"the kernel cannot be shown to be convex: its derivatives cancel too badly "
                f"between {low.min():.3g} and {high.max():.3g}. Write it another way."
            )
        low, high = subdivided(low, high, 4)
    return True
