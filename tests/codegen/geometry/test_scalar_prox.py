"""Proximal maps for row sweeps: of one entry in compiled code, and of rows with their own steps."""

import numpy as np
import pytest

from bregsym.codegen.geometry.emit import emit_geometry
from bregsym.codegen.geometry.proximal import emit_scalar_prox
from bregsym.codegen.geometry.writer import Writer, define
from bregsym.codegen.module import assemble
from bregsym.codegen.names import Names
from bregsym.codegen.section import Section
from bregsym.language.numeric import evaluate
from bregsym.pipeline.modules import install
from bregsym.steps.derive import derive_step
from tests.steps.harness import Case, problem_of


@pytest.mark.parametrize(
    ("formula", "constraints", "bounds"),
    [
        ("lam * abs(x)", ["x <= 1"], (-9, 1)),
        ("lam * sqrt(abs(x)) + x**6 / 99", [], (-9, 9)),
        ("where(x > 0.3, lam, tanh(x))", ["x >= -2"], (-2, 9)),
    ],
)
def test_one_entry_against_a_grid(formula, constraints, bounds):
    problem = problem_of("norm(x)**2", f"sum({formula})", constraints)
    step, names = derive_step(problem), Names(problem)
    writer = Writer(step, names)
    source, arguments = emit_scalar_prox(writer, "prox", step.stages["x"])
    body = [*writer.assignments(), f"return [{', '.join(arguments)}]"]
    made = define("arguments", ["data", "sizes", "dtype"], "Those of prox.", body, jit=False)
    module = install(assemble(problem, emit_geometry(step, names), [Section(f"{source}\n{made}")]))
    given = module.arguments({"lam": 0.7}, {}, np.float64)

    def objective(x, v, m):
        return evaluate(problem.regularizer.args[0], {"x": x, "lam": 0.7}) + m * x * x / 2 - v * x

    grid, rng = np.r_[np.linspace(*bounds, 20001), 0], np.random.default_rng(0)
    for v, m in zip(rng.uniform(-3, 3, 30), rng.uniform(0.5, 4, 30), strict=True):
        x = module.prox(v, m, *given)
        assert bounds[0] <= x <= bounds[1]
        assert objective(np.array([x]), v, m) <= objective(grid, v, m).min() + 1e-12


@pytest.mark.parametrize(
    "keys",
    [
        {"regularizer": "sum(rownorms(U)) + sum(abs(U)) / 3"},
        {"regularizer": "sum(sqrt(rownorms(U)))"},
        {"constraints": ["U >= 0", "rowsums(U) == 1"]},
        {"regularizer": "sum(U**4)", "constraints": ["rowsums(abs(U)) <= 1"]},
        {"regularizer": "sum(sqrt(abs(U)))", "constraints": ["rownnz(U) <= 2"]},
    ],
)
def test_each_row_may_have_its_own_step(keys):
    case = Case(problem_of("norm(U)**2", **keys), {"U": (4, 3)})
    maps = case.module.Proxes({}, case.sizes, np.float64)
    v, steps = 2 * np.random.default_rng(0).standard_normal((4, 3)), [0.1, 0.5, 1.0, 3.0]
    together, alone = np.empty((4, 3)), np.empty((4, 3))
    maps.prox("U", v, np.array(steps)[:, None], together)
    for row, t in enumerate(steps):
        maps.prox("U", v, t, alone)
        assert together[row] == pytest.approx(alone[row], abs=1e-12)
