"""Steps whose minimizer a search could miss. The references are closed forms or plain NumPy."""

import numpy as np
import pytest
from scipy import optimize

from bregsym.language.operations import FUNCTIONS
from bregsym.language.problem import Problem
from bregsym.pipeline.selftest import check_module
from tests.steps.harness import Case, interpreted, problem_of, vector_step

EUCLID = "norm(x)**2 / 2"


def lowest_on_grids(case, c, tau, windows):
    """The least objective of one entry, on a fine grid in each window and again around its best."""
    best = np.inf
    for low, high in windows:
        for _ in range(4):
            x = np.linspace(low, high, 2001)
            penalty = case.value(case.problem.regularizer.args[0], x)
            values = np.nan_to_num(penalty + c * x + x * x / 2 / tau, nan=np.inf)
            k, best = values.argmin(), min(best, values.min())
            low, high = x[max(k - 1, 0)], x[min(k + 1, 2000)]
    return best


def check(formula, trials, windows, constraints=(), **data):
    problem = problem_of(EUCLID, f"sum({formula})", constraints)
    case, line = (Case(problem, {"x": (n,)}, data) for n in (1, 2001))
    for c, tau in trials:
        x = case.step([c], tau)
        best = lowest_on_grids(line, c, tau, windows)
        assert case.feasible(x, 0)
        assert case.objective(x, [c], tau) <= best + 1e-12 * max(abs(best), 1), (c, tau, x)


SLOPES = [(c, tau) for c in (-3, -1.001, -0.999, -0.1, 0, 0.1, 2) for tau in (0.3, 10)]


@pytest.mark.parametrize("formula", ["(x**2 - 1)**2", "abs(abs(x) - 1)", "-abs(x)", "sqrt(abs(x))"])
def test_an_even_penalty_within_uneven_bounds(formula):
    check(formula, SLOPES, [(-2, 0), (0, 0.5)], ["x >= -2", "x <= 0.5"])


@pytest.mark.parametrize(
    "formula",
    [
        "exp(1000 * x)",
        "exp(-1e6 * x) + abs(x)",
        "exp(2000 * x) - 3 * exp(1000 * x)",
        "exp(1500 * x) - exp(1001 * x) - 50 * x**3 + x**4",
        "(x - 3) * exp(700 * x) + 2 * x**2 * exp(700 * x)",
        "exp(exp(30 * x))",
        "(30 * x)**200",
        "cosh(900 * (x - 1))",
    ],
)
def test_a_formula_that_overflows_near_its_minimizer(formula):
    trials = [(-1e4, 1), (-3, 1), (0.5, 1)]
    check(formula, trials, [(-2, 0), (-0.01, 0.01), (0, 2), (0.99, 1.01)])


def test_a_minimizer_beyond_the_overflow_of_its_formula_is_refused():
    problem = problem_of(EUCLID, "sum(log(3 + x**200 + x**100))")
    with pytest.raises(ArithmeticError, match="overflows"):
        vector_step(problem, [-1e4])


@pytest.mark.parametrize(
    ("formula", "centres"),
    [
        ("-exp(-50 * (x - lam)**2) - exp(-50 * (x - mu)**2)", (44.0, 20.0)),
        ("exp(-900 * (x - lam)**2) - 2 * exp(-1e4 * (x - mu)**2)", (701.0, 702.0)),
        ("-1 / (1 + exp(400 * (x - lam)**2)) - exp(-1e6 * (x - mu)**4)", (1e3, 1300.0)),
    ],
)
def test_wells_between_which_the_formula_underflows(formula, centres):
    trials = [(-centre - offset, 1) for centre in centres for offset in (-0.5, 0.5, 3)]
    windows = [(centre - 4, centre + 4) for centre in centres]
    check(formula, trials, windows, lam=centres[0], mu=centres[1])


def test_a_softplus_far_from_its_bend():
    """At x = 400 the penalty and its derivative underflow."""
    x = vector_step(
        problem_of(EUCLID, "sum(softplus(3 - lam * (x**2 - c)))"), [-400.0], lam=2.0, c=1.0
    )
    assert x == pytest.approx([400], rel=1e-15)


@pytest.mark.parametrize("c", [-3.0, 0.5])
@pytest.mark.parametrize("test", ["sqrt(abs(x)) > c", "abs(x)**0.25 + c**2 > 0"])
def test_a_boundary_that_squaring_would_invent(test, c):
    well = "-exp(-(x - 1)**2) - exp(-x**2 / 9) * x**3 / 10"
    check(f"30 * where({test}, {well}, 0)", [(0, 2), (1, 2)], [(-9, 0), (0, 9)], c=c)


@pytest.mark.parametrize(
    "formula", ["where(sqrt(x - 1) < 2, -x, 0)", "min(sqrt(x - 1), 1)", "max(sqrt(x - 1), 1)"]
)
def test_a_piece_that_ends_where_a_comparison_is_undefined(formula):
    check(formula, SLOPES, [(-40, 1), (1, 4.999), (5, 40)])


@pytest.mark.parametrize(
    "formula",
    [
        "sqrt(log1p(x**2))",
        "sqrt(x**2 + x**3 + x**4) - abs(x) * tanh(x**2)",
        "min(tanh(abs(x)), 1 - exp(-2 * abs(x)))",
        "min(x**2, 1 - exp(-x**2))",
        "x * (x - sqrt(x**2 + 1)) + log(2 + x**2)",
    ],
)
def test_formulas_that_cancel(formula):
    check(formula, SLOPES, [(-40, 0), (-0.01, 0.01), (0, 40)])


@pytest.mark.parametrize("offset", [1e6, -3e9])
def test_a_polynomial_far_from_0(offset):
    problem = problem_of(EUCLID, "sum(((x - c) * (x - c - 1) * (x - c - 2))**2)")
    y = np.linspace(-1, 3, 400_001)
    for v in (0.25, 0.75, 1.625):
        best = y[np.argmin((y * (y - 1) * (y - 2)) ** 2 + (y - v) ** 2 / 2)]
        assert vector_step(problem, [-offset - v], c=offset) - offset == pytest.approx(
            best, abs=2e-5
        )


def test_a_cubic_far_from_0():
    """3 y^2 + y = 4 at y = 1."""
    x = vector_step(problem_of(EUCLID, "sum(abs(x - c)**3)"), [-1e8 - 4], c=1e8)
    assert x - 1e8 == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize(
    ("equation", "solution"),
    [
        ("49 * x == 1", 1 / 49),
        ("x == 1 / 49", 1 / 49),
        ("x**2 == 2", 2**0.5),
        ("x + exp(x) == 2", None),
    ],
)
def test_an_isolated_point(equation, solution):
    solution = solution or optimize.brentq(lambda x: x + np.exp(x) - 2, 0, 1)
    problem = problem_of(EUCLID, f"lam * sum(where({equation}, 0, 1))")
    check_module(interpreted(problem), problem)
    x = vector_step(problem, [-0.5, -9.0], lam=1.0)
    assert x == pytest.approx([solution, 9], rel=1e-11)
    if "49" in equation:
        assert eval(equation, {"x": x[0]})


def test_a_step_onto_a_jump_is_on_the_right_side_as_written():
    (x,) = vector_step(problem_of(EUCLID, "sum(where(49 * x >= 1, 0, 1))"), [0.0])
    assert 49 * x >= 1
    assert x == pytest.approx(1 / 49, rel=1e-13)


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("max(x) <= w", [2, -1]),
        ("w >= 1 + x", [3, -1]),
        ("min(x) >= w", [5, 4]),
        ("max(abs(x)) <= w / 4", [0.5, -0.5]),
        ("sum(x) <= w", [4, -2]),
        ("norm(x) <= w", np.array([10, -2]) / 26**0.5),
    ],
)
def test_one_number_under_a_vector_of_bounds(constraint, expected):
    problem = problem_of(EUCLID, constraints=[constraint])
    assert vector_step(problem, [-5.0, 1.0], w=np.array([4.0, 2.0])) == pytest.approx(expected)


def test_a_scalar_block_under_a_vector_of_bounds():
    problem = Problem(
        kernel="a**2 / 2", constraints=["a <= w"], variables={"a": "scalar"}, data={"w": "vector"}
    )
    case = Case(problem, {"a": ()}, {"w": np.array([4.0, 2.0])})
    assert case.step([-5.0]) == pytest.approx([2])


def test_array_weights_that_overflow_at_different_points():
    w = np.array([1e-3, 1.0, 1e4])
    x = vector_step(problem_of(EUCLID, "sum(exp(w * x))"), [-900.0] * 3, w=w)
    assert w * np.exp(w * x) + x == pytest.approx(900, rel=1e-12)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_function_of_the_language_in_a_penalty(function):
    formula = f"3 * {function}(x**2 + 1 / 2) / (1 + x**2)"
    check(formula, SLOPES[::3], [(-2, 0), (0, 2)], ["abs(x) <= 2"])
