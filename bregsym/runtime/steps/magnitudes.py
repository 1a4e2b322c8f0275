"""Proximal maps that act on the sizes of entries, rows, columns or singular values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bregsym.runtime.base import Array
from bregsym.runtime.steps.proximal import ProximalMap, length_of, require, within


class Wrapper(ProximalMap):
    """`inner` maps magnitudes. Among points with given ones, <v, x> is greatest along v."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    @property
    def leaf(self) -> Any:
        return self.inner.leaf

    def shrunk(self, m: Any) -> Array:
        self.last = self.inner.solution(m)
        return self.last

    def penalty(self, x: Array) -> float:
        return self.inner.penalty(self.last)


class Magnitudes(Wrapper):
    """An even penalty on the entries. Each keeps the sign of v."""

    def load(self, v: Array) -> None:
        self.v = v
        self.inner.load(np.abs(v))

    def write(self, m: Any, out: Array) -> None:
        np.copysign(self.shrunk(m), self.v, out=out)
        out += 0.0  # No negative zeros.

    def value(self, x: Array, slack: float) -> float:
        return self.inner.value(np.abs(x), slack)


class CappedMagnitudes(Magnitudes):
    """An even penalty within lower <= 0 <= upper: the sign of v says which bound caps an entry."""

    def __init__(self, inner: Any, lower: float = -np.inf, upper: float = np.inf) -> None:
        self.inner, self.lower, self.upper = inner, lower, upper

    def load(self, v: Array) -> None:
        super().load(v)
        caps = np.where(v < 0, -self.lower, self.upper).reshape(-1)
        self.inner.box = np.stack([np.zeros(v.size), caps], 1)

    def write(self, m: Any, out: Array) -> None:
        out[...] = np.where(self.v < 0, -1.0, 1.0) * self.shrunk(m) + 0.0

    def value(self, x: Array, slack: float) -> float:
        return super().value(x, slack) if within(x, self.lower, self.upper, slack) else math.inf


class Norms(Wrapper):
    """A penalty on the norms along `axis`, or on the block's norm. Each keeps its direction."""

    def __init__(self, inner: Any, axis: int | None = None) -> None:
        self.inner, self.axis = inner, axis

    def load(self, v: Array) -> None:
        self.v, self.norms = v, np.atleast_1d(length_of(v, self.axis))
        self.inner.load(self.norms)

    def write(self, m: Any, out: Array) -> None:
        m = self.groups(np.broadcast_to(m, self.v.shape))[:, 0] if np.ndim(m) == 2 else m
        new, empty = self.shrunk(m), self.norms == 0
        v, groups = self.groups(self.v), self.groups(out)
        np.multiply(v, np.where(empty, 0.0, new / self.norms)[:, None], out=groups)
        groups[empty, 0] = new[empty]  # Any direction will do.

    def groups(self, x: Array) -> Array:
        return x.T if self.axis == 0 else x.reshape(len(self.norms), -1)

    def value(self, x: Array, slack: float) -> float:
        return self.inner.value(np.atleast_1d(length_of(x, self.axis)), slack)


class Spectrum(Wrapper):
    """A penalty on the singular values. By von Neumann's inequality, the vectors are those of v."""

    def load(self, v: Array) -> None:
        self.v = v
        finite = np.isfinite(v).all()
        self.left, values, self.right = np.linalg.svd(v if finite else np.ones(v.shape), False)
        self.inner.load(values if finite else values * np.nan)

    def write(self, m: Any, out: Array) -> None:
        out[...] = (self.left * self.shrunk(m)) @ self.right

    def value(self, x: Array, slack: float) -> float:
        if not np.isfinite(x).all():
            return math.nan
        values = np.linalg.svd(x.astype(np.float64), compute_uv=False)
        return self.inner.value(np.where(values > slack * values[0], values, 0.0), slack)


class Largest(Wrapper):
    """At most `count` nonzeros along `axis`, or in all: those where key(v) is greatest.

    Swapping two entries changes no penalty, and <v, x> is greatest with both in the same order.
    """

    def __init__(
        self, inner: Any, count: float, axis: int | None = None, key: Callable[..., Any] = np.abs
    ) -> None:
        require(count >= 0, "a negative count of nonzeros leaves no feasible point.")
        self.inner, self.count, self.axis, self.key = inner, int(min(count, 2**62)), axis, key

    def load(self, v: Array) -> None:
        self.v = v
        lined = v.reshape(-1) if self.axis is None else v
        axis = self.axis or 0
        dropped = max(lined.shape[axis] - self.count, 0)
        order = np.argpartition(self.key(lined), max(dropped - 1, 0), axis)
        self.kept = order.take(np.arange(dropped, lined.shape[axis]), axis)
        self.inner.load(np.ascontiguousarray(np.take_along_axis(lined, self.kept, axis)))

    def write(self, m: Any, out: Array) -> None:
        out[...] = np.where(np.isnan(self.v), np.nan, 0.0)
        lined = out.reshape(-1) if self.axis is None else out
        if np.ndim(m):
            spread = np.broadcast_to(m, self.v.shape).reshape(lined.shape)
            m = np.take_along_axis(spread, self.kept, self.axis or 0)
        np.put_along_axis(lined, self.kept, self.shrunk(m), self.axis or 0)

    def value(self, x: Array, slack: float) -> float:
        crowded = np.any(np.count_nonzero(x, self.axis) > self.count)
        return math.inf if crowded else self.inner.value(x, slack)

    def penalty(self, x: Array) -> float:
        return self.inner.penalty(x)


class Layered(Wrapper):
    """A penalty that scales with x, then `inner` on what it leaves, as in the sparse group lasso.

    With P its minimizer at m = 1, first(x) - <v, x> is at least -<P, x>, and equal to it
    wherever `inner` only rescales parts of P.
    """

    def __init__(self, first: Any, inner: Any) -> None:
        self.first, self.inner = first, inner

    def load(self, v: Array) -> None:
        self.first.load(v)
        self.v = self.first.solution(1.0)
        self.inner.load(self.v)

    def write(self, m: Any, out: Array) -> None:
        self.inner.write(m, out)
        require(
            (self.v != 0) | ~(np.abs(out) > 0),
            "one penalty sets a group to 0 and another drives it from 0, so no step is exact.",
        )

    def value(self, x: Array, slack: float) -> float:
        return self.first.value(x, slack) + self.inner.value(x, slack)

    def penalty(self, x: Array) -> float:
        return self.first.value(x, 1e-6) + self.inner.penalty(x)


class Pushed(Layered):
    """A threshold on entries, then `Norms` that may keep a group from 0, as a sphere does.

    Where P is 0 every entry loses by moving, so the best direction is the one that loses least.
    """

    def __init__(self, first: Any, inner: Norms, below: Any = 0.0, above: Any = 0.0) -> None:
        self.first, self.inner, self.below, self.above = first, inner, below, above

    def load(self, v: Array) -> None:
        super().load(v)
        norms, empty = self.inner, np.flatnonzero(self.inner.norms == 0)
        if not len(empty):
            return
        up, down = (norms.groups(gain)[empty] for gain in (v - self.above, self.below - v))
        best = np.arange(len(empty)), np.maximum(up, down).argmax(1)
        directions, lengths = self.v.copy(), norms.norms.copy()
        norms.groups(directions)[empty, best[1]] = np.where(up[best] >= down[best], 1.0, -1.0)
        if self.first.value(directions, 0.0) < math.inf:
            self.v, lengths[empty] = directions, np.maximum(up[best], down[best])
            norms.load(directions)
            norms.inner.load(lengths)
