import numpy as np
import pytest

from bregsym import Problem
from bregsym.checker.claim import InvalidProofError
from bregsym.checker.contractions.bounds import Bounds, rational
from bregsym.checker.contractions.rule import Lemma
from bregsym.language.numeric import evaluate
from bregsym.model.traces import Expander
from tests.checker.contractions.tools import trace_value
from tests.checker.norms.tools import curvature, direction, draw, pose

WITH_DATA = [
    "norm((0 * M + 1) * (U @ Z))**2",
    "norm((0 * M + 1) * (U @ U.T))**2",
    "norm(B * (U @ Z))**2",
    "sum(P * (U @ Z)**2)",
    "sum(P**3 * B**2 * (U @ U.T)**2)",
    "norm((0 * M + 1) * (A @ U @ Z @ S))**2",
    "norm(A @ U @ Z @ X @ Y)**2",
    "norm(U @ Z @ b)**2",
    "norm((0 * c + 1) * (U @ x))**2",
]


def slack_of(problem, bound):
    terms = Expander(problem).polynomial(problem.smooth)
    return Bounds(problem, terms, bound).slack(rational(terms))


def with_directions(values, heading):
    return values | {f"~{name}": array for name, array in heading.items()}


@pytest.mark.parametrize("bound", ["norms", "means"])
@pytest.mark.parametrize("sign", "+-")
@pytest.mark.parametrize("term", WITH_DATA)
def test_the_slack_is_below_minus_the_second_derivative(term, sign, bound):
    problem, rng = pose(f"{sign}{term}".removeprefix("+")), np.random.default_rng(0)
    slack = slack_of(problem, bound)
    gain = problem.parse(Lemma(problem, problem.parse("1"), problem.smooth).gain)
    for _ in range(25):
        values = draw(problem, rng)
        heading = direction(problem, values, rng)
        s, t = (sum(np.sum(side[name] ** 2) for name in heading) for side in (values, heading))
        bounded = evaluate(gain, values) * trace_value(slack, with_directions(values, heading))
        exact = -curvature(problem.smooth, values, heading) * (s * t if bound == "means" else 1)
        assert bounded <= exact + 1e-6 * (1 + abs(exact))


def test_a_split_is_exact_for_projections():
    problem = pose(
        "norm(A @ U @ S @ Z @ X)**2 - trace(U @ S @ U.T) * norm(Z)**2 + norm(Z @ Z.T)**2"
    )
    rng, shapes = np.random.default_rng(1), {"U": (3, 2), "S": (2, 2), "Z": (2, 4)}
    values, heading = ({name: rng.normal(size=s) for name, s in shapes.items()} for _ in range(2))
    values |= {"A": np.diag([1.0, 0, 0]), "X": np.diag([1.0, 1, 0, 0])}
    arrays = with_directions(values, heading)
    for mark in ("", "~"):
        arrays[f"{mark}U+"], arrays[f"{mark}U-"] = np.split(arrays[f"{mark}U"], [1])
        arrays[f"{mark}Z+"], arrays[f"{mark}Z-"] = np.split(arrays[f"{mark}Z"], [2], axis=1)
    expected = -curvature(problem.smooth, values, heading)
    assert trace_value(slack_of(problem, "split"), arrays) == pytest.approx(expected)


@pytest.mark.parametrize(
    "function",
    [
        "norm((0 * M + 1) * (U @ Z @ X))**2",
        "norm(X.T @ S @ S @ X)**2",  # Both factors act on one dimension.
        "norm(U @ Z @ X)**2 - norm(U @ Z @ Y)**2",
        "norm(U @ Z)**2",
    ],
)
def test_a_split_needs_one_projection_for_each_dimension(function):
    with pytest.raises(InvalidProofError, match="split"):
        slack_of(pose(function), "split")


def test_a_split_cuts_no_symmetric_block():
    keys = {"smooth": "norm(A @ X @ X)**2", "data": {"A": "matrix"}}
    assert slack_of(Problem(variables={"X": "matrix"}, **keys), "split")
    with pytest.raises(InvalidProofError, match="symmetric"):
        slack_of(Problem(variables={"X": "posdef matrix"}, **keys), "split")


@pytest.mark.parametrize(
    "function",
    [
        "norm(U @ X @ Z)**2",
        "sum(B * (U @ Z)**2)",
        "sum(P * B**3 * (U @ Z)**2)",
        "sum(G * (U @ Z)**2)",
        "sum((U @ Z)**4)",
        "trace(Z.T @ U.T @ K @ U @ Z)",
        "norm(U @ X)**2 * norm(Z)**2",
        "norm(U @ Z @ abs(A))**2",
    ],
)
def test_other_terms_with_data_are_refused(function):
    with pytest.raises(InvalidProofError, match="has data"):
        slack_of(pose(function), "norms")


def test_a_split_cannot_ask_for_unbounded_work():
    terms = (f"trace({' @ '.join([name] * 12)})" for name in ("U", "Z", "S"))
    with pytest.raises(InvalidProofError, match="too many"):
        slack_of(pose(f"norm(U @ Z @ S @ X)**2 + {' + '.join(terms)}"), "split")
