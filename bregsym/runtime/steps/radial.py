"""Kernels phi(r) of a radius, and the scalar equation that gives the step's radius."""

import math
from collections.abc import Callable
from typing import Any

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
    if abs(z) < 1e25:
        r = 2 * unit * np.sinh(np.arcsinh(z) / 3)
    else:
        r = np.copysign(abs(c) ** (1 / 3), c) / a ** (1 / 3)
    polished = r - (r * (a * r * r + b) - c) / (3 * a * r * r + b)
    return polished if abs(polished) < np.inf else r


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
        r = np.fmin(r, np.exp((np.log(c) - np.log(weights[k])) / powers[k]))
    for _ in range(60 if 0 < r < np.inf else 0):
        total = rate = 0.0
        for k in range(len(powers)):
            half = r ** (powers[k] / 2)
            term = weights[k] * half / c * half if weights[k] else 0.0
            total, rate = total + term, rate + powers[k] * term
        step = np.log(total) * total / rate
        r *= np.exp(-step)
        if not abs(step) > 1e-10:
            break
    return r


@jit
def shifted_root(
    weights: tuple[float, ...],
    powers: tuple[float, ...],
    rights: tuple[float, ...],
    shifts: tuple[float, ...],
) -> float:
    """The r at which the ratios rights / (sum(weights * r**powers) + shifts r) have norm 1.

    No ratio exceeds 1 there, which bounds r from below. Powers are at least 1, so at sqrt(n) times
    that bound each of the n ratios is at most 1 / sqrt(n).
    """
    low = 0.0
    for k in range(len(rights)):
        low = np.maximum(low, power_root((*weights, shifts[k]), (*powers, 1.0), rights[k]))
    high = low * np.sqrt(len(rights))
    for _ in range(56 if 0 < high < np.inf else 0):
        r = (low + high) / 2
        derivative = total = 0.0
        for k in range(len(powers)):
            half = r ** (powers[k] / 2)
            derivative += weights[k] * half * half if weights[k] else 0.0
        for k in range(len(rights)):
            total += (rights[k] / (derivative + shifts[k] * r)) ** 2 if rights[k] else 0.0
        low, high = (r, high) if total > 1 else (low, r)
    return low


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


class RadialKernel:
    """phi(r), for r below `limit`.

    The first of `formulas` gives phi(r) and phi'(r) / r. The second gives the Bregman distance of
    phi as a function of r^2, from two values and their difference. Each also takes `weights`.
    """

    def __init__(
        self,
        formulas: tuple[Callable[..., Any], ...],
        weights: tuple[float, ...] = (),
        limit: float = math.inf,
    ) -> None:
        self.formulas = formulas
        self.weights, self.limit = tuple(map(float, weights)), float(limit) * (1 - 4e-16)

    def phi(self, r: float) -> float:
        return math.inf if r > self.limit else self.formula(0, r)[0]

    def factor(self, r: float) -> float:
        """phi'(r) / r, which turns a point into the kernel's gradient there."""
        return self.formula(0, max(r, 1 / FAR))[1]

    def formula(self, number: int, *arguments: float) -> Any:
        return self.formulas[number](*arguments, *self.weights)

    def radial_distance(self, new: float, old: float, change: float, moved: float) -> float:
        """The distance in r^2, plus factor moved / 2. Far apart, the two may cancel."""
        if math.sqrt(max(new, old)) > self.limit:
            return math.inf
        factor = self.factor(math.sqrt(old))
        in_squares = self.formula(1, new, old, change) if old else -math.inf
        if not in_squares < -0.499 * factor * moved:
            return in_squares + factor * moved / 2
        top, base = self.phi(math.sqrt(new)), self.phi(math.sqrt(old))
        if not old:
            resolved = abs(top - base) > 1e-5 * abs(base)
            return top - base if resolved else self.factor(math.sqrt(new / 2)) * new / 2
        if abs(top) + abs(base) + factor * abs(change - moved) < factor * moved:
            return top - base - factor * (change - moved) / 2
        return in_squares + factor * moved / 2


class Radial(RadialKernel, Uncoupled):
    """Blocks joined by phi(r), where r^2 is the weighted sum of their squared norms.

    Each block is its proximal map at m = (weight phi'(r) / r + quadratic) / tau, and r must be the
    radius of the result.
    """

    couples = True

    def __init__(self, blocks: list[Block], *arguments: Any, **options: Any) -> None:
        RadialKernel.__init__(self, *arguments, **options)
        self.blocks = blocks

    def solve(self, tau: float, guess: float) -> float:
        r = self.root(tau, guess)
        if r < 0.9 * self.limit or abs(self.radius(self.factor(r), tau) - r) < 1e-15 * r:
            return self.factor(r)
        # Near a barrier the last digit of r moves the factor far, so find the factor that gives r.
        bracket = Bracket(self.factor(r), FAR)
        while not bracket.settled(bracket.r * self.radius(bracket.r, tau) / r):
            pass
        return bracket.r

    def root(self, tau: float, guess: float) -> float:
        bracket = Bracket(guess, self.limit)
        while not bracket.settled(self.radius(self.factor(bracket.r), tau)):
            pass
        return bracket.r

    def radius(self, factor: float, tau: float) -> float:
        if not factor < math.inf:
            return 0.0
        lengths = [
            math.sqrt(b.weight) * b.leaf.length(b.multiplier(factor, tau))
            for b in self.blocks
            if b.weight
        ]
        return math.hypot(*lengths)


class Conic(Radial):
    """Each block is a fixed P times one factor, so the equation needs only |P|.

    A third formula is its root.
    """

    def solve(self, tau: float, guess: float) -> float:
        size = math.hypot(*[b.leaf.size / math.sqrt(b.weight) for b in self.blocks])
        r = self.formula(2, size, tau)
        if r == math.inf and size < math.inf:
            raise ArithmeticError("the subproblem is unbounded below: the kernel is 0 here.")
        return self.factor(r)
