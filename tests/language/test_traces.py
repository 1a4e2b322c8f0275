from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bregsym.errors import InputError
from bregsym.language.numeric import evaluate
from bregsym.model.traces import Expander, NotPolynomialError, second_derivative
from tests.checker.norms import tools


def expansion(formula, *others):
    problem = tools.pose(" + ".join([formula, *others]))
    return [Expander(problem).polynomial(problem.parse(text)) for text in (formula, *others)]


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_expansion_and_second_derivative_match_numpy(seed):
    rng = np.random.default_rng(seed)
    with suppress(InputError):  # The grammar may let two masks meet.
        problem = tools.pose(tools.random_objective(rng))
        polynomial = Expander(problem).polynomial(problem.smooth)
        values = tools.draw(problem, rng)
        heading = tools.direction(problem, values, rng)
        value = tools.polynomial_value(polynomial, problem, values)
        second = tools.polynomial_value(second_derivative(polynomial), problem, values, heading)
        assert value == pytest.approx(evaluate(problem.smooth, values), rel=1e-8, abs=1e-8)
        reference = tools.curvature(problem.smooth, values, heading)
        assert second == pytest.approx(reference, rel=1e-5, abs=1e-7 * (1 + abs(value)))


@pytest.mark.parametrize(
    "spellings",
    [
        ("norm(A - U @ Z)**2", "sum((Z.T @ U.T - A.T)**2)", "trace((A - U @ Z).T @ (A - U @ Z))"),
        ("norm(M - U @ Z)**2", "sum((U @ Z - M) * (U @ Z - M))", "norm(M.T - (U @ Z).T)^2"),
        ("norm(outer(x, y))**2", "(x @ x) * sum(y**2)", "sum(outer(x, y)**2)"),
        (
            "norm(U)**2",
            "sum(rownorms(U)**2)",
            "sum(colnorms(U)**2)",
            "trace(U @ eye(U.T @ U) @ U.T)",
        ),
        ("x @ K @ y", "y @ K @ x", "trace(K @ outer(x, y))", "sum(K * outer(x, y))"),
    ],
)
def test_spellings_of_one_function_have_one_form(spellings):
    first, *others = expansion(*spellings)
    assert others == [first] * len(others)


def test_a_mask_is_not_simplified_away():
    masked, whole = expansion("norm(0 * M + U)**2", "norm(U)**2")
    assert masked != whole


@pytest.mark.parametrize(
    "formula", ["norm(U)", "sum(abs(U))", "1 / t", "sum(U**0.5)", "(sum(U) + trace(U) + t + 1)**99"]
)
def test_other_formulas_are_refused(formula):
    with pytest.raises(NotPolynomialError):
        expansion(formula)
