"""Values that similar software gets wrong."""

import numpy as np
import pytest

from bregsym.catalogue.regularizers import REGULARIZERS
from bregsym.runtime.steps import radial
from tests.steps.harness import Case, problem_of, vector_step

EUCLID = "norm(x)**2 / 2"
SCAD = REGULARIZERS["scad"].template.format(x="x", lam="lam", a="top")
MCP = REGULARIZERS["mcp"].formula()


def prox(regularizer, v, t, constraints=(), **data):
    problem = problem_of(EUCLID, regularizer, constraints)
    return vector_step(problem, -np.atleast_1d(v) / t, t, **data)


@pytest.mark.parametrize(
    ("regularizer", "top", "v", "t", "expected"),
    [
        (SCAD, 3.7, 3, 0.5, 125 / 44),
        (SCAD, 3.7, 8, 10, 8),
        (SCAD, 3.7, 6, 10, 0),
        (SCAD, 3.0, 2.5, 2, 0.5),
        (MCP, None, 2, 1, 1.5),
        (MCP, None, 3.8, 4, 3.8),
        (MCP, None, 3.4, 4, 0),
        ("sum(log(1 + 10 * abs(x)))", None, 2, 1, 0),
        ("nnz(x)", None, 1.2, 1, 0),
        ("nnz(x)", None, 1.5, 1, 1.5),
    ],
)
def test_scalar_proxes(regularizer, top, v, t, expected):
    assert prox(regularizer, v, t, lam=1.0, top=top) == pytest.approx([expected], rel=1e-13, abs=0)


@pytest.mark.parametrize("constraints", [["x >= 0"], ["x >= 0", "x <= 1"]])
@pytest.mark.parametrize(
    ("v", "expected"), [((0.5, 0, 0), (2 / 3, 1 / 6, 1 / 6)), ((1e17, 1e17, 0), (0.5, 0.5, 0))]
)
def test_simplex(constraints, v, expected):
    assert prox(None, v, 1, [*constraints, "sum(x) == 1"]) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("ball", ["norm(x) <= 1", "sum(abs(x)) <= 1", "max(abs(x)) <= 1"])
def test_a_point_in_a_ball_is_unchanged(ball):
    assert prox(None, [0.3, -0.2, 0], 1, [ball]).tolist() == [0.3, -0.2, 0]


@pytest.mark.parametrize("name", REGULARIZERS)
def test_zeros_stay_zero_without_nan(name):
    problem = problem_of("norm(U)**4", REGULARIZERS[name].formula("U"))
    case = Case(problem, {"U": (2, 2)}, {"lam": 0.5})
    assert case.step(np.zeros(4)).tolist() == [0, 0, 0, 0]
    x = case.step([0, 0, 30, -40])
    assert x[:2] == pytest.approx([0, 0], abs=1e-15)
    assert x[2] < 0 < x[3]


@pytest.mark.parametrize(
    ("a", "root"), [(0.0, 1), (1e-40, 1), (4.0, 0.5), (1e30, 9.999999999666666e-11)]
)
def test_the_cubic_does_not_cancel(a, root):
    assert radial.cubic_root(a, 1.0, 1.0) == pytest.approx(root, rel=1e-14, abs=0)
    assert radial.power_root((a, 1.0), (3.0, 1.0), 1.0) == pytest.approx(root, rel=1e-14, abs=0)


def test_the_answer_may_be_no_prox_value():
    problem = problem_of("norm(x)**4 / 4", "0.7 * nnz(x)")
    assert vector_step(problem, [-1.0]) == pytest.approx([1], rel=1e-14)


def test_a_kernel_that_is_zero_on_the_data():
    problem = problem_of("opnorm(W) * norm(x)**4 + norm(W) * norm(x)**2", "lam * sum(abs(x))")
    case = Case(problem, {"x": (2,)}, {"W": np.zeros((2, 2)), "lam": 1.0})
    assert case.step([0.0, 0.5]).tolist() == [0, 0]
    with pytest.raises(ArithmeticError, match="unbounded"):
        case.step([0.0, 2.0])


def test_a_burg_step_that_does_not_exist():
    problem = problem_of("-sum(log(x))", "lam * sum(x)", domain=["x > 0"])
    assert vector_step(problem, [-0.5, 3], lam=1.0) == pytest.approx([2, 0.25])
    for c in (-1.0, -2.0):
        with pytest.raises(ArithmeticError, match="no minimizer"):
            vector_step(problem, [c, 3], lam=1.0)


def test_huge_numbers_in_a_formula():
    problem = problem_of("(10**30 + 1) / 10**30 * norm(x)**2 / 2", "2**70 * sum(abs(x))")
    assert vector_step(problem, [-(2.0**71), 1.0]).tolist() == [2.0**70, 0]


@pytest.mark.parametrize("scale", [1e-150, 1e-40, 1e-8, 1.0, 1e8, 1e40, 1e200])
@pytest.mark.parametrize("regularizer", [None, "lam * norm(x)**2 / 2"])
def test_depth_eight_at_any_scale(scale, regularizer):
    problem = problem_of("1e-7 * norm(x, y)**16 + 1e14 * norm(x, y)**8", regularizer)
    v = scale * np.array([3.0, -4.0, 12.0])
    x = Case(problem, {"x": (2,), "y": (1,)}, {"lam": 1.0}).step(-v)
    r = np.hypot.reduce(x)
    m = 16e-7 * r**14 + 8e14 * r**6 + np.array([1, 1, 0]) * bool(regularizer)
    assert m * x == pytest.approx(v, rel=1e-12, abs=0)
