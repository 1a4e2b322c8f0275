"""Steps where rounding, overflow or a flat objective could hide the answer."""

import numpy as np
import pytest
import sympy

from bregsym.runtime.steps.signs import never_negative
from bregsym.steps.derive import derive_step
from bregsym.steps.equation import check_sizes
from bregsym.steps.symbols import TAU
from tests.steps.harness import Case, brute_force, problem_of, vector_step


def test_a_whole_sphere_of_minimizers():
    """Inside the cube the objective is 3 - s + s^2 / 4 + s / 8, which is least at s = 7/4."""
    x = vector_step(problem_of(regularizer="sum(abs(x**2 - 1))"), np.zeros(3))
    assert x @ x == pytest.approx(7 / 4)
    assert abs(x).max() <= 1


@pytest.mark.parametrize("regularizer", ["sum(abs(x))", "sum(sqrt(abs(x)))"])
def test_a_step_close_to_a_barrier(regularizer):
    problem = problem_of("-sqrt(1 - norm(x)**2)", regularizer, domain=["norm(x) < 1"])
    for size in (1e5, 1e6, 1e7):
        x = vector_step(problem, [-0.6 * size, 0.8 * size])
        assert x == pytest.approx([0.6, -0.8], rel=1e-4)
        assert 1 - x @ x == pytest.approx(size**-2, rel=0.2, abs=0)


@pytest.mark.parametrize(
    ("formula", "penalty"),
    [
        (
            "-sum(log(exp(-(x - 1)**2) + exp(-(x + 1)**2)))",
            lambda x: -np.logaddexp(-((x - 1) ** 2), -((x + 1) ** 2)),
        ),
        ("sum(log(1 + exp(x - 1)))", lambda x: np.logaddexp(0, x - 1)),
    ],
)
def test_exponentials_that_overflow_inside_a_logarithm(formula, penalty):
    for c in (-2.0, 5e5, -1e10):
        x = vector_step(problem_of(regularizer=formula), [c])
        _, best = brute_force(penalty, lambda s: s**2 / 4 + s / 8, [c], 1.0)
        assert x == pytest.approx(best, rel=1e-5)


def test_a_softplus_kernel_far_out():
    problem = problem_of("sum(log(1 + exp(x))) + norm(x)**2")
    assert vector_step(problem, [-2001.0, 2000.0]) == pytest.approx([1000, -1000])


@pytest.mark.parametrize("power", ["1.5", "p"])
def test_a_p_norm_kernel(power):
    case = Case(problem_of(f"sum(abs(x)**{power}) / {power}"), {"x": (3,)}, {"p": 1.5})
    x, slopes = case.step([-2.0, 0.0, 3.0]), np.empty(3)
    assert x == pytest.approx([4, 0, -9])
    case.geometry.kernel_gradient(x, slopes)
    assert slopes == pytest.approx([2, 0, -3])
    assert case.geometry.distance(x, np.zeros(3)) == pytest.approx((8 + 27) / 1.5)


def test_a_p_norm_kernel_with_a_kink():
    with pytest.raises(ArithmeticError, match="kink"):
        vector_step(problem_of("sum(abs(x)**p)"), [0.5], p=1.0)


def test_an_overflow_is_not_a_sign():
    assert never_negative(lambda x: 5 - 4 * x**4 / (x**2 + 2) ** 2, 0, np.inf)
    assert never_negative(lambda x: 5 - 4 * x**3 / (x**3 + 1), 0, np.inf)


def test_a_wrong_quintic_is_caught():
    step = derive_step(problem_of(regularizer="lam * norm(U)**2 / 2 + mu * norm(Z)**2 / 2"))
    (group,) = step.groups
    relation, sizes = group.equation.relation, list(group.equation.norms)
    shifts = [TAU * weight for weight in sorted(step.constants, key=str)]
    check_sizes(group.phi, dict(zip(sizes, shifts, strict=True)), relation)
    for wrong, order in ((relation, -1), (sympy.Eq(relation.lhs, relation.rhs / TAU), 1)):
        with pytest.raises(RuntimeError, match="optimality"):
            check_sizes(group.phi, dict(zip(sizes, shifts[::order], strict=True)), wrong)
