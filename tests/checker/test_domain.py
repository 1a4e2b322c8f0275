import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bregsym import Problem
from bregsym.checker.claim import InvalidProofError
from bregsym.checker.domain import check_domain
from bregsym.checker.witness.instance import check_inside
from bregsym.model.curvature import Composition
from bregsym.prover.witness.inside import find_inside
from tests.reference import value_of


def with_domain(*domain, **keys):
    variables, data = {"x": "vector", "u": "scalar"}, {"A": "matrix", "b": "vector", "r": "scalar"}
    return Problem(variables=variables, data=data, domain=list(domain), **keys)


@pytest.mark.parametrize(
    "domain",
    [
        ["x > 0", "sum(x) < 1"],
        ["A @ x < b", "A @ x > 0"],
        ["norm(x - b) < r"],
        ["1 - x**2 > 0", "abs(u) < min(x)"],
        ["x @ x + exp(u) < 1/1000"],
        ["u > 1000", "u < 1000.01"],
        ["x > 3 * u + 7", "u > 11", "2 * sum(x) < 7 * u + 9"],
    ],
    ids=str,
)
def test_open_convex_domains_with_a_point_pass(domain):
    problem = with_domain(*domain)
    check_domain(problem)
    check_inside(problem, find_inside(problem))


@pytest.mark.parametrize(
    "condition",
    [
        "x >= 0",
        "u != 0",
        "u**2 > 1",
        "u * sum(x) < 1",
        "r * u**2 < 1",
        "sqrt(u) > -1",
        "1 / u < 1",
        "r > 0",
    ],
)
def test_other_sets_are_refused(condition):
    with pytest.raises(InvalidProofError, match="domain"):
        check_domain(with_domain(condition))


def test_an_empty_domain_has_no_point():
    assert find_inside(with_domain("0 < u < r", assume=["r < 0"])) is None
    for inside in (None, {"data": {}, "point": {"u": "0"}}):
        with pytest.raises(InvalidProofError):
            check_inside(with_domain("u > 0"), inside)


FORMS = [
    *(f"{name}({{}})" for name in ("abs", "exp", "log", "sqrt", "-")),
    *(f"({{}})**{p}" for p in (2, 3, 0.5, -1, -2)),
    *(f"({{}}) {op} ({{}})" for op in "+-*/"),
    *("max({}, {})", "min({}, {})", "norm({}, {})", "({0}) * log({0})"),
]
formulas = st.recursive(
    st.sampled_from(["u", "v", "a", "(u - v + a)"]),
    lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts),
    max_leaves=8,
)


@settings(max_examples=250)
@given(formulas)
def test_what_composition_calls_convex_lies_below_its_chords(formula):
    variables = {"u": "scalar", "v": "scalar"}
    problem = Problem(smooth=formula, variables=variables, data={"a": "positive"}, domain=["u > 0"])
    composition = Composition(problem, problem.domain)
    convex, concave = composition.curvature(problem.smooth)
    for ends in np.random.default_rng(0).uniform([0, -2], [2, 2], (10, 2, 2)):
        with np.errstate(all="ignore"):
            points = [*ends, ends.mean(axis=0)]
            values = [value_of(formula, {"u": u, "v": v, "a": np.float64(0.7)}) for u, v in points]
        if np.isfinite(values).all():
            gap, slack = (values[0] + values[1]) / 2 - values[2], 1e-9 * (1 + max(map(abs, values)))
            assert not convex or gap >= -slack
            assert not concave or gap <= slack
            assert not composition.nonnegative(problem.smooth) or min(values) >= 0
