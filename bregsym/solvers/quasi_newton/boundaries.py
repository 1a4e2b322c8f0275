"""Paths for L-BFGS on a simplex, or on the cone of positive definite matrices."""

from numpy.typing import DTypeLike

from bregsym.language.fold import requirement
from bregsym.language.tree import ENTRYWISE, Node
from bregsym.solvers.contract import Array
from bregsym.solvers.curvature import local_constant
from bregsym.solvers.quasi_newton.directions import Derivative, Mapped
from bregsym.solvers.run import Iterate, Run


def boundary_path(run: Run) -> type[Mapped] | None:
    """`Projected` if f has a gradient up to the boundary, and else `Congruent` for matrices."""
    if not (run.projection and run.problem.smooth):
        return None
    needs = filter(None, map(requirement, run.problem.smooth.walk()))
    if not any(_has_bare_block(run, need.operand) for need in needs):
        return Projected
    return Congruent if run.layout.symmetric else None


def _has_bare_block(run: Run, node: Node) -> bool:
    inner = node.args if node.op in (*ENTRYWISE, "posdef") else ()
    return node.name in run.problem.variables or any(_has_bare_block(run, arg) for arg in inner)


class Projected(Mapped):
    """The path of Euclidean steps, which reach a face of the domain at once and can leave it.

    They have a constant of their own, and guarantee no decrease.
    """

    state = ("free", "constant")

    def __init__(self, run: Run, dtype: DTypeLike) -> None:
        super().__init__(run, dtype)
        self.geometry = run.projection or run.geometry
        self.preconditioner, self.constant = None, 1.0

    def restart(self, at: Iterate, derivative: Derivative) -> float:
        """Starts the path at `at`, and returns the length of a first step along the derivative."""
        self.constant = local_constant(self.run, at, self.geometry)
        self.measure(at, self.constant, derivative)
        self.settle(at.point, derivative)
        return 1 / self.constant

    def measure(self, at: Iterate, constant: float, derivative: Derivative) -> None:
        super().measure(at, self.constant, derivative)
        derivative.decrease = 0.0

    def move(
        self, derivative: Derivative, direction: Array, length: float, constant: float
    ) -> None:
        super().move(derivative, direction, length, self.constant)


class Congruent(Mapped):
    """The metric of a posdef block X is V -> X V X, the inverse of the Hessian of -logdet(X)."""

    state = ("free", "anchor")

    def __init__(self, run: Run, dtype: DTypeLike) -> None:
        super().__init__(run, dtype)
        self.preconditioner, self.anchor = None, run.vector()

    def settle(self, point: Array, derivative: Derivative) -> None:
        self.anchor[:] = point / abs(point).max()

    def metric(self, vector: Array) -> None:
        self.run.layout.congruence(self.anchor, vector)
