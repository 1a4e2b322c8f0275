"""The shrinkage of a penalty in pieces: at each entry, the best of its local minima."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bregsym.runtime.base import Array, jit
from bregsym.runtime.steps.minima import (
    branches,
    newton_root,
    piece_at,
    piece_root,
    piece_slopes,
    piece_value,
)
from bregsym.runtime.steps.proximal import FAR, ProximalMap, clipped, require, within


@jit
def height_of(which: int, x: float, v: float, m: float, t: float, w: Array) -> float:
    """g(x). Where it overflows far out it is falling, and elsewhere it is undefined."""
    height = piece_value(piece_at(which, x, w), x, t, w) + x * (m * x / 2 - v)
    return height if height == height else -np.inf if abs(x) == FAR else np.inf


@jit
def best_minima(
    which: int, table: Array, v: Array, m: float, t: float, w: Array, box: Array, out: Array
) -> None:
    """Clipped to its box, an entry's local minima include the best point in the box."""
    for i in range(len(v)):
        out[i] = np.nan
    for k in range(len(table)):
        piece, low, high = int(table[k, 0]), table[k, 1], table[k, 2]
        least, most = table[k, 3], table[k, 4]
        for i in range(len(v)):
            if not least <= v[i] <= most:
                continue
            if low == high or least == most:
                x = clipped(0.0, low, high)
            elif not least < v[i] < most:
                x = low if v[i] == least else high
            else:
                x = piece_root(piece, v[i], m, t, w)
                if not low <= x <= high:
                    x = newton_root(piece, v[i], m, t, w, low, high)
            row, rival = min(i, len(box) - 1), out[i]
            out[i] = x = clipped(x, box[row, 0], box[row, 1])
            if rival == rival:
                new, old = (
                    height_of(which, x, v[i], m, t, w),
                    height_of(which, rival, v[i], m, t, w),
                )
                out[i] = x if new < old or (new == old and abs(x) < abs(rival)) else rival


@jit
def piecewise_shrink(
    which: int, cuts: Array, weights: Array, v: Array, m: Array, t: float, box: Array, out: Array
) -> bool:
    """Fills `out` with the minimizer of each g, and says if every g is convex.

    `cuts`, `weights` and `m` have a row for each entry, or one for all.
    """
    table, rows, convex = np.empty((4 * cuts.shape[1] + 1, 5)), max(len(cuts), len(m)), True
    for i in range(rows):
        row, own = min(i, len(cuts) - 1), m[min(i, len(m) - 1)]
        count, plain = branches(which, cuts[row], own, t, weights[row], table)
        end = i + 1 if rows > 1 else len(v)
        boxes = box[min(i, len(box) - 1) :]
        best_minima(which, table[:count], v[i:end], own, t, weights[row], boxes, out[i:end])
        convex &= plain
    return convex


@jit
def piecewise_total(which: int, weights: Array, x: Array, lower: Array, upper: Array) -> float:
    """The sum of p(x), with x first moved within its bounds. Infinite where p is undefined."""
    total, rows = 0.0, len(weights)
    for row in range(rows):
        w = weights[row]
        for i in range(row, row + 1 if rows > 1 else len(x)):
            inside = clipped(x[i], lower[row], upper[row])
            value = piece_value(piece_at(which, inside, w), inside, 0.0, w)
            total += value if value == value or inside != inside else np.inf
    return total


@jit
def leave_jumps(which: int, weights: Array, cuts: Array, blur: float, x: Array) -> None:
    """Moves an entry off a jump of p, to the side that has its value."""
    for i in range(len(x)):
        row = min(i, len(cuts) - 1)
        for cut in cuts[row, 1:-1]:
            if abs(x[i] - cut) < blur * abs(cut):
                own = height_of(which, x[i], 0.0, 0.0, 0.0, weights[row])
                inner = height_of(which, cut * (1 - blur), 0.0, 0.0, 0.0, weights[row]) - own
                outer = height_of(which, cut * (1 + blur), 0.0, 0.0, 0.0, weights[row]) - own
                if max(inner, outer) > 100 * min(abs(inner), abs(outer)):
                    x[i] = clipped(
                        cut * (1 + math.copysign(blur, inner - outer)), cuts[row, 0], cuts[row, -1]
                    )


class Piecewise(ProximalMap):
    """R(x) = sum of penalty `which` over the entries, for lower <= x <= upper.

    `cuts` gives every point at which the penalty's formula changes or its curvature turns. An
    answer keeps a relative `blur` away from a jump, so that rounding cannot carry it across.
    """

    def __init__(
        self,
        which: int,
        weights: tuple[Any, ...] = (),
        cuts: Callable[..., list[Any]] = lambda *weights: [],
        lower: Any = -np.inf,
        upper: Any = np.inf,
        blur: float = 0.0,
    ) -> None:
        require(lower <= upper, "the bounds leave no feasible point.")
        with np.errstate(all="ignore"):
            points = cuts(*(np.asarray(weight, np.float64)[()] for weight in weights))
        columns = np.broadcast_arrays(lower, upper, 0.0, *points, *weights)
        rows = np.stack([np.ravel(column) for column in columns], 1, dtype=np.float64)
        self.which, self.weights = which, np.ascontiguousarray(rows[:, 3 + len(points) :])
        self.lower, self.upper = (np.clip(rows[:, side], -FAR, FAR) for side in (0, 1))
        cut = np.nan_to_num(rows[:, : 3 + len(points)]) + 0.0
        self.cuts = np.sort(np.clip(cut, self.lower[:, None], self.upper[:, None]))
        self.blur = float(blur)
        self.load(np.zeros(len(rows)))
        self.convex = self.fill(0.0, np.empty(len(rows)))

    def load(self, v: Array) -> None:
        """A search may then confine the entries to a `box`, and settle on an `answer`."""
        self.v, self.box = v, np.array([[-np.inf, np.inf]])
        self.answer: Array | None = None

    def fill(self, m: Any, x: Array) -> bool:
        m, v = np.array(m, np.float64, order="C").reshape(-1), self.v.reshape(-1)
        return piecewise_shrink(
            self.which, self.cuts, self.weights, v, m, self.kernel_weight, self.box, x
        )

    def slope(self, x: float) -> float:
        """p'(x), if all entries share p."""
        w = self.weights[0]
        return piece_slopes(piece_at(self.which, x, w), x, 0.0, w)[0]

    def solution(self, m: Any) -> Array:
        x = self.answer
        if x is None:
            self.fill(m, x := np.empty(self.v.size))
            if self.blur:
                leave_jumps(self.which, self.weights, self.cuts, self.blur, x)
                np.clip(x, *self.box.T, out=x)
        return x.reshape(self.v.shape)

    def write(self, m: Any, out: Array) -> None:
        out[...] = self.solution(m)

    def value(self, x: Array, slack: float) -> float:
        inside = within(x.reshape(-1), self.lower, self.upper, slack)
        return self.penalty(x) if inside else math.inf

    def penalty(self, x: Array) -> float:
        x = np.ascontiguousarray(x, np.float64).reshape(-1)
        return piecewise_total(self.which, self.weights, x, self.lower, self.upper)
