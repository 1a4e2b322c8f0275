"""The stationarity residual: a property of the point alone, and the same in any units.

With a smooth regularizer it is |F'(x)| / (|f''(x) x| + |f'(x)|), the gradient relative to the terms
that cancel in it. Near the saddle at 0 of a product nothing cancels, so it is not small there.
A huge block has a tiny gradient, so the same ratio is also taken with each block weighted by its
norm, and the larger counts. With any other regularizer |F'(x)| is read off a short Bregman step,
whose length is set by the point and not by the method.
"""

import math

from bregsym.solvers import vectors
from bregsym.solvers.contract import Array
from bregsym.solvers.run import Iterate, Run, Scale

_UNBALANCED = 10  # Below this ratio the weighting changes too little to be worth a second step.


class Stationarity:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.probe = run.iterate()
        self.nudge = run.eps**0.25  # Short enough to be local, and far above rounding.

    def scale(self, at: Iterate) -> Scale:
        """The sizes at `at`. This costs a gradient."""
        run, probe, gradient = self.run, self.probe, self.run.gradient(at)
        if shift := self._move_along_ray(at.point):
            run.evaluate(probe)
        terms, norms = [], []
        for part in run.layout.parts.values():
            change, size = vectors.squares_of_sum(probe.gradient[part], -1.0, gradient[part])
            bend = math.sqrt(change) / abs(shift) if shift and math.isfinite(change) else 0.0
            terms.append(bend + math.sqrt(size))
            norms.append(vectors.norm(at.point[part]))
        work = sum(term * norm for term, norm in zip(terms, norms, strict=True))
        return Scale(math.hypot(*norms), math.hypot(*terms), work, expires=4 * run.iteration + 40)

    def constant(self, at: Iterate, scale: Scale) -> float:
        """An estimate of L: how much more f curves than h along the ray through the point."""
        return _ratio(scale.terms * scale.norm, self._kernel_curvature(at.point))

    def residual(self, at: Iterate, scale: Scale) -> tuple[float, float]:
        """The residual relative to `scale`, and the norm of the point."""
        run, gradient = self.run, self.run.gradient(at)
        if run.weights is None:
            return self._by_step(at, scale), vectors.norm(at.point)
        total = squares = work = 0.0
        for part, weight in zip(run.layout.parts.values(), run.weights, strict=True):
            sums = vectors.squares_of_sum(gradient[part], float(weight), at.point[part])
            total, squares = total + sums[0], squares + sums[1]
            work += math.sqrt(sums[0]) * math.sqrt(sums[1])
        joint = _relative(math.sqrt(total), scale.terms)
        return max(joint, _relative(work, scale.work)), math.sqrt(squares)

    def _by_step(self, at: Iterate, scale: Scale) -> float:
        """sqrt(2 D_h(step, x) / h''(x)[x, x]), per unit of the step's relative length."""
        if not math.isfinite(size := vectors.norm(at.gradient)):
            return math.nan
        curvature = self._kernel_curvature(at.point)
        tau = self.nudge / _ratio(max(scale.terms, size) * scale.norm, curvature)
        try:
            _, distance = self.run.geometry.descend(at.point, at.gradient, tau, self.probe.point)
        except ArithmeticError:
            return 1.0
        joint = _relative(math.sqrt(2 * abs(distance)), self.nudge * math.sqrt(curvature))
        if not 0 < _UNBALANCED * scale.work < scale.terms * scale.norm:
            return joint
        return max(joint, self._by_long_step(at, self.nudge / _ratio(scale.work, curvature)))

    def _by_long_step(self, at: Iterate, tau: float) -> float:
        """Each block's move weighted by its norm, in a step long enough to move the largest."""
        try:
            self.run.geometry.descend(at.point, at.gradient, tau, self.probe.point)
        except ArithmeticError:
            return 1.0
        moves = squares = 0.0
        for part in self.run.layout.parts.values():
            move, size = vectors.squares_of_sum(self.probe.point[part], -1.0, at.point[part])
            moves, squares = moves + math.sqrt(move) * math.sqrt(size), squares + size
        return _relative(moves, self.nudge * squares)

    def _kernel_curvature(self, point: Array) -> float:
        """h''(x)[x, x]."""
        if not (shift := self._move_along_ray(point)):
            return 0.0
        return 2 * abs(self.run.geometry.distance(self.probe.point, point)) / shift**2

    def _move_along_ray(self, point: Array) -> float:
        """Puts the probe at (1 + shift) x inside the domain, and returns the shift, or else 0."""
        run = self.run
        for shift in (-self.nudge, self.nudge, -(self.nudge**3), self.nudge**3):
            vectors.combine(1 + shift, point, 0.0, point, self.probe.point)
            if not run.problem.domain or run.geometry.distance(self.probe.point, point) < math.inf:
                return shift
        return 0.0


def _ratio(top: float, bottom: float) -> float:
    """top / bottom, or 1 where the point gives no scale."""
    return top / bottom if bottom and 0 < top / bottom < math.inf else 1.0


def _relative(size: float, scale: float) -> float:
    if not math.isfinite(size):
        return math.nan
    return size / scale if 0 < scale < math.inf else float(size > 0)
