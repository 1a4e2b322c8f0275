"""CoCaIn BPG, by Mukkamala, Ochs, Pock and Sabach: convex-concave inertial backtracking."""

import math

from bregsym.errors import RunError
from bregsym.solvers import vectors
from bregsym.solvers.backtracking import CLEAR, backtrack, first_constant, linearization_error
from bregsym.solvers.methods.method import Method, between
from bregsym.solvers.run import Iterate, Run

_SHRINK = 0.9
_LEAST_INERTIA = 1e-3


class Cocain(Method):
    """The step tau = 1 / upper from y = x + inertia (x - x_before), where

    - (delta - eps) D_h(x_before, x) >= (1 + lower tau_before) D_h(x, y),
    - D_f(x, y) >= -lower D_h(x, y),
    - D_f(x+, y) <= upper D_h(x+, y), and `upper` never falls.

    Then tau_before (F(x) - inf F) + delta D_h(x_before, x) decreases, though F itself may rise.
    For a nonconvex R the paper needs a first `upper` that covers the concavity of R. Here a step
    that breaks the decrease is taken again, from x and then with a larger `upper`.
    """

    name = "cocain"
    summary = "inertia chosen by convex-concave backtracking, with a Lyapunov function"
    descends = False
    vectors = 2
    state = ("upper", "lower", "moved")

    def __init__(self, run: Run, delta: float = 0.9, eps: float = 1e-5) -> None:
        super().__init__(run)
        self.delta = between("delta", delta, 0, 1)
        self.eps = between("eps", eps, 0, self.delta)
        self.upper = first_constant(run) / 4  # It never falls, so it starts low.
        self.lower = 0.0
        self.moved = 0.0  # D_h(x_before, x).
        self.ahead = run.iterate()

    def step(self) -> None:
        budget = (self.delta - self.eps) * self.moved
        if self._extrapolate(budget) and self._step_from(self.ahead, budget):
            return
        while not self._step_from(self.run.here, budget):
            self.upper *= 2
            if self.upper == math.inf:
                raise RunError("No step is short enough to lower the Lyapunov function.")

    def _step_from(self, start: Iterate, budget: float) -> bool:
        """Fills `run.next`, and tells whether the Lyapunov function falls."""
        run = self.run
        self.upper, _ = backtrack(run, start, self.upper, gradient=False, margin=1.0)
        self.moved = run.geometry.distance(run.here.point, run.next.point)
        rise = run.next.objective - run.here.objective
        excess = rise + self.upper * (self.delta * self.moved - budget)
        # A step that changes F by rounding alone cannot be judged, however short it is.
        return min(excess, abs(rise)) <= CLEAR * run.noise

    def _extrapolate(self, budget: float) -> bool:
        """Finds y and `lower` for the first two conditions. False if only y = x will do."""
        run, here, ahead = self.run, self.run.here, self.ahead
        self.lower /= 2
        inertia = 1.0
        while budget > 0 and inertia > _LEAST_INERTIA:
            weight = 1 + self.lower / self.upper
            # For a quadratic kernel this is the most that the first condition allows.
            inertia = min(inertia, 0.999 * math.sqrt((self.delta - self.eps) / weight))
            vectors.extrapolate(here.point, run.next.point, inertia, ahead.point)
            distance = run.geometry.distance(here.point, ahead.point)
            if not 0 < weight * distance <= budget:
                near = budget < weight * distance < budget / _SHRINK**2
                inertia *= 0.999 * math.sqrt(budget / (weight * distance)) if near else _SHRINK
                continue
            run.evaluate(ahead)
            error = linearization_error(run, here, ahead, self.upper * distance)
            if not math.isfinite(error):
                return False
            if error >= -self.lower * distance:
                return True
            self.lower = max(2 * self.lower, -1.1 * error / distance)
        return False
