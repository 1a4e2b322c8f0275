"""The global step for a nonconvex penalty, where the proximal map may jump over the radius.

With phi convex in r^2, its tangent at any radius lies below it, so each trial radius bounds the
objective from below; at a root of the equation that bound is met. Where there is no root, the range
of the entry that jumps is cut in two. Entries that share a penalty are ordered as their v, so one
cut also bounds all those above or below it.
"""

import heapq
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bregsym.runtime.base import Array
from bregsym.runtime.steps.proximal import FAR, require
from bregsym.runtime.steps.radial import Bracket, Radial

Cuts = tuple[tuple[int, float, float], ...]


@dataclass
class Attempt:
    """The proximal maps at factor = phi'(r) / r, with their radius, objective and lower bound."""

    r: float
    factor: float
    radius: float
    parts: list[Array]
    objective: float = math.inf
    bound: float = -math.inf
    rounding: float = 0.0

    @property
    def is_root(self) -> bool:
        return abs(self.radius - self.r) <= 1e-12 * self.r


class Branching(Radial):
    """A radial kernel beside penalties that may be nonconvex: best-first branch and bound.

    A node is a tuple of cuts (entry, floor, ceiling). Entries are numbered through the `nonconvex`
    blocks, and those of one `pool` have the same penalty.
    """

    def __init__(self, *arguments: Any, steep: bool = True, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.nonconvex = [b for b in self.blocks if not b.leaf.convex]
        self.convex = [b for b in self.blocks if b.leaf.convex]
        require(
            steep or not self.nonconvex,
            "a nonconvex penalty needs a kernel convex in the squared norm.",
        )
        require(
            all(len(b.leaf.cuts) == 1 and not (b.extra and b.extra.curved) for b in self.nonconvex),
            "a nonconvex penalty must be the same for all entries, beside a purely radial kernel.",
        )
        kinds = [
            (b.leaf.addresses, b.leaf.weights.tobytes(), b.leaf.lower[0], b.weight, b.quadratic)
            for b in self.nonconvex
        ]
        self.pools = [kinds.index(kind) for kind in kinds]

    def solve(self, tau: float, guess: float) -> float:
        if not self.nonconvex:
            return super().solve(tau, guess)
        self.tau, self.counts = tau, [b.leaf.v.size for b in self.nonconvex]
        self.best = Attempt(guess, self.factor(guess), guess, [])
        self.node: Cuts = ()
        trial, other = self.search((), guess)
        if other:
            self.branch(trial, other)
            self.polish()
            trial = self.best
        for b, x in zip(self.nonconvex, trial.parts, strict=False):
            b.leaf.answer = x
        return trial.factor

    def branch(self, large: Attempt, small: Attempt) -> None:
        """Leaves the global minimizer in `best`, given the two sides of the first jump."""
        self.v = np.concatenate([b.leaf.v.reshape(-1) for b in self.nonconvex])
        self.pool = np.repeat(self.pools, self.counts)
        caps = [np.minimum(b.leaf.box[:, 1], b.leaf.upper) for b in self.nonconvex]
        self.caps = np.concatenate(list(map(np.broadcast_to, caps, self.counts)))
        queue: list[tuple[float, Cuts, float]] = []
        self.best = self.evaluated(large, ())
        self.split((), large, self.evaluated(small, ()), queue)
        for count in range(5000):
            if not queue or queue[0][0] >= self.best.objective - self.best.rounding:
                return
            _, cuts, guess = heapq.heappop(queue)
            self.confine(cuts)
            trial, other = self.search(cuts, guess, exhaustive=count > 30)
            if other:
                self.split(cuts, trial, other, queue)
        raise ArithmeticError("too many entries that are not interchangeable tie at one jump.")

    def confine(self, cuts: Cuts) -> None:
        """An entry with no less v and no lower cap than another of its pool is no smaller."""
        self.box = box = np.stack([np.full(len(self.v), -np.inf), self.caps], 1)
        for entry, floor, ceiling in cuts:
            side = 1 if ceiling == np.inf else -1
            more, higher = side * (self.v - self.v[entry]), side * (self.caps - self.caps[entry])
            earlier = side * (entry - np.arange(len(self.v))) >= 0
            bound = (self.pool == self.pool[entry]) & (more >= 0) & (higher >= 0)
            bound &= (more > 0) | (higher > 0) | earlier
            box[bound] = np.clip(box[bound], [floor, -np.inf], [np.inf, ceiling])
        for b, part in zip(self.nonconvex, np.split(box, np.cumsum(self.counts[:-1])), strict=True):
            b.leaf.box = part

    def attempt(self, r: float, factor: float | None = None) -> Attempt:
        factor, parts, square = factor or self.factor(r), [], 0.0
        for b in (*self.nonconvex, *self.convex):
            m = b.multiplier(factor, self.tau)
            x = b.leaf.solution(m) if m or b.leaf.length(m) < FAR else np.full(b.leaf.v.shape, FAR)
            square += b.weight * np.vdot(x, x)
            parts.append(x)
        if r > 1e30 and any(np.abs(x).max(initial=0.0) > FAR / 2 for x in parts):
            raise ArithmeticError("the penalty falls faster than any square, so it has no bound.")
        return Attempt(r, factor, math.sqrt(square), parts)

    def evaluated(self, trial: Attempt, cuts: Cuts) -> Attempt:
        """Gives a trial its objective and bound, and keeps it if it is the best so far."""
        rest = scale = 0.0
        for b, x in zip((*self.nonconvex, *self.convex), trial.parts, strict=True):
            gain, penalty = np.vdot(b.leaf.v, x), b.leaf.penalty(x)
            own = b.quadratic * np.vdot(x, x) / 2 + (b.extra.of_magnitudes(x) if b.extra else 0.0)
            rest += penalty - gain + own / self.tau
            scale += abs(penalty) + abs(gain)
        r, radius = trial.r, trial.radius
        tangent = self.phi(r) + trial.factor * (radius - r) * (radius + r) / 2
        trial.objective, trial.bound = rest + self.phi(radius) / self.tau, rest + tangent / self.tau
        trial.rounding = 4e-15 * (scale + abs(trial.objective))
        if trial.objective < self.best.objective + trial.rounding * trial.is_root:
            self.best, self.node = trial, cuts
        return trial

    def search(
        self, cuts: Cuts, guess: float, exhaustive: bool = False
    ) -> tuple[Attempt, Attempt | None]:
        """Solves a node's equation. Where a jump is in the way, gives the trials on both sides.

        An `exhaustive` search closes in on the jump as far as rounding allows.
        """
        bracket, sides = Bracket(guess, self.limit), {}
        while True:
            trial = self.attempt(bracket.r)
            sides[trial.r < trial.radius] = trial
            if (
                cuts
                and self.evaluated(trial, cuts).bound > self.best.objective + self.best.rounding
            ):
                return trial, None
            if cuts and trial.radius > trial.r >= self.limit:  # The cuts leave the domain.
                return trial, None
            settled = bracket.settled(trial.radius)
            if settled and (len(sides) < 2 or trial.is_root):
                return trial, None
            if len(sides) < 2:
                continue
            if settled and exhaustive:
                return self.bridge(cuts, sides[True], sides[False])
            if settled or (not exhaustive and self.is_jump(sides[True], sides[False])):
                return sides[True], sides[False]

    def bridge(self, cuts: Cuts, large: Attempt, small: Attempt) -> tuple[Attempt, Attempt]:
        """Narrows a jump in the factor, and tries the point across it that has the radius.

        That point meets the bound where the jump is none, as near a barrier, and where the square
        cancels a concave piece, so that all points between are minimizers.
        """
        r = large.r
        while large.factor < (factor := (large.factor + small.factor) / 2) < small.factor:
            trial = self.attempt(r, factor)
            large, small = (trial, small) if r < trial.radius else (large, trial)
        weights = [b.weight for b in (*self.nonconvex, *self.convex)]
        moves = [x - y for x, y in zip(large.parts, small.parts, strict=True)]
        square = sum(w * np.vdot(d, d) for w, d in zip(weights, moves, strict=True))
        along = sum(w * np.vdot(d, y) for w, d, y in zip(weights, moves, small.parts, strict=True))
        lacking = max((r - small.radius) * (r + small.radius), 0.0)
        share = min(lacking / (along + np.sqrt(along**2 + square * lacking)), 1.0)
        parts = [y + share * d for y, d in zip(small.parts, moves, strict=True)]
        self.evaluated(Attempt(r, small.factor, r, parts), cuts)
        return self.evaluated(large, cuts), self.evaluated(small, cuts)

    def entries(self, trial: Attempt) -> Array:
        return np.concatenate([x.reshape(-1) for x in trial.parts[: len(self.nonconvex)]])

    def gains(self, large: Attempt, small: Attempt) -> Array:
        """What each entry adds to the squared radius across a jump."""
        weights = np.repeat([b.weight for b in self.nonconvex], self.counts)
        return weights * (self.entries(large) ** 2 - self.entries(small) ** 2)

    def is_jump(self, large: Attempt, small: Attempt) -> bool:
        """Whether one entry moves far more than the bracket is wide."""
        width = 200 * (small.r - large.r) * (small.r + large.r)
        total = (large.radius - small.radius) * (large.radius + small.radius)
        return width < total and width < self.gains(large, small).max()

    def split(self, cuts: Cuts, large: Attempt, small: Attempt, queue: list[Any]) -> None:
        """Halves the range of the entry at which, jumping in order, the radius is reached."""
        gains, high, low = self.gains(large, small), self.entries(large), self.entries(small)
        jumping = np.flatnonzero(gains >= gains.max() - abs(gains.max()) / 2)
        jumping = jumping[np.lexsort((-self.caps[jumping], -self.v[jumping], self.pool[jumping]))]
        if np.sum(high[jumping] - low[jumping]) < 0:
            jumping = jumping[::-1]
        wanted = (small.r - small.radius) * (small.r + small.radius)
        entry = int(
            jumping[min(int(np.searchsorted(gains[jumping].cumsum(), wanted)), len(jumping) - 1)]
        )
        middle, bound = float(high[entry] + low[entry]) / 2, max(large.bound, small.bound)
        for cut in ((entry, -np.inf, middle), (entry, middle, np.inf)):
            heapq.heappush(queue, (bound, (*cuts, cut), small.r))

    def polish(self) -> None:
        """Makes stationary the one entry that may lie where its own objective is concave."""
        best, cuts, values = self.best, self.node, self.entries(self.best)
        entry = next((j for j, *ends in cuts if values[j] in ends), None)
        if entry is None:
            return
        self.confine(cuts)
        b = self.nonconvex[np.searchsorted(np.cumsum(self.counts), entry, "right")]
        x, last = values[entry], None
        for _ in range(4):
            self.box[entry] = x
            trial = self.evaluated(self.attempt(self.root(self.tau, best.r)), cuts)
            if not trial.objective <= best.objective + 2 * best.rounding:
                return
            self.best, m = trial, b.multiplier(trial.factor, self.tau)
            miss = b.leaf.derivative(x) + m * x - self.v[entry]
            if last and miss == last[1]:
                return
            step = miss * (x - last[0]) / (miss - last[1]) if last else 1e-9 * x
            x, last = x - step, (x, miss)
