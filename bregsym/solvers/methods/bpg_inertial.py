"""Bregman proximal gradient steps with momentum and restarts."""

import math

from bregsym.solvers import vectors
from bregsym.solvers.backtracking import backtrack, first_constant
from bregsym.solvers.methods.method import Method
from bregsym.solvers.run import Run


class BpgInertial(Method):
    """The backtracking step from y = x + (k - 1) / (k + 2) (x - x_before), k steps after a restart.

    If the objective would rise, the step is taken from x instead, and k starts again.
    """

    name = "bpg-inertial"
    summary = "momentum with a local constant, restarted whenever the objective would rise"
    vectors = 2
    state = ("constant", "streak")

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.constant = first_constant(run)
        self.streak = 0
        self.ahead = run.iterate()

    def step(self) -> None:
        run = self.run
        if self.streak and self._extrapolate():
            used, suggested = backtrack(run, self.ahead, self.constant, gradient=False)
            # Momentum wants a steady step, so the constant falls slowly.
            self.constant = max(suggested, 0.9 * used)
            if self._descends():
                self.streak += 1
                return
        _, self.constant = backtrack(run, run.here, self.constant, gradient=False)
        self.streak = 1

    def _extrapolate(self) -> bool:
        """Finds y, with less inertia where the domain needs it. False if there is none."""
        run, ahead, inertia = self.run, self.ahead, self.streak / (self.streak + 3)
        while inertia > 0.01:
            vectors.extrapolate(run.here.point, run.next.point, inertia, ahead.point)
            if not run.problem.domain or (
                run.geometry.distance(ahead.point, run.here.point) < math.inf
            ):
                run.evaluate(ahead)
                return math.isfinite(ahead.value)
            inertia /= 2
        return False

    def _descends(self) -> bool:
        run, here, new = self.run, self.run.here.point, self.run.next.point
        change = run.next.objective - run.here.objective
        if not -run.noise <= change <= run.tolerated_rise:
            return change < 0
        # The values cannot tell. The step from y points downhill: ask if the whole move agrees.
        ahead = self.ahead.point
        return float((new - ahead) @ (new - here)) >= 0
