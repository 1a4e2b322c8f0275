"""What L-BFGS needs to know of F = f + R: a derivative that is 0 at stationary points, and a path.

`Smooth` serves a quadratic R, `Mapped` any other, and `Mirrored` a kernel with a domain. `Rooted`
serves one block that need only be positive.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from bregsym.language.problem import Problem
from bregsym.model.thresholds import WEIGHTS, read_thresholds
from bregsym.solvers import vectors
from bregsym.solvers.backtracking import MARGIN
from bregsym.solvers.contract import Array
from bregsym.solvers.curvature import gradient_change
from bregsym.solvers.quasi_newton.preconditioner import find_preconditioner
from bregsym.solvers.run import Iterate, Run
from bregsym.solvers.thresholds import thresholds_on

_SPECTRAL = ("svals", "rank", "opnorm")
_TOTALS = ("sum", "mean", "rowsums", "colsums", "norm", "rownorms", "colnorms")


@dataclass(slots=True)
class Derivative:
    """F' or the gradient mapping, its norm, and the decrease that the plain step guarantees."""

    vector: Array
    size: float = 0.0
    decrease: float = 0.0


class Smooth:
    """The derivative is F' itself, and the path is straight."""

    state: tuple[str, ...] = ("preconditioner",)

    def __init__(self, run: Run, dtype: DTypeLike) -> None:
        self.run = run
        self.preconditioner = find_preconditioner(run, dtype, not _acts_on_entries(run.problem))

    def measure(self, at: Iterate, constant: float, derivative: Derivative) -> None:
        """Fills `derivative`, given the local constant."""
        total = at.penalty = 0.0
        for part, weight in zip(
            self.run.layout.parts.values(), self.run.weights or (), strict=True
        ):
            arrays = at.gradient[part], float(weight), at.point[part], derivative.vector[part]
            squares, block_squares = vectors.combine(1.0, *arrays)
            total += squares
            at.penalty += weight / 2 * block_squares
        derivative.size = math.sqrt(total)

    def coordinates(self, point: Array) -> Array:
        """Those of a point in which the derivative is taken."""
        return point

    def settle(self, point: Array, derivative: Derivative) -> None:
        """Makes the point that was measured last the one from which the path starts."""

    def metric(self, vector: Array) -> None:
        """Multiplies by a guess at the inverse Hessian, up to a factor, in place."""
        if self.preconditioner:
            self.preconditioner.apply(vector)

    def move(
        self, derivative: Derivative, direction: Array, length: float, constant: float
    ) -> None:
        """Fills the point of `run.next`, `length` times `direction` along the path."""
        vectors.combine(1.0, self.run.here.point, length, direction, self.run.next.point)


class Mapped(Smooth):
    """The derivative is the gradient mapping v = (h'(x) - h'(T(x))) / tau of the plain step T.

    Then v - f'(x) is a subgradient of R at T(x). A trial point is the step from x + d that keeps
    this subgradient: it is x + d where R is flat, and it stops at kinks and constraints.
    """

    state: tuple[str, ...] = ("preconditioner", "free")

    def __init__(self, run: Run, dtype: DTypeLike) -> None:
        super().__init__(run, dtype)
        self.geometry = run.geometry
        self.plain, self.work, self.linear = run.vector(), run.vector(), run.vector()
        self.free = np.ones(run.layout.size, dtype)
        nodes = run.problem.regularizer.walk() if run.problem.regularizer else ()
        kinked = {node.args[0].name for node in nodes if node.op == "abs"}
        self.kinked = [part for name, part in run.layout.parts.items() if name in kinked]

    def measure(self, at: Iterate, constant: float, derivative: Derivative) -> None:
        geometry, tau, v = self.geometry, MARGIN / constant, derivative.vector
        penalty, distance = geometry.descend(at.point, at.gradient, tau, self.plain)
        geometry.kernel_gradient(at.point, self.work)
        geometry.kernel_gradient(self.plain, self.linear)
        vectors.combine(1 / tau, self.work, -1 / tau, self.linear, v)
        model = vectors.dot_difference(at.gradient, self.plain, at.point) + distance / tau
        derivative.size, derivative.decrease = vectors.norm(v), at.penalty - penalty - model

    def settle(self, point: Array, derivative: Derivative) -> None:
        """Entries that the plain step leaves where they are, at a kink or a bound, are held."""
        np.not_equal(point, self.plain, out=self.free)

    def metric(self, vector: Array) -> None:
        vector *= self.free
        if self.preconditioner:
            self.preconditioner.apply(vector)
            vector *= self.free

    def move(
        self, derivative: Derivative, direction: Array, length: float, constant: float
    ) -> None:
        run = self.run
        direction *= self.free
        vectors.combine(1.0, run.here.point, length, direction, self.work)
        np.subtract(run.here.gradient, derivative.vector, out=self.linear)
        for part in self.kinked:
            arrays = run.here.point, run.here.gradient, self.work, self.linear
            _stop_at_zero(*(array[part] for array in arrays))
        step = self.geometry.descend(self.work, self.linear, MARGIN / constant, run.next.point)
        run.next.penalty = step[0]


class Mirrored(Mapped):
    """The metric is the kernel's, (x - T(x)) / v entry by entry, and the path is straight in h'."""

    state = ("free", "inverse")

    def __init__(self, run: Run, dtype: DTypeLike) -> None:
        super().__init__(run, dtype)
        self.preconditioner = None
        self.inverse = run.vector()

    def settle(self, point: Array, derivative: Derivative) -> None:
        ratio = np.abs((point - self.plain) / derivative.vector)
        ratio[~np.isfinite(ratio)] = 0
        self.inverse[:] = np.where(ratio > 0, 1 / ratio, 0)
        self.free[:] = ratio / (ratio.max() or 1)

    def move(
        self, derivative: Derivative, direction: Array, length: float, constant: float
    ) -> None:
        run = self.run
        self.linear[:] = run.here.gradient - derivative.vector - length * direction * self.inverse
        step = run.geometry.descend(run.here.point, self.linear, MARGIN / constant, run.next.point)
        run.next.penalty = step[0]


class Rooted(Smooth):
    """With x = u**2, F is smooth and unconstrained in u, and an entry at 0 is a minimum like any.

    The metric is 1 / (4 f''(x) x), with which a step along the derivative is Richardson and Lucy's
    to first order. It is measured again ever more rarely.
    """

    state = ("scaling", "unit", "scale_at")

    def __init__(self, run: Run, dtype: DTypeLike) -> None:
        self.run, self.preconditioner = run, None
        [(self.linear, lasso, self.square)] = thresholds_on(run.problem, run.data).values()
        self.linear += lasso
        self.scaling, self.unit, self.scale_at = run.vector(), 1.0, 0

    def coordinates(self, point: Array) -> Array:
        return np.sqrt(point)

    def measure(self, at: Iterate, constant: float, derivative: Derivative) -> None:
        slope = at.gradient + (self.linear + 2 * self.square * at.point)
        np.multiply(2 * np.sqrt(at.point), slope, out=derivative.vector)
        derivative.size = vectors.norm(derivative.vector)

    def rescale(self, at: Iterate) -> None:
        """Where f''(x) x cancels, a probe with random signs stands in."""
        run, nudge = self.run, self.run.eps ** (1 / 3)
        signs = np.random.default_rng(0).choice((-nudge, nudge), at.point.size)
        ray, mixed = (abs(gradient_change(run, at, at.point * s)) / nudge for s in (nudge, signs))
        terms = np.fmax(ray, mixed) + 2 * self.square * at.point
        terms += abs(at.gradient + self.linear + 2 * self.square * at.point)
        usable = (terms > 0) & (terms < math.inf)
        self.unit = float(np.median(terms[usable])) if usable.any() else 1.0
        self.scaling[:] = np.where(usable, self.unit / terms, 1.0)
        self.scale_at = 4 * run.iteration + 8

    def metric(self, vector: Array) -> None:
        vector *= self.scaling

    def move(
        self, derivative: Derivative, direction: Array, length: float, constant: float
    ) -> None:
        run = self.run
        roots = np.sqrt(run.here.point) + length * direction
        np.maximum(roots * roots, np.finfo(run.dtype).tiny, out=run.next.point)
        run.next.penalty = run.geometry.regularizer(run.next.point)


def is_positive(problem: Problem) -> bool:
    """Whether there is one block, whose R is linear or quadratic and whose domain is x > 0."""
    terms, *others = read_thresholds(problem).values()
    lower = {bound.rational for bound in terms.formulas.get("lower", ())}
    return (
        bool(problem.domain and not others) and lower == {0} and terms.has_only("lower", *WEIGHTS)
    )


def _acts_on_entries(problem: Problem) -> bool:
    """Whether kinks and bounds hold single entries, which a direction can leave out.

    If they hold a rank or a sum, a rotated direction would leave it, and be undone by the step.
    """
    penalty = {node.op for node in problem.regularizer.walk()} if problem.regularizer else set()
    limits = {node.op for condition in problem.constraints for node in condition.walk()}
    return penalty.isdisjoint(_SPECTRAL) and limits.isdisjoint(_SPECTRAL + _TOTALS)


@vectors.compiled
def _stop_at_zero(x: Array, gradient: Array, trial: Array, linear: Array) -> None:
    """Puts an entry that changes sign at 0, unless f pulls much harder than the kink holds.

    The step catches only entries within about tau of a kink, so a long move would jump across it.
    `linear` is minus the subgradient.
    """
    for i in range(x.size):
        stops = (x[i] * trial[i] < 0) & (abs(gradient[i]) < 2 * abs(linear[i]))
        trial[i] = 0 if stops else trial[i]
        linear[i] = 0 if stops else linear[i]
