"""Steps in closed form, compiled, against the optimality condition at every scale."""

import numpy as np
import pytest

from bregsym.pipeline.generate import generate, write_source
from tests.steps.harness import Case, problem_of

SHAPES, DATA = {"x": (5,), "y": (4,)}, {"lam": 0.5, "mu": 2.0}
TWO_RIDGES = problem_of(
    "norm(x, y)**5 / 5 + norm(x, y)**3 / 3", "lam * sum(abs(x)) + mu / 2 * norm(y)**2", ["y >= 0"]
)


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1.0, 1e40, 1e250])
def test_two_l2_weights_share_one_radius(scale):
    data = {**DATA, "lam": scale / 2}
    case = Case(TWO_RIDGES, SHAPES, data, generate(TWO_RIDGES).module)
    linear = scale * np.random.default_rng(0).standard_normal(9)
    x, y = np.split(case.step(linear, 0.7), [5])
    r = np.hypot.reduce([*x, *y])
    m, v = (r**3 + r) / 0.7, -linear
    soft = np.sign(v[:5]) * np.maximum(abs(v[:5]) - data["lam"], 0)
    assert m * x == pytest.approx(soft, rel=1e-12, abs=0) and 0 < np.count_nonzero(x) < 5
    assert (m + 2) * y == pytest.approx(np.maximum(v[5:], 0), rel=1e-12, abs=0)


def test_a_step_reports_the_penalty_and_the_distance():
    case = Case(TWO_RIDGES, SHAPES, DATA, generate(TWO_RIDGES).module)
    point, gradient, out = np.random.default_rng(0).random((3, 9))
    penalty, distance = case.geometry.descend(point, gradient, 0.7, out)
    r, kernel = np.linalg.norm(point), TWO_RIDGES.kernel
    tangent = case.value(kernel, point) + (r**3 + r) * point @ (out - point)
    assert distance == pytest.approx(case.value(kernel, out) - tangent)
    assert penalty == pytest.approx(case.value(TWO_RIDGES.regularizer, out))


def test_bounds_that_cross_are_refused():
    problem = problem_of("norm(x)**2 / 2", None, ["x >= lam", "x <= mu"])
    assert Case(problem, {"x": (2,)}, DATA).step([9.0, -9.0]) == pytest.approx([0.5, 2])
    with pytest.raises(ArithmeticError, match="no feasible point"):
        Case(problem, {"x": (2,)}, {"lam": 3.0, "mu": 2.0})


def test_the_step_is_a_function_in_the_users_names():
    source = write_source(TWO_RIDGES)
    for head in ("kernel(r,", "prox_x(v, m, lam)", "radius(", "step(x, y, dx, dy, new_x, new_y,"):
        assert f"\ndef {head}" in source


def test_weights_on_row_sums_and_a_trace_are_weights_on_entries():
    problem = problem_of("norm(U)**2 / 2", "w @ rowsums(abs(U)) + trace(U)")
    found = Case(problem, {"U": (2, 2)}, {"w": np.array([1.0, 2.0])}).step([-5.0] * 4)
    assert found == pytest.approx([3, 4, 3, 2])
