"""Constraints on sums of entries: in all, by row or by column."""

import math
from typing import Any

import numpy as np

from bregsym.runtime.base import Array, jit
from bregsym.runtime.steps.proximal import FAR, ProximalMap, Threshold, require


class Sums(ProximalMap):
    """least <= sum(x) <= most along `axis`, beside the convex entrywise proximal map `inner`.

    The minimizer is that of `inner` at v - theta, with one multiplier theta for each sum. An
    array m must be constant along each sum.
    """

    def __init__(
        self, inner: Any, least: Any = -np.inf, most: Any = np.inf, axis: int | None = None
    ) -> None:
        require(least <= most, "the bounds on a sum leave no feasible point.")
        require(inner.convex, "a constraint on sums needs a penalty that is convex here.")
        self.inner, self.least, self.most, self.axis = inner, least, most, axis

    def spread(self, values: Array) -> Array:
        return values[:, None] if self.axis == 1 else values

    def lines(self, x: Array) -> Array:
        """A view with one row for each sum."""
        return x.reshape(1, -1) if self.axis is None else x if self.axis else x.T

    def totals(self, x: Array) -> Array:
        return np.atleast_1d(x.sum(self.axis, dtype=np.float64))

    def value(self, x: Array, slack: float) -> float:
        totals, margin = self.totals(x), slack * self.totals(np.abs(x))
        broken = np.any((totals < self.least - margin) | (totals > self.most + margin))
        return math.inf if broken else self.inner.value(x, slack)

    def penalty(self, x: Array) -> float:
        return self.inner.penalty(x)


@jit
def fill_level(v: Array, m: float, least: float, most: float, floor: float, out: Array) -> None:
    """out = max((v - theta) / m, floor), with theta nearest 0 that puts the sum within bounds.

    Michelot's method: theta is exact if the entries above it stay there, and otherwise rises.
    """
    total, top = 0.0, -np.inf
    for i in range(len(v)):
        out[i] = floor if v[i] < floor else v[i] / m if v[i] else 0.0
        total, top = total + out[i], max(top, v[i])
    if least <= total <= most:
        return
    goal = least if total < least else most
    theta, active = -np.inf, 0
    for _ in range(len(v) + 1):
        total, count = 0.0, 0
        for i in range(len(v)):
            if not v[i] - top < theta + floor:  # Measured from the top, a huge v loses nothing.
                total, count = total + (v[i] - top), count + 1
        if count in (active, 0):
            break
        mean, active = total / count, count
        theta = mean - m * goal / count
    for i in range(len(v)):
        spread = v[i] - top - mean
        share = goal / active + (spread / m if spread else 0.0)
        out[i] = floor if share < floor else share


@jit
def fill_levels(v: Array, m: Array, least: Array, most: Array, floor: float, out: Array) -> None:
    for row in range(len(v)):
        fill_level(v[row], m[row], least[row], most[row], floor, out[row])


class Simplex(Sums):
    """Sums beside a threshold that is linear on x >= 0, or on all x: theta has a closed form."""

    def write(self, m: Any, out: Array) -> None:
        floor = 0.0 if self.inner.below == -np.inf else -np.inf
        require(self.most >= floor, "no nonnegative entries have a negative sum.")
        if self.axis is None and self.v.size and isinstance(m, float):
            x, bounds = np.empty(self.v.size), (float(self.least), float(self.most), floor)
            fill_level(self.v.ravel() - self.inner.above, m + self.inner.ridge, *bounds, x)
            out[...] = x.reshape(out.shape)
            return
        v, m = self.lines(self.v), self.lines(np.broadcast_to(m + self.inner.ridge, self.v.shape))
        least, most = (np.full(len(v), bound, np.float64) for bound in (self.least, self.most))
        require(v.size or ((least <= 0) & (most >= 0)), "no entries are left to make up the sum.")
        x = np.empty(v.shape)
        v = np.subtract(v, self.inner.above, order="C")
        fill_levels(v, np.array(m.max(1, initial=0.0), np.float64), least, most, floor, x)
        out[...] = x.T if self.axis == 0 else x.reshape(out.shape)


class Budget(Sums):
    """Sums beside any convex penalty. Each sum falls as theta rises, so theta has a bracket."""

    def at(self, theta: Array, m: Any) -> Array:
        self.inner.load(self.v - self.spread(theta))
        return np.clip(self.inner.solution(m), -FAR, FAR)

    def write(self, m: Any, out: Array) -> None:
        self.inner.kernel_weight = self.kernel_weight
        x = self.at(np.zeros(1), m)
        goal = np.clip(self.totals(x), self.least, self.most)
        ends = Ends(self, goal, x)
        reach = (
            np.nanmax(np.abs(np.r_[self.v.ravel(), (np.max(m) + self.kernel_weight) * goal, 0.0]))
            or 1.0
        )
        for turn in range(400):
            if not (open_ := ends.open()).any():
                break
            theta = ends.trial(turn, reach * 2.0 ** min(turn * turn / 2, 1000))
            require(~open_ | (np.abs(theta) < FAR), "no point within the bounds has that sum.")
            ends.take(theta, self.at(np.where(open_, theta, 0.0), m), open_)
        out[...] = ends.blend()


class OpenSimplex(Budget):
    """Sums of positive entries that have a kernel and no penalty."""

    def __init__(self, inner: Any, **bounds: Any) -> None:
        super().__init__(inner, **bounds)
        self.closed = Simplex(Threshold(-np.inf), **bounds)
        # Entries stop short of 0, and of the subnormal numbers, whose arithmetic is slow.
        self.floor = 1e-24 * min(np.min(self.most), 1.0)
        self.single = self.axis is None and self.least == self.most and self.most > 0

    def write(self, m: Any, out: Array) -> None:
        if not self.kernel_weight:
            self.closed.v = self.v
            self.closed.write(m, out)
            np.maximum(out, self.floor, out=out)
        elif np.ndim(m) or not (self.single and self.by_largest(m, out)):
            super().write(m, out)

    def by_largest(self, m: float, out: Array) -> bool:
        """The largest entry gives theta, and the sum is close to a power of it.

        So the secant method on their logarithms is quick. Returns whether it has converged.
        """
        self.inner.kernel_weight = self.kernel_weight
        below_top, goal = self.v - self.v.max(), float(self.most)
        tried: list[Any] = []
        share = -math.log(self.v.size)
        for _ in range(20):
            top = goal * math.exp(share)
            self.inner.load(below_top + (self.inner.derivative(top, self.kernel_weight) + m * top))
            x = self.inner.solution(m)
            if not math.isfinite(miss := float(np.log(x.sum() / goal))):
                break
            if abs(miss) < 1e-14:
                out[...] = x * (goal / x.sum())
                return True
            rate = (miss - tried[-1][1]) / (share - tried[-1][0] or math.nan) if tried else 1.0
            tried.append((share, miss))
            share = min(max(share - miss / rate, tried[0][0]), 0.0) if rate > 0 else math.nan
        return False


class Ends:
    """For each sum, the nearest trials on either side: 0 overshoots the goal and 1 falls short."""

    def __init__(self, sums: Sums, goal: Array, x: Array) -> None:
        self.sums, self.goal = sums, goal
        self.theta = [np.full(goal.shape, -np.inf), np.full(goal.shape, np.inf)]
        self.miss = [np.full(goal.shape, np.inf), np.full(goal.shape, -np.inf)]
        self.x = [x.copy(), x.copy()]
        self.take(np.zeros(goal.shape), x, np.ones(goal.shape, bool))

    def take(self, theta: Array, x: Array, open_: Array) -> None:
        miss = self.sums.totals(x) - self.goal
        mass = np.minimum(self.sums.totals(np.abs(x)), FAR / 1e50)
        miss[~(np.abs(miss) > 1e-15 * mass)] = 0.0
        self.recent = miss > 0
        for side, better in enumerate((open_ & (miss >= 0), open_ & (miss <= 0))):
            self.theta[side][better], self.miss[side][better] = theta[better], miss[better]
            np.copyto(self.x[side], x, where=self.sums.spread(better))

    def open(self) -> Array:
        low, high = self.theta
        return high - low > 4e-16 * np.minimum(np.abs(low), np.abs(high)) + 1e-300

    def trial(self, turn: int, reach: float) -> Array:
        """Outwards until there is a bracket. Then a secant step, twice one, and a halving."""
        (low, high), (over, under) = self.theta, self.miss
        secant = low + (high - low) * (over / (over - under))
        if turn % 3 == 1:
            secant = 2 * secant - np.where(self.recent, low, high)
        useful = (low < secant) & (secant < high) & (turn % 3 < 2)
        theta = np.where(useful, secant, (low + high) / 2)
        return np.where(np.isinf(low), -reach, np.where(np.isinf(high), reach, theta))

    def blend(self) -> Array:
        """The point between the two trials that has the sum exactly."""
        over, under = self.miss
        first = self.sums.spread(np.where(over == under, 1.0, under / (under - over)))
        second = self.sums.spread(np.where(over == under, 0.0, over / (over - under)))
        blend = first * self.x[0] + second * self.x[1]
        return np.clip(blend, np.minimum(*self.x), np.maximum(*self.x))
