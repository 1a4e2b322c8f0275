"""Moves size between the two factors of each component, which keeps f and lowers R.

Block updates do that only slowly, since each holds the other factor fixed.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from bregsym.language.problem import Problem
from bregsym.model.fits import read_model
from bregsym.model.freezing import freeze
from bregsym.model.thresholds import read_thresholds
from bregsym.solvers.blocks.extrapolation import Clipped
from bregsym.solvers.contract import Array
from bregsym.solvers.vectors import compiled

Pair = tuple[tuple[str, int], tuple[str, int]]
"""Two matrices that occur only in their product, each with the axis that it sums over."""


def find_pairs(problem: Problem, thresholds: Mapping[str, Clipped]) -> list[Pair]:
    """The pairs in which both blocks are penalized, and bounded by signs at most."""
    known = read_thresholds(problem)
    scaling = {name for name in known if known[name].uniform and _scales(thresholds[name])}
    return [pair for pair in _products(problem) if all(name in scaling for name, _ in pair)]


def balance(pair: Pair, thresholds: Mapping[str, Clipped], *points: Mapping[str, Array]) -> None:
    """Rescales each point by the factors that balance the first.

    R is p(d) + q(1 / d) for a factor d. This d is its minimizer if p and q are powers, and
    otherwise lies between 1 and the minimizer.
    """
    limits = [thresholds[name] for name, _ in pair]
    p, q = (
        _growth(x, limit.lasso + limit.linear, limit.square)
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


def _scales(threshold: Clipped) -> bool:
    linear, lasso, square, lower, upper = threshold
    signs = lower in (0, -math.inf) and upper in (0, math.inf) and (lower == 0 or not linear)
    return signs and linear >= 0 and linear + lasso + square > 0


@lru_cache(maxsize=64)
def _products(problem: Problem) -> list[Pair]:
    axes, model = {}, read_model(problem)
    others = [*(term.entries for term in model.remainder), *(f.argument for f in model.spectral)]
    for name in (name for name, kind in problem.variables.items() if kind.ndim == 2):
        frozen = [freeze(fit, name) for fit in model.fits if name in fit.blocks]
        if None in frozen or any(name in node.names for node in others):
            continue
        maps = [linear for affine in frozen if affine for linear in affine.maps]
        for axis, sides in enumerate(([m.left for m in maps], [m.right for m in maps])):
            if len(nearest := {side[0].node.name if side else "" for side in sides}) == 1:
                axes[name, nearest.pop()] = axis
    pairs = [(a, b) for a, b in axes if (b, a) in axes]
    order = list(problem.variables).index
    return [((a, axes[a, b]), (b, axes[b, a])) for a, b in pairs if order(a) < order(b)]
