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

import bregsym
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
        self, C: Mapping[str, Any], tau: float, data: Mapping[str, Any] | None = None
    ) -> dict[str, Array]:
        """The blocks W that minimize regularizer + <C, W> + kernel(W) / tau under the constraints.

        Only the data that the kernel, the regularizer and the constraints read are needed.
        """
        problem, data = self.problem, {} if data is None else data
        if not isinstance(tau, Real) or not 0 < tau < math.inf:
            raise InputError(f"tau must be a positive finite number, not {tau!r:.80}.")
        blocks = read_blocks(problem, C, "C", np.float64)
        if missing := [name for name in problem.variables if name not in blocks]:
            raise InputError(f"C: give a value for {', '.join(missing)}.")
        values = read_data(problem, data, self.module.STEP_DATA, np.float64)
        sizes = known_sizes(problem, data=shapes_of(values), C=shapes_of(blocks))
        assumed = [condition for condition in problem.assume if condition.names <= values.keys()]
        check_conditions(assumed, values, "the problem assumes")
        layout = Layout(problem, sizes)
        out = np.empty(layout.size)
        try:
            geometry = self.module.Geometry(values, sizes, np.float64)
            geometry.step(layout.point(blocks), float(tau), out)
        except ArithmeticError as error:
            raise InputError(f"the step has no solution: {error}") from None
        if not np.isfinite(out).all():
            raise InputError("the step overflows. Make C or tau smaller.")
        return layout.blocks(out)

    def __reduce__(self) -> tuple[Any, ...]:
        """Modules cannot be pickled, so another process loads the file that this one ran."""
        return bregsym.load_solver, (self.module.__file__,)

    def __repr__(self) -> str:
        return f"Solver({str(self.path)!r})"
