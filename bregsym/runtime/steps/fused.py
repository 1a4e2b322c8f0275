"""What surrounds a module's `step` function, where that is one compiled pass or two."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bregsym.runtime.base import Array, Layout
from bregsym.runtime.caching import njit
from bregsym.runtime.steps.geometry import movement, square_sum
from bregsym.runtime.steps.proximal import FAR
from bregsym.runtime.steps.radial import RadialKernel

# A formula that is compiled as part of its caller, which takes half the time.
jit_inline = njit(cache=True, error_model="numpy", inline="always", no_cfunc_wrapper=True)
Tally = tuple[float, float, float, float]


@jit_inline
def tally(sums: Tally, penalty: float, new: float, old: float) -> Tally:
    """Adds an entry to R(new), |new|^2, |new|^2 - |old|^2 and |new - old|^2."""
    x, y = np.float64(new), np.float64(old)
    return sums[0] + penalty, sums[1] + x * x, sums[2] + (x - y) * (x + y), sums[3] + (x - y) ** 2


class FusedGeometry:
    """A point falls into flat parts of these `lengths`: blocks, or runs of blocks.

    `formulas` begin with `step`, which takes the parts of the point, of the gradient and of the
    result, and `regularizer`, which takes the parts and the rounding that a bound allows. The last
    arguments of each are `weights`. `offsets` are the constants in the kernel and in R.
    """

    def __init__(
        self,
        lengths: list[int],
        formulas: tuple[Callable[..., Any], ...],
        weights: tuple[float, ...],
        ridges: tuple[float, ...] | None = None,
        offsets: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        self.parts = [part for part, _ in Layout([(length,) for length in lengths]).parts]
        self.compiled, self.penalty, *self.others = formulas
        self.weights, self.ridges = tuple(map(float, weights)), ridges and tuple(map(float, ridges))
        self.kernel_offset, self.penalty_offset = map(float, offsets)

    def run(self, point: Array | None, gradient: Array, out: Array, *scalars: float) -> Any:
        """Without a point, the gradient stands in for it, and `step` multiplies it by 0."""
        arrays = (gradient if point is None else point, gradient, out)
        parts = [x[part] for x in arrays for part in self.parts] if self.parts[1:] else arrays
        return self.compiled(*parts, *scalars, *self.weights)

    @np.errstate(all="ignore")
    def regularizer(self, point: Array) -> float:
        slack, point = 1e-6 if point.dtype == np.float32 else 1e-12, np.asarray(point, np.float64)
        parts = [point[part] for part in self.parts]
        return self.penalty_offset + float(self.penalty(*parts, slack, *self.weights))

    def step(self, linear: Array, tau: float, out: Array) -> float:
        return self.descend(None, linear, tau, out)[0]

    def descend(
        self, point: Array | None, gradient: Array, tau: float, out: Array
    ) -> tuple[float, float]:
        raise NotImplementedError

    def quadratic_weights(self) -> tuple[float, ...] | None:
        return self.ridges


def squared_norm(x: Array) -> float:
    return float(x.dot(x)) if x.dtype == np.float64 else square_sum(x)


class InterpretedKernel(RadialKernel):
    """Python takes less time over a few scalars than the compiler takes over their formulas."""

    def __init__(self, formulas: list[Any], weights: tuple[float, ...]) -> None:
        RadialKernel.__init__(self, tuple(getattr(f, "py_func", f) for f in formulas), weights)

    def formula(self, number: int, *arguments: float) -> Any:
        try:
            return self.formulas[number](*arguments, *self.weights)
        except ArithmeticError:  # NumPy's floats are slower, but give inf or NaN.
            return self.formulas[number](*map(np.float64, arguments + self.weights))


class RadialGeometry(FusedGeometry):
    """The kernel phi(|W|), whose formulas, as in `RadialKernel`, end `formulas`.

    `step` takes m = phi'(r) / (r tau) at the point, tau, and a scale that keeps the squares in |P|
    within range. It returns |P|, the new radius and the `tally`.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        FusedGeometry.__init__(self, *arguments, **options)
        self.phi = InterpretedKernel(self.others, self.weights)

    @np.errstate(all="ignore")
    def kernel(self, point: Array) -> float:
        return self.kernel_offset + self.phi.phi(math.sqrt(squared_norm(point)))

    @np.errstate(all="ignore")
    def kernel_gradient(self, point: Array, out: Array) -> None:
        np.multiply(point, np.float64(self.phi.factor(math.sqrt(squared_norm(point)))), out=out)

    @np.errstate(all="ignore")
    def distance(self, point: Array, anchor: Array) -> float:
        new, change, moved = movement(point, anchor)
        return max(self.phi.radial_distance(new, squared_norm(anchor), change, moved), 0.0)

    @np.errstate(all="ignore")
    def descend(
        self, point: Array | None, gradient: Array, tau: float, out: Array
    ) -> tuple[float, float]:
        old, tau = 0.0 if point is None else squared_norm(point), float(tau)
        m = 0.0 if point is None else self.phi.factor(math.sqrt(old)) / tau
        size, r, sums = self.run(point, gradient, out, m, tau, 1.0)
        if not 1e-100 < size < FAR:
            scale = 2.0**-600 if size > 1 else 2.0**300
            size, r, sums = self.run(point, gradient, out, m, tau, scale)
        if r == math.inf and size < math.inf:
            raise ArithmeticError("the subproblem is unbounded below: the kernel is 0 here.")
        penalty, new, change, moved = sums
        distance = 0.0 if point is None else self.phi.radial_distance(new, old, change, moved)
        return self.penalty_offset + penalty, max(distance, 0.0)


class EntrywiseGeometry(FusedGeometry):
    """The kernel quadratic |W|^2 / 2, plus `extra`, which is a `Separable` or a `Domain`.

    `step` takes 1 / tau, or 0 without a point, and tau. It returns the `tally`.
    """

    def __init__(
        self,
        lengths: Any,
        formulas: Any,
        weights: Any,
        quadratic: float,
        extra: Any,
        **options: Any,
    ) -> None:
        FusedGeometry.__init__(self, lengths, formulas, weights, **options)
        self.quadratic, self.extra = float(quadratic), extra

    @np.errstate(all="ignore")
    def kernel(self, point: Array) -> float:
        total = self.kernel_offset + (self.quadratic and self.quadratic * squared_norm(point) / 2)
        return total + (self.extra.value(point) if self.extra else 0.0)

    @np.errstate(all="ignore")
    def kernel_gradient(self, point: Array, out: Array) -> None:
        if not self.quadratic:
            out[:] = self.extra.gradient(point)
            return
        np.multiply(point, np.float64(self.quadratic), out=out)
        if self.extra and self.extra.curved:
            out += self.extra.gradient(point)

    def distance(self, point: Array, anchor: Array, moved: float | None = None) -> float:
        if moved is None:
            moved = self.quadratic and movement(point, anchor)[2]
        extra = self.extra.distance(point, anchor) if self.extra else 0.0
        return max(extra + (self.quadratic and self.quadratic * moved / 2), 0.0)

    @np.errstate(all="ignore")
    def descend(
        self, point: Array | None, gradient: Array, tau: float, out: Array
    ) -> tuple[float, float]:
        m = 0.0 if point is None else 1 / float(tau)
        penalty, square, _, moved = self.run(point, gradient, out, m, float(tau))
        far = not square < FAR**2 / 4 and self.extra and self.extra.curved
        if far and np.abs(out, dtype=float).max() > FAR / 2 and np.isfinite(gradient).all():
            raise ArithmeticError("the subproblem has no minimizer: it falls to 1e150 and beyond.")
        distance = 0.0 if point is None else self.distance(out, point, moved)
        return self.penalty_offset + penalty, distance
