"""The step, the kernel and the distance of a point, put together from those of its blocks."""

import math
from typing import Any, ClassVar

import numpy as np

from bregsym.runtime.base import Array, Layout, fast
from bregsym.runtime.steps.proximal import FAR


@fast
def square_sum(x: Array) -> float:
    total = 0.0
    for i in range(x.size):
        total += np.float64(x[i]) ** 2
    return total


@fast
def movement(x: Array, y: Array) -> tuple[float, float, float]:
    """|x|^2, |x|^2 - |y|^2 as <x - y, x + y>, and |x - y|^2."""
    square = change = moved = 0.0
    for i in range(x.size):
        new, old = np.float64(x[i]), np.float64(y[i])
        square += new * new
        change += (new - old) * (new + old)
        moved += (new - old) ** 2
    return square, change, moved


class Block:
    """A block x with its proximal map.

    It adds weight |x|^2 to the squared radius, and quadratic |x|^2 / 2 + extra(x) to the kernel.
    """

    part: slice
    shape: tuple[int, ...]

    def __init__(
        self, prox: Any, weight: float = 1.0, quadratic: float = 0.0, extra: Any = None
    ) -> None:
        self.prox, self.leaf = prox, prox.leaf
        self.weight, self.quadratic, self.extra = float(weight), float(quadratic), extra
        self.norm_multipliers: dict[Any, float] = {}

    def multiplier(self, factor: float, tau: float) -> float:
        """The weight of the quadratic term in this block's proximal problem."""
        return sum(self.norm_multipliers.values(), (self.weight * factor + self.quadratic) / tau)

    def of(self, point: Array) -> Array:
        return point[self.part].reshape(self.shape or 1)

    def aim(self, point: Array | None, m: float, gradient: Array, tau: float) -> None:
        """Loads v = grad h(point) / tau - gradient, where m is the point's own multiplier."""
        v = np.negative(self.of(gradient), dtype=np.float64)
        if point is not None:
            v += np.float64(m) * self.of(point)
            if self.extra:
                v += self.extra.gradient(self.of(point)) / tau
        self.leaf.kernel_weight = 1 / tau if self.extra else 0.0
        self.prox.load(v)
        self.v = v

    def finish(self, m: float, point: Array, out: Array) -> tuple[float, float, float, float]:
        """Writes the block. Returns R, and its `movement` from `point`."""
        x = self.prox.solution(m)
        if np.abs(x).max(initial=0.0) > FAR / 2 and np.isfinite(self.v).all():
            raise ArithmeticError("the subproblem has no minimizer: it falls to 1e150 and beyond.")
        self.of(out)[...] = x
        return self.prox.penalty(x), *movement(out[self.part], point[self.part])


class SoftBlock(Block):
    """A block whose proximal map is a `Threshold`. Its step takes two passes and no temporary."""

    def aim(self, point: Array | None, m: float, gradient: Array, tau: float) -> None:
        g = gradient[self.part]
        self.leaf.aim(g if point is None else point[self.part], m, g, -1.0)

    def finish(self, m: float, point: Array, out: Array) -> tuple[float, float, float, float]:
        return self.leaf.scaled(m, out[self.part])


class Uncoupled:
    """Blocks whose kernels are their own. A subclass adds a function phi of their joint radius."""

    couples = False

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks

    def phi(self, r: float) -> float:
        return 0.0

    def factor(self, r: float) -> float:
        """phi'(r) / r."""
        return 0.0

    def radial_distance(self, new: float, old: float, change: float, moved: float) -> float:
        """The Bregman distance of phi, from squared radii, their change and the squared move."""
        return 0.0

    def solve(self, tau: float, guess: float) -> float:
        """The factor at the step's radius."""
        return 0.0

    def square(self, point: Array) -> float:
        total = 0.0
        for b in self.blocks:
            total += b.weight * square_sum(point[b.part])
        return total

    def kernel(self, point: Array) -> float:
        total = self.phi(math.sqrt(self.square(point)))
        for b in self.blocks:
            total += b.quadratic and b.quadratic * square_sum(point[b.part]) / 2
            total += b.extra.value(b.of(point)) if b.extra else 0.0
        return total

    def kernel_gradient(self, point: Array, out: Array) -> None:
        factor = self.factor(math.sqrt(self.square(point)))
        for b in self.blocks:
            np.multiply(point[b.part], np.float64(b.weight * factor + b.quadratic), out=out[b.part])
            if b.extra:
                b.of(out)[...] += b.extra.gradient(b.of(point))

    def distance(self, point: Array, anchor: Array, old: float, moves: list[Any]) -> float:
        """D_h from the anchor's squared radius and each block's `movement`."""
        total = new = change = moved = 0.0
        for b, (square, grown, step) in zip(self.blocks, moves, strict=True):
            new += b.weight * square
            change += b.weight * grown
            moved += b.weight * step
            total += b.quadratic * step / 2
            if b.extra:
                total += b.extra.distance(b.of(point), b.of(anchor))
        return max(total + self.radial_distance(new, old, change, moved), 0.0)

    def advance(
        self, point: Array | None, gradient: Array, tau: float, out: Array
    ) -> tuple[float, float]:
        """The step from `point`, with R and D_h. With no point, `gradient` is the linear term."""
        old = 0.0 if point is None else self.square(point)
        factor = self.factor(math.sqrt(old))
        for b in self.blocks:
            m = 0.0 if point is None else (b.weight * factor + b.quadratic) / tau
            b.aim(point, m, gradient, tau)
        factor = self.solve(tau, math.sqrt(old))
        penalty, moves = 0.0, []
        for b in self.blocks:
            m = b.multiplier(factor, tau)
            value, *move = b.finish(m, gradient if point is None else point, out)
            penalty += value
            moves.append(move)
        return penalty, 0.0 if point is None else self.distance(out, point, old, moves)


class Steps:
    """A kernel that is a sum over disjoint groups of blocks, so that each takes its own step."""

    def __init__(
        self,
        shapes: dict[Block, tuple[int, ...]],
        groups: list[Uncoupled],
        ridges: tuple[float, ...] | None = None,
        offsets: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        for member, place in zip(shapes, Layout(list(shapes.values())).parts, strict=True):
            member.part, member.shape = place
        self.blocks, self.groups = list(shapes), groups
        self.ridges = ridges and tuple(map(float, ridges))
        self.kernel_offset, self.penalty_offset = map(float, offsets)

    @np.errstate(all="ignore")
    def kernel(self, point: Array) -> float:
        return self.kernel_offset + sum(group.kernel(point) for group in self.groups)

    @np.errstate(all="ignore")
    def kernel_gradient(self, point: Array, out: Array) -> None:
        for group in self.groups:
            group.kernel_gradient(point, out)

    @np.errstate(all="ignore")
    def distance(self, point: Array, anchor: Array) -> float:
        """D_h(point, anchor), without cancellation."""
        total = 0.0
        for group in self.groups:
            moves = [movement(point[b.part], anchor[b.part]) for b in group.blocks]
            total += group.distance(point, anchor, group.square(anchor), moves)
        return total

    @np.errstate(all="ignore")
    def regularizer(self, point: Array) -> float:
        slack = 1e-6 if point.dtype == np.float32 else 1e-12
        values = [b.prox.value(b.of(point), slack) for b in self.blocks]
        return self.penalty_offset + sum(values)

    def step(self, linear: Array, tau: float, out: Array) -> float:
        """Fills `out` with a global minimizer of R(W) + <linear, W> + h(W) / tau; returns R."""
        return self.descend(None, linear, tau, out)[0]

    @np.errstate(all="ignore")
    def descend(
        self, point: Array | None, gradient: Array, tau: float, out: Array
    ) -> tuple[float, float]:
        """`step` with linear = gradient - grad h(point) / tau. Returns R and D_h(out, point)."""
        penalty, distance = self.penalty_offset, 0.0
        for group in self.groups:
            value, own = group.advance(point, gradient, float(tau), out)
            penalty, distance = penalty + value, distance + own
        return penalty, distance

    def quadratic_weights(self) -> tuple[float, ...] | None:
        return self.ridges

    def euclidean(self) -> "Steps | None":
        """The steps for the same R with the kernel |x|^2 / 2."""
        shapes = {Block(b.prox, quadratic=1.0): b.shape for b in self.blocks}
        return Steps(shapes, [Uncoupled(list(shapes))], offsets=(0.0, self.penalty_offset))


class BlockMaps:
    """The minimizer of R(x) + |x - v|^2 / (2 t) is the solution for v / t at m = 1 / t."""

    SEPARABLE: ClassVar[dict[str, str]]

    def __init__(self, by_block: dict[str, Any]) -> None:
        self.by_block = by_block

    @np.errstate(all="ignore")
    def prox(self, name: str, v: Array, t: Any, out: Array) -> float:
        prox, out, t = self.by_block[name], np.atleast_1d(out), np.asarray(t, np.float64)
        prox.load(np.atleast_1d(v / t))
        prox.write(1 / t, out)
        return prox.penalty(out)
