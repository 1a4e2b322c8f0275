"""What a worker keeps of a run, and the Objective that adds up the workers' results."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from bregsym.cluster.split import Split
from bregsym.cluster.workers import Residents
from bregsym.data.listing import Listing
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.solvers.contract import Array, Objective
from bregsym.solvers.inputs.checks import read_datum
from bregsym.solvers.inputs.sizes import Layout, known_sizes, shapes_of
from bregsym.solvers.solver import Solver


@dataclass
class Share:
    """A part of the data, on a worker. `objective` is made at its first use."""

    data: dict[str, Any]
    objective: Objective | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask pickles what it spills to disk, and compiled loops are not worth keeping."""
        return Share, (self.data,)


class Shares:
    """The `data` of a problem, divided among the workers of a cluster."""

    def __init__(
        self, client: Any, problem: Problem, split: Split, data: Mapping[str, Any], dtype: Any
    ) -> None:
        self.problem, self.split, self.data, self.dtype = problem, split, data, dtype
        self.lines = split.lines(data[split.datum], len(client.nthreads()))
        self.residents = Residents(client, len(self.lines), self._recipe)

    def _recipe(self, number: int) -> Callable[[], Share]:
        lines, shapes = self.lines[number], self.problem.shapes
        own = {
            n: v if isinstance(v, Listing) else self.split.cut(n, shapes[n], v, lines)
            for n, v in self.data.items()
        }
        return partial(_load, self.problem.to_dict(), self.split, own, lines, self.dtype)

    def each(self, function: Any, node: Node, values: Mapping[str, Any]) -> list[Any]:
        """`function(node, values)` on each share's part of the values. A list has one for each."""
        shapes = {part.name: part.shape for part in node.walk() if part.op == "name"}
        sent = shapes.keys() - self.data.keys()
        cut = [{n: self.split.cut(n, shapes[n], values[n], k) for n in sent} for k in self.lines]
        pairs = zip(function if isinstance(function, list) else repeat(function), cut, strict=False)
        return self.residents.map([partial(_apply, task, node, own) for task, own in pairs])


def _load(keys: Any, split: Split, data: dict[str, Any], lines: slice, dtype: Any) -> Share:
    problem, data = Problem(**keys), dict(data)
    for name, value in data.items():
        if isinstance(value, Listing):
            shape = problem.shapes[name]
            axis = shape.index(split.dimension) if split.dimension else split.axis
            matrix, kind = value.read(axis, lines), replace(problem.data[name], incomplete=True)
            matrix = read_datum(name, matrix, kind, dtype) if matrix.nnz else matrix.astype(dtype)
            data[name] = split.cut(name, shape, matrix, lines)
    return Share(data)


def _apply(function: Callable[..., Any], node: Node, values: dict[str, Any], share: Share) -> Any:
    return function(node, values | share.data)


@dataclass(frozen=True)
class Formula:
    """A generated module's Objective, with the data that a share does not hold."""

    solver: Solver
    constants: Mapping[str, float]
    dtype: Any
    threads: int | None

    def on(self, data: Mapping[str, Any], shapes: Mapping[str, Any], threads: int) -> Objective:
        problem, data = self.solver.problem, {**data, **self.constants}
        data = {name: value for name, value in data.items() if name in problem.data}
        sizes = known_sizes(problem, data=shapes_of(data), blocks=shapes)
        return self.solver.module.Objective(data, sizes, self.dtype, self.threads or threads)


class SummedObjective:
    """f as the sum of `shared` over the shares, plus the driver's own `rest`.

    A share gets its own lines of the blocks that are split, and the whole of the others. Results
    are added in the order of the shares, so a lost worker changes no bit of them.
    """

    def __init__(
        self, shares: Shares, layout: Layout, shared: Formula, rest: Objective | None
    ) -> None:
        self.shares, self.layout, self.rest = shares, layout, rest
        self.shared = pickle.dumps(shared)  # A worker unpacks it once, and not for each task.

    def value(self, point: Array) -> float:
        total = sum(value for value, _ in self._ask(point, False))
        return total + self.rest.value(point) if self.rest else total

    def gradient(self, point: Array, out: Array) -> float:
        results = self._ask(point, True)
        out.fill(0)
        total = self.rest.gradient(point, out) if self.rest else 0.0
        for lines, (value, gradient) in zip(self.shares.lines, results, strict=True):
            total, start = total + value, 0
            for part in self._parts(out, lines).values():
                part += gradient[start : (start := start + part.size)].reshape(part.shape)
        return total

    def _parts(self, point: Array, lines: slice) -> dict[str, Array]:
        """Views of what a share sees of each block."""
        split, shapes = self.shares.split, self.shares.problem.shapes
        return {n: b[split.index(shapes[n], lines)] for n, b in self.layout.blocks(point).items()}

    def _ask(self, point: Array, derive: bool) -> Sequence[tuple[float, Any]]:
        tasks = []
        for lines in self.shares.lines:
            parts = self._parts(point, lines)
            own = self.layout.point(parts)
            tasks.append(partial(_evaluate, self.shared, shapes_of(parts), own, derive))
        return self.shares.residents.map(tasks)


@np.errstate(all="ignore")
def _evaluate(formula: bytes, shapes: Any, point: Array, derive: bool, share: Share) -> Any:
    if share.objective is None:
        from distributed import get_worker

        share.objective = pickle.loads(formula).on(share.data, shapes, get_worker().state.nthreads)
    point = np.require(point, requirements=["A", "W"])
    if not derive:
        return share.objective.value(point), None
    gradient = np.empty_like(point)
    return share.objective.gradient(point, gradient), gradient
