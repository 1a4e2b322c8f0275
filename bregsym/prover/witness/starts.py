"""Where the search begins: small sizes, many scales, and blocks with structure."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np

from bregsym.checker.witness.instance import MAX_ENTRIES
from bregsym.checker.witness.jets import Array
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.prover.witness.layout import Layout

_MOST_MOVING = 32
_DECADES = (0, 0, 0, 0, 0, 0, 1, -1, 1, -1, 2, -2, 3, -3, 6, -6)
_ZERO, _PATTERNS = 0, 9


def layouts(problem: Problem) -> list[Layout]:
    """Sizes to try, the smallest first. A dimension of the data alone is cheap to make long."""
    dimensions = list(dict.fromkeys(d for shape in problem.shapes.values() for d in shape))
    moving = {d for name in problem.variables for d in problem.shapes[name]}
    plans = [
        [n if d in moving else m for d in dimensions]
        for n, m in ((1, 1), (1, 2), (2, 2), (3, 3), (1, 8), (2, 6), (6, 1), (1, 64), (24, 1))
    ]
    if len(dimensions) <= 3:
        plans += map(list, product((1, 2), repeat=len(dimensions)))
    else:
        plans += [[1 + (d == wide) for d in dimensions] for wide in dimensions[:4]]
    found = [
        Layout(problem, dict(zip(dimensions, plan, strict=True)), problem.declared)
        for plan in dict.fromkeys(map(tuple, plans))
    ]
    small = [x for x in found[1:] if x.moving <= _MOST_MOVING and 2 * x.length <= MAX_ENTRIES]
    return sorted([found[0], *small], key=lambda layout: layout.length)


def landmarks(trees: Iterable[Node | None]) -> list[float]:
    """The numbers in formulas, near which their boundaries and peaks tend to lie."""
    numbers = {node.rational for tree in trees if tree for node in tree.walk() if node.rational}
    return sorted(float(x) for x in numbers if 1e-100 < abs(x) < 1e100)


def starts(layout: Layout, count: int, rng: np.random.Generator) -> Array:
    """Samples whose blocks share a pattern and a scale, but for some that go their own way."""
    columns = np.zeros((layout.length, count))
    pattern = rng.integers(1, _PATTERNS, count)
    straying = rng.choice([1 / len(layout.blocks), 2 / len(layout.blocks), 1], count)
    decades = rng.choice(_DECADES, (2, count))  # One scale for the variables, and one for the data.
    decades[1] *= rng.random(count) < 0.3
    for block in layout.blocks:
        own = np.where(rng.random(count) < 0.5, _ZERO, rng.integers(1, _PATTERNS, count))
        chosen = np.where(rng.random(count) < straying, own, pattern)
        values = _patterns(block.size, count, rng)[chosen, :, np.arange(count)].T
        if block.is_mask:
            columns[block.place] = np.where(rng.random(count) < 0.5, 1, values > 0)
            continue
        shared = decades[int(block not in layout.variables)]
        values *= 10.0 ** np.where(rng.random(count) < 0.1, rng.choice(_DECADES, count), shared)
        if block.kind.posdef:
            columns[block.place] = _definite(values.reshape(*block.size, count), rng)
        else:
            columns[block.place] = _admitted(values, layout.problem, block.name, rng)
    return columns


def _patterns(size: tuple[int, int], count: int, rng: np.random.Generator) -> Array:
    """By pattern, entry and sample."""
    shape = (*size, count)
    eye = np.eye(*size)[:, :, None]
    corner = np.arange(math.prod(size)).reshape(*size, 1)
    rank_one = rng.integers(-2, 3, (size[0], 1, count)) * rng.integers(1, 3, (1, size[1], count))
    patterns: list[Array] = [
        0,
        1,
        eye,
        corner == 0,
        (corner == rng.integers(0, corner.size, count)) * rng.choice([-1, 1], count),
        rank_one,
        rng.choice([-1, 1], shape),
        rng.normal(size=shape),
        rng.lognormal(sigma=rng.choice([0.5, 2], count), size=shape),
    ]
    return np.array([np.broadcast_to(p, shape).reshape(-1, count) for p in patterns], dtype=float)


def _definite(roots: Array, rng: np.random.Generator) -> Array:
    """Gram matrices at the scale of their roots, with a small or a large ridge."""
    gram, count = np.einsum("iks,jks->ijs", roots, roots), roots.shape[2]
    scale = np.where(roots.any(axis=(0, 1)), abs(roots).max(axis=(0, 1)), 1)
    ridge = np.eye(len(roots))[:, :, None] * rng.choice([1e-3, 1, 1], count)
    return (gram / scale + ridge * scale).reshape(-1, count)


def _admitted(values: Array, problem: Problem, name: str, rng: np.random.Generator) -> Array:
    """Moves some samples towards the conditions on `name`, or to a landmark."""
    count = values.shape[1]
    bound = any(name in condition.names for condition in (*problem.domain, *problem.assume))
    if bound or problem.declared[name].positive:
        small = 1e-6 * np.where(values.any(axis=0), abs(values).max(axis=0), 1)
        positive = np.where(values == 0, small, abs(values))
        values = np.where(bound & (rng.random(count) < 0.3), values, positive)
    if name in problem.variables and (marks := landmarks([problem.smooth])):
        peaks = rng.choice(marks, values.shape) * rng.choice([-1, 1], values.shape)
        values = np.where(np.arange(count) % 4 == 3, peaks, values)
    if bound and (marks := landmarks((*problem.domain, *problem.assume))):
        offset = rng.choice([-1, 1], count) * rng.choice([0, 1e-6, 1e-3, 0.1, 0.5], count)
        near = rng.choice(marks, count) * (1 + offset) / rng.choice([1, 1, len(values)], count)
        values = np.where(rng.random(values.shape) < rng.choice([0, 0.5, 1], count), near, values)
    return values
