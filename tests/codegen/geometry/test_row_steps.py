"""Proximal maps of rows, each with a step of its own."""

import numpy as np
import pytest

from tests.steps.harness import Case, problem_of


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
