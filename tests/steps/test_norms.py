"""Norms that need a multiplier of their own, and spheres beside thresholds."""

import numpy as np
import pytest
from scipy.optimize import minimize

from bregsym import derive
from bregsym.errors import InputError
from bregsym.pipeline.generate import write_source
from tests.steps.harness import Case, problem_of, vector_step

DATA = {"lam": 0.4, "mu": 0.3, "k": 2.0}
SHAPES = {"U": (2, 2), "Z": (2, 1), "x": (3,), "y": (2,), "a": (), "b": ()}
EUCLIDEAN = "norm(x)**2 / 2"


def case_of(**keys):
    problem = problem_of(**keys)
    return Case(problem, {name: SHAPES[name] for name in problem.variables}, DATA)


def excess(case, point):
    """For each constraint, numbers that are not negative where it holds."""
    gaps = [
        (case.value(c.args[0], point) - case.value(c.args[1], point)) * (1 if ">" in c.op else -1)
        for c in case.problem.constraints
    ]
    return np.concatenate([np.ravel(gap) for gap in [*gaps, 1.0]])


@pytest.mark.parametrize(
    "keys",
    [
        {"regularizer": "lam * norm(U, Z) + mu * norm(Z)**2"},
        {"regularizer": "lam * sqrt(a**2 + b**2)"},
        {"regularizer": "norm(x, y)**3", "kernel": "norm(x)**4 + sum(y**4)"},
        {"constraints": ["norm(U)**2 + norm(Z)**2 <= 1/2", "U >= 0"]},
        {"constraints": ["x >= -0.3", "x <= 0.5", "norm(x) <= 0.6"]},
        {"constraints": ["U >= 0", "U <= 0.5", "colnorms(U) <= 0.6"]},
        {"regularizer": "lam * sum(rownorms(U))", "kernel": "sum(U**4 + U**2)"},
        {"regularizer": "sum(abs(U)**1.5)", "constraints": ["rownorms(U) <= 0.3"]},
    ],
)
def test_a_general_solver_does_no_better(keys):
    case = case_of(**keys)
    linear = 2 * np.random.default_rng(0).standard_normal(case.layout.size) - 1
    x = case.step(linear, 0.7)
    assert case.feasible(x, 1e-12)
    penalty = case.value(case.problem.regularizer, x)
    assert [case.reported, case.geometry.regularizer(x)] == pytest.approx([penalty] * 2)
    assert case.geometry.quadratic_weights() is None
    bounds = {"type": "ineq", "fun": lambda y: excess(case, y)}
    found = minimize(case.objective, x * 0 + 0.1, (linear, 0.7), constraints=bounds, tol=1e-11)
    assert case.objective(x, linear, 0.7) == pytest.approx(found.fun, abs=1e-7)


@pytest.mark.parametrize(
    "keys",
    [
        {"regularizer": "lam * norm(U, Z)"},
        {"regularizer": "lam * sum(rownorms(U))", "constraints": ["abs(U) <= 1"]},
    ],
)
def test_a_small_gradient_gives_exactly_zero(keys):
    case = case_of(**keys)
    assert not case.step(np.full(case.layout.size, 0.1)).any()


@pytest.mark.parametrize("ball", ["norm(U) <= 1", "rownorms(U) <= 1"])
def test_a_ball_that_misses_the_box(ball):
    with pytest.raises(ArithmeticError, match="so small a norm"):
        case_of(constraints=["U >= 1", ball]).step(np.ones(4))


def test_a_joint_norm_has_no_prox_by_blocks():
    with pytest.raises(InputError, match="Use a Bregman method"):
        write_source(problem_of(regularizer="norm(U, Z)"), ["proxes"])


def test_derive_shows_the_multiplier():
    text = " ".join(str(derive(problem_of(regularizer="lam * norm(U, Z)"))).split())
    assert "the norm of U, Z" in text
    assert "lam/n" in text


@pytest.mark.parametrize(
    ("regularizer", "constraints", "v", "expected"),
    [
        (None, ["x >= 0", "norm(x) == 1"], [3, -1, 4], [0.6, 0, 0.8]),
        (None, ["x >= 0", "norm(x) == 1"], [-3, -1, -4], [0, 1, 0]),
        (None, ["nnz(x) <= 2", "norm(x) == 1"], [3, 1, -4], [0.6, 0, -0.8]),
        ("sum(abs(x))", ["norm(x) == 1"], [0.1, -0.5, 0.2], [0, -1, 0]),
        # l1 - l2 keeps the largest entry when all are below the threshold.
        ("sum(abs(x)) - norm(x)", [], [0.1, -0.5, 0.2], [0, -0.5, 0]),
    ],
)
def test_a_threshold_and_a_norm_that_is_kept_from_zero(regularizer, constraints, v, expected):
    problem = problem_of(EUCLIDEAN, regularizer, constraints)
    assert vector_step(problem, -np.array(v, float)) == pytest.approx(expected)
