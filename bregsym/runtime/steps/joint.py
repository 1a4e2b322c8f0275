"""A norm that joins what is otherwise solved apart: several blocks, or the entries of one."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from bregsym.runtime.base import Array
from bregsym.runtime.steps.geometry import Block, Steps
from bregsym.runtime.steps.proximal import ProximalMap, length_of, require, within
from bregsym.runtime.steps.radial import Bracket

# A multiplier that leaves only the feasible point of least norm.
CRUSHING = 1e60
# A norm below this is what that multiplier leaves of 0.
CRUSHED = 1e-30
NEEDS_CONVEX = "this penalty or bound on a norm needs the other penalties to be convex."
TOO_SMALL = "no point within the other constraints has so small a norm."

Advance = Callable[[], tuple[float, float]]


class NormTerms:
    """The penalty q(n) = sum(c n^e) over `terms` (c, e), for norms n <= most.

    It adds a multiplier to m: q'(n) / n, or more where that gives n = most.
    """

    def __init__(self, terms: tuple[Any, ...] = (), most: Any = np.inf) -> None:
        require(most >= 0, "a negative bound on a norm leaves no feasible point.")
        self.terms, self.most = terms, most

    def cost(self, n: Any, slack: float) -> float:
        inside = within(n, 0.0, self.most, slack)
        return float(sum(np.sum(c * n**e) for c, e in self.terms)) if inside else math.inf

    def wanted(self, multiplier: Any, n: Any) -> Any:
        """Above `multiplier` where that is too weak, and below where it is too strong."""
        derivative = sum(c * e * n ** (e - 1) for c, e in self.terms)
        return np.where(n > 0, np.maximum(derivative / n, multiplier * n / self.most), 0.0)

    def is_idle(self, n: Any) -> bool:
        return not any(np.any(c) for c, _ in self.terms) and not np.any(n > self.most)


class GroupNorms(NormTerms, ProximalMap):
    """Terms in the norms along `axis`, beside the convex entrywise proximal map `inner`."""

    def __init__(self, inner: Any, axis: int, **options: Any) -> None:
        super().__init__(**options)
        require(inner.leaf.convex, NEEDS_CONVEX)
        self.inner, self.axis = inner, axis

    def load(self, v: Array) -> None:
        self.v = v
        self.inner.load(v)

    def at(self, m: Any, multiplier: Array) -> tuple[Array, Array]:
        x = self.inner.solution(
            m + np.broadcast_to(np.expand_dims(multiplier, self.axis), self.v.shape)
        )
        return x, length_of(x, self.axis)

    def write(self, m: Any, out: Array) -> None:
        """Halves the logarithm of each multiplier until it is known to the last digit."""
        self.inner.leaf.kernel_weight = self.kernel_weight
        out[...] = self.inner.solution(m)
        if self.is_idle(n := length_of(out, self.axis)):
            return
        low, high = np.full(n.shape, 1 / CRUSHING), np.full(n.shape, CRUSHING)
        for _ in range(62):
            multiplier = np.sqrt(low * high)
            weak = self.wanted(multiplier, self.at(m, multiplier)[1]) > multiplier
            low, high = np.where(weak, multiplier, low), np.where(weak, high, multiplier)
        x, n = self.at(m, np.where(low > 1 / CRUSHING, high, 0.0))
        zeroed = np.where(np.expand_dims((high == CRUSHING) & (n < CRUSHED), self.axis), 0.0, x)
        require((high < CRUSHING) | (n < CRUSHED) | (n <= self.most * (1 + 1e-12)), TOO_SMALL)
        out[...] = zeroed if self.inner.value(zeroed, 0.0) < math.inf else x

    def value(self, x: Array, slack: float) -> float:
        return self.inner.value(x, slack) + self.cost(length_of(x, self.axis), slack)


class JointNorm(NormTerms):
    """Terms in the norm of all `blocks`, which share one multiplier."""

    def __init__(self, blocks: list[Block], **options: Any) -> None:
        super().__init__(**options)
        self.blocks = blocks

    def norm(self, point: Array) -> Any:
        return length_of(np.array([length_of(point[b.part]) for b in self.blocks]))

    def solve(self, advance: Advance, out: Array) -> tuple[float, float]:
        """Repeats the step of everything else, which fills `out`, until the multiplier is right."""

        def step_with(multiplier: float) -> tuple[float, float]:
            for b in self.blocks:
                b.norm_multipliers[self] = multiplier
            penalty, distance = advance()
            return penalty + self.cost(np.minimum(self.norm(out), self.most), 0.0), distance

        with suppress(ArithmeticError):  # Without a multiplier the rest may have no minimizer.
            found = step_with(0.0)
            if self.is_idle(self.norm(out)):
                return found
        found = step_with(CRUSHING)
        if self.wanted(CRUSHING, n := self.norm(out)) >= CRUSHING:
            for b in self.blocks:
                zero = np.zeros_like(b.of(out))
                if n < CRUSHED and b.prox.value(zero, 0.0) < math.inf:
                    b.of(out)[...] = zero
            require(self.norm(out) <= self.most * (1 + 1e-12), TOO_SMALL)
            return found
        bracket = Bracket(1.0, CRUSHING)
        while True:
            found = step_with(bracket.r)
            if bracket.settled(float(self.wanted(bracket.r, self.norm(out)))):
                return found


class JointSteps(Steps):
    """Steps beside `norms`. All that a norm reaches is convex, so its multiplier is exact."""

    def __init__(self, *arguments: Any, norms: list[JointNorm], **options: Any) -> None:
        Steps.__init__(self, *arguments, **options)
        self.norms = norms
        joined = {b for norm in norms for b in norm.blocks}
        for group in self.groups:
            if group.couples and joined & {*group.blocks}:
                joined.update(group.blocks)
        require(all(b.leaf.convex for b in joined), NEEDS_CONVEX)

    @np.errstate(all="ignore")
    def regularizer(self, point: Array) -> float:
        slack = 1e-6 if point.dtype == np.float32 else 1e-12
        return super().regularizer(point) + sum(q.cost(q.norm(point), slack) for q in self.norms)

    @np.errstate(all="ignore")
    def descend(
        self, point: Array | None, gradient: Array, tau: float, out: Array
    ) -> tuple[float, float]:
        advance: Advance = partial(super().descend, point, gradient, tau, out)
        for norm in self.norms:
            advance = partial(norm.solve, advance, out)
        return advance()

    def euclidean(self) -> None:
        """The blocks' proximal maps alone leave out the terms in the joint norms."""
