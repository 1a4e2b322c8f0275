"""A loaded module, with a checked way into its step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs.checks import check_conditions, read_blocks, read_data
from bregsym.solvers.inputs.sizes import Layout, known_sizes, shapes_of


@dataclass(frozen=True)
class Solver:
    """A generated module and its file.

    `pristine` is False if the file was edited after it was generated. No certificate stands behind
    a run of such a module.
    """

    module: ModuleType
    path: Path
    pristine: bool = True

    @cached_property
    def problem(self) -> Problem:
        return Problem(**self.module.PROBLEM)

    def step(
        self,
        C: Mapping[str, Any],
        tau: float,
        data: Mapping[str, Any] | None = None,
        at: Mapping[str, Any] | None = None,
    ) -> dict[str, Array]:
        """The blocks W that minimize regularizer + <C, W> + kernel(W) / tau under the constraints.

        Only the data that the kernel, the regularizer and the constraints read are needed. `at`
        gives the blocks at which an anchored kernel is taken.
        """
        problem, data = self.problem, {} if data is None else data
        if not isinstance(tau, Real) or not 0 < tau < math.inf:
            raise InputError(f"tau must be a positive finite number, not {tau!r:.80}.")
        if problem.update != "joint":
            raise InputError(
                f'with update = "{problem.update}" the blocks move in turn, so there is no one '
                "step for a given C. Use bregsym.solve."
            )
        if at is not None and not problem.anchored:
            raise InputError("at: this kernel is the same at every point.")
        blocks = self._blocks(C, "C")
        anchor = self._blocks({} if at is None else at, "at") if problem.anchored else {}
        values = read_data(problem, data, self.module.STEP_DATA, np.float64)
        sizes = known_sizes(
            problem, data=shapes_of(values), C=shapes_of(blocks), at=shapes_of(anchor)
        )
        assumed = [condition for condition in problem.assume if condition.names <= values.keys()]
        check_conditions(assumed, values, "the problem assumes")
        layout = Layout(problem, sizes)
        check_conditions(problem.domain if anchor else (), values | anchor, "at: the domain needs")
        linear, out = layout.point(blocks), layout.point(anchor or blocks)
        try:
            if anchor:
                self.module.Step(values, sizes, np.float64).move(linear, out, float(tau))
            else:
                self.module.Geometry(values, sizes, np.float64).step(linear, float(tau), out)
        except ArithmeticError as error:
            raise InputError(f"the step has no solution: {error}") from None
        if not np.isfinite(out).all():
            undefined = "the kernel is not defined at this anchor, or " * bool(anchor)
            raise InputError(f"{undefined}the step overflows. Make C or tau smaller.")
        return layout.blocks(out)

    def _blocks(self, given: Mapping[str, Any], key: str) -> dict[str, Array]:
        blocks = read_blocks(self.problem, given, key, np.float64)
        if missing := [name for name in self.problem.variables if name not in blocks]:
            raise InputError(f"{key}: give a value for {', '.join(missing)}.")
        return blocks

    def __repr__(self) -> str:
        return f"Solver({str(self.path)!r})"
