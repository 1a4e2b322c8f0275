"""Kernels phi(r) of a radius, and the scalar equation that gives the step's radius."""

import math
from collections.abc import Callable

import numpy as np

from bregsym.runtime.base import jit
from bregsym.runtime.steps.geometry import Block, Uncoupled
from bregsym.runtime.steps.proximal import FAR


@jit
def cubic_root(a: float, b: float, c: float) -> float:
    """The real root of a r^3 + b r = c, for a, b >= 0. Cardano's formula would cancel."""
    if c == 0:
        return 0.0
    unit = np.sqrt(b / 3) / np.sqrt(a)
    z = c / b / unit / 2 * 3
    if a == 0 or abs(z) < 1e-9:
        return c / b
    if not abs(z) < 1e25:
        return np.cbrt(c) / np.cbrt(a)
    r = 2 * unit * np.sinh(np.arcsinh(z) / 3)
    return r - (r * (a * r * r + b) - c) / (3 * a * r * r + b)


@jit
def power_root(weights: tuple[float, ...], powers: tuple[float, ...], c: float) -> float:
    """The root r >= 0 of sum(weights * r**powers) = c, for weights >= 0 and powers > 0.

    At the root no term exceeds c, which bounds it from above. The logarithm of the sum is convex in
    log r, so Newton's method falls from that bound to the root, and no term overflows on the way.
    """
    if not 0 < c < np.inf:
        return c
    r = np.inf
    for k in range(len(powers)):
        r = min(r, np.exp((np.log(c) - np.log(weights[k])) / powers[k]))
    for _ in range(60 if 0 < r < np.inf else 0):
        total = slope = 0.0
        for k in range(len(powers)):
            half = r ** (powers[k] / 2)
            term = weights[k] * half / c * half if weights[k] else 0.0
            total, slope = total + term, slope + powers[k] * term
        step = np.log(total) * total / slope
        r *= np.exp(-step)
        if not abs(step) > 1e-10:
            break
    return r


class Bracket:
    """Closes in on the r > 0 with r = length(r), where r - length(r) changes sign once.

    It takes secant steps on log(r / length), and halves the bracket when they stall.
    """

    def __init__(self, guess: float, limit: float) -> None:
        self.low, self.high = 0.0, math.inf
        self.limit = min(limit, FAR)
        self.r = guess if 0 < guess < self.limit else min(1.0, self.limit / 2)
        self.last: tuple[float, float] | None = None
        self.reach = 1.0
        self.strides = [math.inf, math.inf]

    def settled(self, length: float) -> bool:
        """Takes the length at `r`. Moves `r` on, unless it is the root."""
        r = self.r
        if math.isnan(length) or length == r:
            return True
        self.low, self.high = (r, self.high) if r < length else (self.low, r)
        if self.low >= self.limit:
            raise ArithmeticError("the subproblem has no minimizer: it falls without end.")
        ratio = r / length if length else math.inf
        miss, rate = math.log(ratio) if ratio else -math.inf, 2.0
        if self.last and 0 < (secant := (miss - self.last[1]) / math.log(r / self.last[0])) < FAR:
            rate = secant
        self.last = r, miss
        if abs(miss) < 4e-16 * rate or self.high < 1 / FAR or self.low > self.high * (1 - 1e-15):
            return True
        self.r = self.after(r, -miss / rate)
        return self.r == r

    def after(self, r: float, stride: float) -> float:
        if self.low == 0 or self.high == math.inf:
            self.reach = min(2 * self.reach, 128.0)
            if abs(stride) > min(self.reach, self.strides[0]):
                stride = math.copysign(min(self.reach, 4 * abs(stride)), stride)
            guess = min(r * math.exp(stride), self.limit)
        elif (
            abs(stride) > min(self.strides[0] / 2, 700)
            or not self.low < (guess := r * math.exp(stride)) < self.high
        ):
            guess = math.sqrt(self.low) * math.sqrt(self.high)
        self.strides = [self.strides[1], abs(math.log(guess / r))]
        return guess


class Radial(Uncoupled):
    """Blocks joined by phi(r), where r^2 is the weighted sum of their squared norms.

    Each block is its shrinkage at m = (weight phi'(r) / r + quadratic) / tau, and r is the root of
    r = radius of those shrinkages. `formulas` are phi, slope and gap; each also takes `weights`.
    """

    couples = True

    def __init__(
        self,
        blocks: list[Block],
        formulas: tuple[Callable[..., float], ...],
        weights: tuple[float, ...] = (),
        limit: float = math.inf,
    ) -> None:
        self.blocks, self.formulas = blocks, formulas
        self.weights, self.limit = tuple(map(float, weights)), float(limit) * (1 - 4e-16)

    def phi(self, r: float) -> float:
        return math.inf if r > self.limit else self.formulas[0](r, *self.weights)

    def factor(self, r: float) -> float:
        return self.formulas[1](max(r, 1 / FAR), *self.weights)

    def gap(self, new: float, old: float, change: float, moved: float) -> float:
        """The distance in r^2, plus slope moved / 2. Far apart, the two may cancel."""
        if math.sqrt(max(new, old)) > self.limit:
            return math.inf
        slope = self.factor(math.sqrt(old))
        bend = self.formulas[2](new, old, change, *self.weights) if old else -math.inf
        if not bend < -0.499 * slope * moved:
            return bend + slope * moved / 2
        top, base = self.phi(math.sqrt(new)), self.phi(math.sqrt(old))
        if not old:
            resolved = abs(top - base) > 1e-5 * abs(base)
            return top - base if resolved else self.factor(math.sqrt(new / 2)) * new / 2
        if abs(top) + abs(base) + slope * abs(change - moved) < slope * moved:
            return top - base - slope * (change - moved) / 2
        return bend + slope * moved / 2

    def solve(self, tau: float, guess: float) -> float:
        r = self.root(tau, guess)
        if r < 0.9 * self.limit or abs(self.radius(self.factor(r), tau) - r) < 1e-15 * r:
            return self.factor(r)
        # Near a barrier the last digit of r moves the slope far, so find the slope that gives r.
        bracket = Bracket(self.factor(r), FAR)
        while not bracket.settled(bracket.r * self.radius(bracket.r, tau) / r):
            pass
        return bracket.r

    def root(self, tau: float, guess: float) -> float:
        bracket = Bracket(guess, self.limit)
        while not bracket.settled(self.radius(self.factor(bracket.r), tau)):
            pass
        return bracket.r

    def radius(self, slope: float, tau: float) -> float:
        if not slope < math.inf:
            return 0.0
        lengths = [
            math.sqrt(b.weight) * b.leaf.length(b.multiplier(slope, tau))
            for b in self.blocks
            if b.weight
        ]
        return math.hypot(*lengths)


class Conic(Radial):
    """Each block is a fixed P times one factor, so the equation needs only |P|.

    A fourth formula is its root.
    """

    def solve(self, tau: float, guess: float) -> float:
        size = math.hypot(*[b.leaf.size / math.sqrt(b.weight) for b in self.blocks])
        r = self.formulas[3](size, tau, *self.weights)
        if r == math.inf and size < math.inf:
            raise ArithmeticError("the subproblem is unbounded below: the kernel is 0 here.")
        return self.factor(r)
