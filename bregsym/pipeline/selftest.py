"""Tests a new module's step on small inputs, against a search that shares no code with it.

The search evaluates the problem's own trees with NumPy. It can only find a better point, never
prove that there is none, so it raises no false alarm.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from bregsym.errors import RunError
from bregsym.language.declarations import Declaration
from bregsym.language.numeric import evaluate, holds
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs.checks import read_data
from bregsym.solvers.inputs.sizes import Layout
from bregsym.steps.anchored.derive import euclidean

_TRIALS = ((0.6, 1.0), (3.0, 0.4))  # The size of C, and tau.
_WORK = 6000  # Nodes of the trees that one search may evaluate.
_LENGTHS = (2,) * 10 + (2, 2, 5, 30) * 8  # Of every dimension, in one attempt after another.


def check_module(module: ModuleType, problem: Problem) -> None:
    """Raises RunError if a step is infeasible, reports wrong values, or can be bettered.

    Warns if no input that it draws has a step, since the user's own may still have one.
    """
    problem = euclidean(problem) if problem.anchored else problem
    rng, reason = np.random.default_rng(0), "no data that were drawn meet the assumptions."
    for attempt, length in enumerate(_LENGTHS):
        sizes = {dimension: length for shape in problem.shapes.values() for dimension in shape}
        layout, spread = Layout(problem, sizes), max(attempt - 10, 0) / 10
        drawn = {name: _draw(problem.data[name], length, spread, rng) for name in problem.data}
        if not all(holds(condition, drawn) for condition in problem.assume):
            continue
        data, tested = read_data(problem, drawn, module.STEP_DATA, np.float64), False
        for size, tau in _TRIALS:
            linear = size * rng.standard_normal(layout.size)
            linear = (-1) ** attempt * np.abs(linear) if problem.domain else linear
            try:
                geometry = module.Geometry(data, sizes, np.float64)
                _Trial(problem, geometry, layout, drawn, linear, tau).check(rng)
                tested = True
            except ArithmeticError as error:  # Some weights leave no step, as when bounds cross.
                reason = str(error)
        if tested:
            return
    message = f"the module is untested, as no trial input has a step. In the last, {reason}"
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def _draw(kind: Declaration, length: int, spread: float, rng: np.random.Generator) -> Any:
    """Data near 1, or up to `spread` powers of ten away from it."""
    if kind.count:
        return float(rng.integers(1, length + 1))
    scale = 10 ** rng.uniform(-spread, spread) if spread else 1.0
    if kind.ndim == 0:
        return scale * float(rng.choice([0.3, 0.7, 1.5, 4.0]))
    values = scale * rng.uniform(0.5, 1.5, (length,) * kind.ndim)
    return values @ values.T if kind.symmetric else values


@dataclass
class _Trial:
    problem: Problem
    geometry: Any
    layout: Layout
    data: dict[str, Any]
    linear: Array
    tau: float

    def value(self, tree: Node | None, point: Array) -> float:
        return evaluate(tree, {**self.data, **self.layout.blocks(point)}) if tree else 0.0

    def feasible(self, point: Array, slack: float = 0.0) -> bool:
        values = {**self.data, **self.layout.blocks(point)}
        closed = (holds(c, values, slack or 1e-13) for c in self.problem.constraints)
        return all(closed) and all(holds(c, values, slack) for c in self.problem.domain)

    def objective(self, point: Array) -> float:
        if not self.feasible(point):
            return np.inf
        kernel = self.value(self.problem.kernel, point) / self.tau
        return self.value(self.problem.regularizer, point) + float(self.linear @ point) + kernel

    def check(self, rng: np.random.Generator) -> None:
        point, again = np.empty(self.layout.size), np.empty(self.layout.size)
        penalty = self.geometry.step(self.linear, self.tau, point)
        if not np.isfinite(point).all() or not self.feasible(point, 1e-9 * (1 + abs(point).max())):
            raise self.fault("its step is not feasible")
        kernel = self.value(self.problem.kernel, point)
        # A spectral norm in the kernel is an upper bound, a little above the true one.
        if not _close(self.geometry.kernel(point), kernel, 1e-4):
            raise self.fault("its kernel has the wrong value")
        if not _close(penalty, self.geometry.regularizer(point), 1e-7):
            raise self.fault("its regularizer disagrees with its step")
        self.geometry.kernel_gradient(point, again)
        gradient = self.linear + again / self.tau
        _, distance = self.geometry.descend(point, gradient, self.tau, again)
        if not _close(distance, self.geometry.distance(again, point), 1e-6):
            raise self.fault("its distance disagrees with its step")
        own = penalty + float(self.linear @ point) + kernel / self.tau
        margin = 1e-6 * (1 + abs(penalty) + abs(own) + abs(kernel) / self.tau)
        # Rounding may put a point on either side of a jump in the penalty.
        nearby = [point * (1 + shift) for shift in (0.0, -1e-12, 1e-12)]
        if not any(
            abs(self.value(self.problem.regularizer, x) - penalty) <= margin for x in nearby
        ):
            raise self.fault("its regularizer has the wrong value")
        trees = (self.problem.kernel, self.problem.regularizer, *self.problem.constraints)
        budget = max(_WORK // sum(tree.count for tree in trees if tree), 20)
        if _search(self.objective, point, -self.linear * self.tau, budget, rng) < own - margin:
            raise self.fault("a better point than its step exists")

    def fault(self, what: str) -> RunError:
        return RunError(
            f"the generated module failed its self-test: {what}, at C = {self.linear.tolist()} "
            f"and tau = {self.tau}. This is a fault in bregsym; please report it with the problem."
        )


def _close(first: float, second: float, tolerance: float) -> bool:
    return abs(first - second) <= tolerance * (1 + abs(second))


def _search(
    objective: Callable[[Array], float],
    start: Array,
    target: Array,
    budget: int,
    rng: np.random.Generator,
) -> float:
    """The lowest value that random moves reach, near and far."""
    best, lowest = start, objective(start)
    for _ in range(budget // 4):
        for point in _moves(best, target, rng):
            if (value := objective(point)) < lowest:
                best, lowest = point, value
    return lowest


def _moves(point: Array, target: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Rescale the point; move one entry; trade between two; reset a few to 0 or along -C."""
    first, second = (np.arange(point.size) == rng.integers(point.size) for _ in range(2))
    step = rng.standard_normal() * 10 ** rng.uniform(-3, 0) * (abs(point).max() or 1.0)
    yield point * (1 + rng.standard_normal() * 10 ** rng.uniform(-3, 0))
    yield point + step * first
    yield point + step * first - step * second
    yield np.where(first | second, rng.integers(2) * target * 10 ** rng.uniform(-1.5, 0), point)
