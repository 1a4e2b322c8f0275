"""The subproblems of anchored kernels, whose weights differ by entry, row or column."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from bregsym.runtime.arrays import densified, in_double, joint_norm
from bregsym.runtime.base import Array
from bregsym.runtime.steps.proximal import require
from bregsym.runtime.steps.radial import Radial

# Where the kernel is flat, a proximal term of this weight picks the minimizer next to the anchor.
FAINT = 2.0**-500
UNBOUNDED = "the subproblem has no minimizer: it falls without end."


def by_row(weights: Array) -> Array:
    return weights[:, None]


def independent_parts(shape: tuple[int, ...], together: tuple[int, ...]) -> Iterator[Any]:
    """Indices that cover a block in turn. Each takes all entries along the axes `together`."""
    for index in np.ndindex(*(1 if axis in together else n for axis, n in enumerate(shape))):
        yield tuple(slice(None) if axis in together else i for axis, i in enumerate(index))


class Subproblem:
    """Minimizes R(x) - <v, x> + sum(m x^2) / 2 over one block, as `prox(v, m, *weights)` does.

    The result is clipped to the bounds. An entry on which nothing acts stays at the anchor. `m`
    is None for an entrywise kernel with no quadratic part.
    """

    def __init__(
        self,
        anchor: Array,
        v: Any,
        m: Any,
        prox: Callable[..., Any],
        *weights: Any,
        lower: Any = -np.inf,
        upper: Any = np.inf,
    ) -> None:
        self.shape, self.anchor = anchor.shape, np.atleast_1d(anchor).astype(np.float64)
        self.v = np.broadcast_to(v, self.anchor.shape).astype(np.float64, order="C")
        self.m = m if m is None else in_double(m)
        self.prox, self.weights, self.lower, self.upper = prox, weights, lower, upper

    def minimizer(self, extra: Any = None, centred: bool = False) -> Array:
        """With extra |x|^2 / 2 added, or extra |x - anchor|^2 / 2."""
        v, m = self.v, self.m
        if extra is not None:
            v, m = v + extra * self.anchor if centred else v, m + extra
        if m is not None and not np.all(m):
            faint = np.where(m == 0, FAINT, 0.0)
            v, m = v + faint * self.anchor, m + faint
        x = self.prox(v, m, *self.weights)
        if m is None:
            x = np.where(np.isnan(x) & ~np.isnan(v), self.anchor, x)
        return np.clip(x, self.lower, self.upper)

    def checked(self, x: Array) -> Array:
        beyond = np.abs(x) > 1e100
        require(not beyond.any() or not np.all(np.abs(self.v[beyond]) < 1e50), UNBOUNDED)
        return x.reshape(self.shape)

    def solve(self) -> Array:
        return self.checked(self.minimizer())


def solve_radius(
    group: Radial, targets: list[Any], anchors: list[Array], tau: float
) -> list[Array]:
    """The blocks that minimize R(x) - <v, x> + h(x) / tau, for the group's kernel h."""
    parts = [
        Subproblem(anchor, v, None, block.prox.minimizer)
        for block, anchor, v in zip(group.blocks, anchors, targets, strict=True)
    ]
    for block, part in zip(group.blocks, parts, strict=True):
        block.leaf.kernel_weight = 1 / tau if block.extra else 0.0
        block.prox.load(part.v)
    factor = group.solve(tau, float(joint_norm(*anchors)))
    found = [block.prox.solution(block.multiplier(factor, tau)) for block in group.blocks]
    return [part.checked(x) for x, part in zip(found, parts, strict=True)]


def solve_radii(
    parts: dict[Subproblem, Any], powers: dict[float, Any], tau: float, level: str, centred: bool
) -> list[Array]:
    """The blocks that minimize their subproblems plus sum(powers[e] r^e) / tau, for each norm r.

    r^2 adds up, over an entry, a row, a column or the whole, the squares of the blocks times the
    weights in `parts`; or those of their differences from the anchor. Given r, the powers act as
    one more quadratic, and the minimizers have a norm that does not rise with r. So r and that
    norm bracket the root, and secant steps on log(r / norm) close in on it. A root gives a
    global minimizer, since the powers are convex in r^2.
    """
    axis: Any = {"entries": (), "rows": 1, "columns": 0, "whole": None}[level]

    def norm(arrays: list[Array]) -> Any:
        squares = (np.sum(x * x, axis, keepdims=axis is not None) for x in arrays)
        return np.sqrt(sum(w * square for w, square in zip(parts.values(), squares, strict=True)))

    size = norm([part.anchor for part in parts])
    r, noise = np.where(size > 0, size / 8 if centred else size, 1.0), 4e-16 * size * centred
    noise = np.maximum(noise, FAINT)
    low, high = np.zeros_like(r), np.full_like(r, np.inf)
    last: tuple[Any, Any] = np.nan, np.nan
    for _ in range(200):
        factor = sum(c * e * r ** (e - 2) for e, c in powers.items()) / tau
        found = [part.minimizer(w * factor, centred) for part, w in parts.items()]
        length = norm([x - centred * part.anchor for x, part in zip(found, parts, strict=True)])
        low, high = np.maximum(low, np.minimum(r, length)), np.minimum(high, np.maximum(r, length))
        wrong = (np.abs(r - length) > 2e-15 * r + noise) & (high - low > 4e-16 * low + noise)
        if not np.any(wrong):
            break
        miss = np.log(r / length)
        rate = (miss - last[1]) / np.log(r / last[0])
        rate = np.where(np.isnan(rate), max(powers) / 2, rate)
        guess = np.maximum(r * np.exp(-miss / np.clip(rate, 1, max(powers) - 1)), noise)
        last = r, miss
        guess = np.where((low <= guess) & (guess <= high), guess, np.sqrt(low) * np.sqrt(high))
        r = np.where(wrong, guess, r)
    jumps = np.abs(r - length) > 1e-6 * r + 1e3 * noise
    require(~jumps, "the penalty is not convex for these weights, and this kernel needs it to be.")
    return [part.checked(x) for x, part in zip(found, parts, strict=True)]


def solve_squares(
    anchor: Array, v: Any, m: Any, squares: list[tuple[Any, Any]], on_left: bool
) -> Array:
    """The x that minimizes sum(m x^2) / 2 - <v, x> + sum(w (P @ (x - anchor))^2) / 2.

    The last term is summed over the pairs (P, w) in `squares`, and has P on the right unless
    `on_left`. Where w is None, P is the term's Hessian. Each column or row of x has its own linear
    system. Where one is singular, x stays as near to the anchor as it can.
    """

    def lines(array: Any) -> Any:
        return array.T if on_left else array

    y = np.atleast_2d(lines(anchor)).astype(np.float64)
    full = np.broadcast_to(in_double(m), anchor.shape)
    right = np.atleast_2d(lines(v - full * anchor)).astype(np.float64)
    grams = [
        densified(in_double(P)) if w is None else _gram(in_double(lines(P)), lines(in_double(w)))
        for P, w in squares
    ]
    diagonal = np.atleast_2d(lines(full))[: None if np.ndim(m) else 1]
    if y.shape[1] > 2000 and len(diagonal) == 1 and all(map(sparse.issparse, grams)):
        # A dense matrix of this size may not fit. Damping keeps the sparse one regular.
        system = sum(grams[1:], grams[0]) + sparse.diags_array(diagonal[0])
        system = system + sparse.diags_array(1e-12 * system.diagonal() + FAINT)
        move = spsolve(system.tocsc(), right.T).T.reshape(y.shape)
    else:
        systems = sum(map(densified, grams)) + diagonal[:, None] * np.eye(y.shape[1])
        move = _least_solution(systems, right, y, np.finfo(anchor.dtype).eps ** (1 / 3))
    return lines(y + move).reshape(anchor.shape)


def _gram(matrix: Any, weights: Any) -> Any:
    """matrix @ diag(w) @ matrix.T, for one w or for each row of `weights`."""
    if np.ndim(weights) < 2:
        return (matrix * weights) @ matrix.T
    matrix = densified(matrix)
    return np.stack([weights @ (matrix * row).T for row in matrix], 1)


def _least_solution(systems: Array, right: Array, anchor: Array, tolerance: float) -> Array:
    """Solves a positive semidefinite system for each row of `right`, or one system for all."""
    if not (np.isfinite(systems).all() and np.isfinite(right).all()):
        return right + np.nan
    scale = np.sqrt(abs(np.diagonal(systems, axis1=1, axis2=2)))
    scale = np.where(scale > 0, scale, 1.0)
    systems = systems / scale[:, None] / scale[:, :, None]
    sides = (right / scale).reshape(len(systems), -1, right.shape[1]).mT
    try:
        regular = np.diagonal(np.linalg.cholesky(systems), axis1=1, axis2=2).min() > 1e-5
    except np.linalg.LinAlgError:
        regular = False
    if regular:
        return np.linalg.solve(systems, sides).mT.reshape(right.shape) / scale
    values, vectors = np.linalg.eigh(systems)
    require(values >= -tolerance * values[:, -1:], "the kernel is not convex at this point.")
    inverses = np.where(values > 1e-14 * right.shape[1] * values[:, -1:], 1 / values, 0.0)
    found = vectors @ (inverses[:, :, None] * (vectors.mT @ sides))
    reach = np.abs(sides).max() + np.abs(anchor * scale).max()
    require(np.abs(systems @ found - sides).max() <= tolerance * reach, UNBOUNDED)
    return found.mT.reshape(right.shape) / scale
