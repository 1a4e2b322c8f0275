"""Moves size between the two factors of each component, which keeps f and lowers R.

Block updates do that only slowly, since each holds the other factor fixed.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from bregsym.language.problem import Problem
from bregsym.model.squares import read_squares
from bregsym.solvers.blocks.thresholds import Threshold
from bregsym.solvers.contract import Array
from bregsym.solvers.vectors import compiled

Pair = tuple[tuple[str, int], tuple[str, int]]
"""Two matrices that occur only in their product, each with the axis that it sums over."""


def find_pairs(problem: Problem, thresholds: Mapping[str, Threshold]) -> list[Pair]:
    """The pairs in which both blocks are penalized, and bounded by signs at most."""
    return [pair for pair in _products(problem) if all(_scales(thresholds[n]) for n, _ in pair)]


def balance(pair: Pair, thresholds: Mapping[str, Threshold], *points: Mapping[str, Array]) -> None:
    """Rescales each point by the factors that balance the first.

    R is p(d) + q(1 / d) for a factor d. This d is its minimizer if p and q are powers, and
    otherwise lies between 1 and the minimizer.
    """
    limits = [thresholds[name] for name, _ in pair]
    p, q = (
        _growth(x, limit.lasso + limit.slope, limit.square)
        for x, limit in zip(columns(pair, points[0]), limits, strict=True)
    )
    degree = sum(2 if limit.square else 1 for limit in limits)
    factors = np.where((p > 0) & (q > 0), q / p, 1.0) ** (1 / degree)
    for blocks in points:
        _rescale(*columns(pair, blocks), factors)


def columns(pair: Pair, blocks: Mapping[str, Array]) -> list[Array]:
    """Views of the pair's blocks, with a column for each component."""
    return [blocks[name] if axis else blocks[name].T for name, axis in pair]


@compiled
def _growth(x: Array, linear: float, square: float) -> Array:
    """The derivative of R in the logarithm of each column's size."""
    totals = np.empty(x.shape[1])
    for j in range(x.shape[1]):
        total = 0.0
        for i in range(len(x)):
            total += (linear + 2 * square * abs(x[i, j])) * abs(x[i, j])
        totals[j] = total
    return totals


@compiled
def _rescale(x: Array, y: Array, factors: Array) -> None:
    for j in range(len(factors)):
        factor, inverse = factors[j], 1 / factors[j]
        for i in range(len(x)):
            x[i, j] *= factor
        for i in range(len(y)):
            y[i, j] *= inverse


def _scales(threshold: Threshold) -> bool:
    slope, lasso, square, lower, upper = threshold
    signs = lower in (0, -math.inf) and upper in (0, math.inf) and (lower == 0 or not slope)
    return signs and slope + lasso + square > 0


@lru_cache(maxsize=64)
def _products(problem: Problem) -> list[Pair]:
    axes = {}
    for name in (name for name, kind in problem.variables.items() if kind.ndim == 2):
        squares, _ = read_squares(problem, name)
        for axis, sides in enumerate(([s.left for s in squares], [s.right for s in squares])):
            if len(nearest := {side[0].node.name if side else "" for side in sides}) == 1:
                axes[name, nearest.pop()] = axis
    pairs = [(a, b) for a, b in axes if (b, a) in axes]
    order = list(problem.variables).index
    return [((a, axes[a, b]), (b, axes[b, a])) for a, b in pairs if order(a) < order(b)]
