"""Inertial PALM, by Pock and Sabach."""

from bregsym.model.thresholds import read_thresholds
from bregsym.solvers.backtracking import MARGIN
from bregsym.solvers.contract import Array, Quadratic
from bregsym.solvers.methods.alternating import Alternating
from bregsym.solvers.methods.method import between
from bregsym.solvers.run import Run


class Ipalm(Alternating):
    """PALM's step from y = x + g (x - x_before).

    By default g = k / (k + 3) in iteration k, with PALM's step. A constant `inertia` g has the
    metric L (1 + 2 g) / (1 - 2 g), or L (1 + 2 g) / (2 - 2 g) where the regularizer is known to be
    convex. Neither rule guarantees descent, since L changes from one step to the next.
    """

    name = "ipalm"
    summary = "palm from an extrapolated point"
    descends = False
    state = ("before",)

    def __init__(self, run: Run, inertia: float | None = None) -> None:
        super().__init__(run)
        self.inertia = None if inertia is None else between("inertia", inertia, 0, 0.5)
        self.before = run.layout.blocks(run.here.point.copy())
        self.convex = {
            name for name, terms in read_thresholds(run.problem).items() if terms.complete
        }

    def update(self, name: str, quadratic: Quadratic, x: Array) -> None:
        metric, inertia = quadratic.lipschitz() / MARGIN, self.inertia
        if inertia is None:
            inertia = self.run.iteration / (self.run.iteration + 3)
        else:
            metric *= (1 + 2 * inertia) / (1 + (name in self.convex) - 2 * inertia)
        ahead = x + inertia * (x - self.before[name])
        self.before[name][...] = x
        self.prox_step(name, ahead, quadratic.gradient(ahead), metric, x)
