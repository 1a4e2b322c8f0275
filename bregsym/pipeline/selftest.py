"""Tests a new module on small inputs, against references that share no code with it.

Both references evaluate the problem's own trees with NumPy. The gradient is held against
differences of those values. The step is held against a random search, which can only find a better
point, and so raises no false alarm.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from bregsym.errors import RunError
from bregsym.language.declarations import Declaration
from bregsym.language.fold import formula
from bregsym.language.numeric import evaluate, holds
from bregsym.language.problem import Problem
from bregsym.language.tree import Node, entrywise
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs.checks import read_data
from bregsym.solvers.inputs.sizes import Layout
from bregsym.steps.anchored.derive import euclidean

_TRIALS = ((0.6, 1.0), (3.0, 0.4))  # The size of C, and tau.
_WORK = 6000  # Nodes of the trees that one search may evaluate.
_LENGTHS = (2,) * 10 + (2, 2, 5, 30) * 8  # Of every dimension, in one attempt after another.


def check_module(module: ModuleType, problem: Problem) -> None:
    """Raises RunError if the gradient is wrong, or a step is infeasible or can be bettered.

    Warns if no input that it draws can be tested, since the user's own may still be valid.
    """
    if problem.smooth and not _check_gradient(module, problem, problem.smooth):
        message = "the module's gradient is untested, as f is defined at no trial input."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    _check_step(module, euclidean(problem) if problem.anchored else problem)


def _check_gradient(module: ModuleType, problem: Problem, smooth: Node) -> bool:
    """Whether f was defined at some trial input. Entries take both signs where they may."""
    rng, tested = np.random.default_rng(0), 0
    dimensions = dict.fromkeys(d for shape in problem.shapes.values() for d in shape)
    sizes = {dimension: 3 + k % 4 for k, dimension in enumerate(dimensions)}
    layout = Layout(problem, sizes)
    for attempt in range(80):
        spread, drawn = max(attempt - 10, 0) / 30, {}
        for name, kind in problem.data.items():
            shape = tuple(sizes[dimension] for dimension in problem.shapes[name])
            drawn[name] = _draw(kind, shape, spread, rng, signed=attempt % 4 == 0)
        signs = rng.choice([-1, 1], layout.size) if attempt % 2 == 0 else (-1) ** (attempt % 8 == 7)
        point = signs * rng.uniform(0.3, 1.2, layout.size) * 10 ** rng.uniform(-spread, 0)
        values = {**drawn, **layout.blocks(point)}
        for name in layout.symmetric:
            root = values[name]
            root[...] = root @ root.T + np.diag(root.diagonal() ** 2)
        if not all(holds(c, values) for c in (*problem.assume, *problem.domain)):
            continue
        if not np.isfinite(value := evaluate(smooth, values)):
            continue
        data, gradient = read_data(problem, drawn, problem.data, np.float64), np.empty(layout.size)
        objective = module.Objective(data, sizes, np.float64)
        reported = objective.gradient(point, gradient), objective.value(point)
        if not all(_close(own, value, 1e-4) for own in reported):
            raise _fault(f"its objective has the wrong value, at {point.tolist()}")
        for name in problem.variables:
            direction = np.zeros(layout.size)
            block = layout.blocks(direction)[name]
            block[...] = rng.standard_normal(block.shape)
            layout.mirror(direction)
            direction *= point
            moved = [point + step * direction for step in (-2e-5, -1e-5, 1e-5, 2e-5)]
            near = [evaluate(smooth, {**drawn, **layout.blocks(x)}) for x in moved]
            # The differences on the four short steps spread as far as any of them can be off.
            rates = np.diff([*near[:2], value, *near[2:]]) / 1e-5
            error = 2 * np.ptp(rates) + 1e-8 * (1 + abs(value)) + 1e-4 * abs(rates.mean())
            if np.isfinite(error) and not abs(gradient @ direction - rates.mean()) <= error:
                raise _fault(f"its gradient in {name} is wrong, at {point.tolist()}")
        if (tested := tested + 1) == 3:
            break
    return tested > 0


def _check_step(module: ModuleType, problem: Problem) -> None:
    rng, reason = np.random.default_rng(0), "no data that were drawn meet the assumptions."
    for attempt, length in enumerate(_LENGTHS):
        sizes = {dimension: length for shape in problem.shapes.values() for dimension in shape}
        layout, spread = Layout(problem, sizes), max(attempt - 10, 0) / 10
        drawn = {
            name: _draw(kind, (length,) * kind.ndim, spread, rng)
            for name, kind in problem.data.items()
        }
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
    warnings.warn(message, RuntimeWarning, stacklevel=3)


def _draw(
    kind: Declaration,
    shape: tuple[int, ...],
    spread: float,
    rng: np.random.Generator,
    signed: bool = False,
) -> Any:
    """Data near 1, or up to `spread` powers of ten away from it."""
    if kind.count:
        return float(rng.integers(1, 3))
    scale = 10 ** rng.uniform(-spread, spread) if spread else 1.0
    signs = rng.choice([-1, 1], shape) if signed and not kind.nonnegative else 1
    if kind.ndim == 0:
        return float(signs * scale * rng.choice([0.3, 0.7, 1.5, 4.0]))
    values = signs * scale * rng.uniform(0.5, 1.5, shape)
    values = values @ values.T if kind.symmetric else values
    if kind.incomplete:  # The pattern is symmetric, and leaves no row or column empty.
        values[np.indices(shape).sum(0) % 3 == 1] = np.nan
    return values


def _with_rounded_equations(node: Node) -> Node:
    """The tree in which `a == b` also holds where the sides differ by rounding."""
    args = tuple(map(_with_rounded_equations, node.args))
    if node.op != "where" or args[0].op not in ("==", "!="):
        return replace(node, args=args)
    branches = args[1:] if args[0].op == "==" else args[:0:-1]
    size = formula("1e-13 * (abs(x) + abs(y))", *args[0].args)
    test = entrywise("<=", formula("abs(x - y)", *args[0].args), size)
    return replace(node, args=(test, *branches))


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
        point = self.layout.mirror(point.copy())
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
        written = self.problem.regularizer
        readings = written, written and _with_rounded_equations(written)
        if not any(abs(self.value(r, x) - penalty) <= margin for r in readings for x in nearby):
            raise self.fault("its regularizer has the wrong value")
        trees = (self.problem.kernel, self.problem.regularizer, *self.problem.constraints)
        budget = max(_WORK // sum(tree.count for tree in trees if tree), 20)
        if _search(self.objective, point, -self.linear * self.tau, budget, rng) < own - margin:
            raise self.fault("a better point than its step exists")

    def fault(self, what: str) -> RunError:
        return _fault(f"{what}, at C = {self.linear.tolist()} and tau = {self.tau}")


def _fault(what: str) -> RunError:
    return RunError(
        f"the generated module failed its self-test: {what}. This is a fault in bregsym; please "
        "report it with the problem."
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
