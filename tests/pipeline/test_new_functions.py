"""Functions that have nothing but a record verify, derive, generate and print."""

import numpy as np
import pytest

import bregsym
from bregsym import Problem
from bregsym.language.numeric import evaluate
from tests.reference import value_of

LINEAR = {"variables": {"x": "vector"}, "data": {"A": "matrix"}}


@pytest.mark.parametrize(
    ("smooth", "kernel", "domain", "best"),
    [
        ("softplus(x)", "x**2 / 2", [], "1 / 4"),
        ("sinh(x)", "cosh(x)", [], "1"),
        ("log(cosh(x))", "x**2 / 2", [], "1"),
        ("expm1(-x)", "x**2 / 2", ["x > 0"], "1"),
        ("-log1p(x)", "-log(x)", ["x > 0"], "1"),
    ],
)
def test_the_best_constant(smooth, kernel, domain, best):
    problem = Problem(smooth=smooth, kernel=kernel, domain=domain, variables={"x": "scalar"})
    upper = bregsym.verify(problem, side="upper").to_dict()["upper"]
    assert value_of(upper["proved"]) == value_of(upper["at_least"]) == value_of(best)


@pytest.mark.parametrize(
    ("smooth", "L", "verdict"),
    [
        ("sum(softplus(A @ x))", "opnorm(A)**2 / 4", "proved"),
        ("sum(softplus(A @ x))", "opnorm(A)**2 / 5", "refuted"),
        ("sum(sinh(A @ x))", "opnorm(A)**2", "refuted"),
    ],
)
def test_claims_for_all_sizes(smooth, L, verdict):
    problem = Problem(smooth=smooth, kernel="norm(x)**2 / 2", **LINEAR)
    assert bregsym.verify(problem, L=L, side="upper").verdict == verdict


def test_sinh_is_convex_for_positive_x():
    problem = Problem(smooth="sinh(x)", kernel="x**2", domain="x > 0", variables={"x": "scalar"})
    assert bregsym.verify(problem, L=0, side="lower").verdict == "proved"


def test_a_loss_and_penalties_are_generated():
    penalties = {
        "u": "softplus(3 * u) + expm1(u)",
        "v": "4 * log1p(v**2) + log(cosh(v))",
        "w": "cosh(w) + sinh(w) / 2",
    }
    problem = Problem(
        smooth="sum(softplus(u) + log1p(v**2) + sinh(w) * cosh(w) + expm1(w))",
        kernel="norm(u, v, w)**2 / 2",
        regularizer=" + ".join(f"sum({penalty})" for penalty in penalties.values()),
        variables=dict.fromkeys(penalties, "vector"),
    )
    solver, grid = bregsym.generate(problem), np.linspace(-12, 12, 24001)
    C = np.array([-9, -4, -0.5, 0, 2, 8])
    point = solver.step(dict.fromkeys(penalties, C), 1.0, {})
    for name, penalty in penalties.items():
        total = f"{penalty} + C * {name} + {name}**2 / 2"
        least = value_of(total, {name: grid[:, None], "C": C}).min(axis=0)
        assert np.all(value_of(total, {name: point[name], "C": C}) <= least + 1e-12)

    for u, rest in ((-900.0, 1e-20), (900.0, 0.5)):
        start = {"u": np.array([u]), "v": np.array([rest]), "w": np.array([rest])}
        solver = bregsym.generate(problem.replace(regularizer=None))
        result = bregsym.solve(solver, {}, start=start, method="bpg-backtracking", max_iter=0)
        expected = value_of(str(problem.smooth), start)
        assert result.objective == pytest.approx(expected, rel=1e-14, abs=0)
        assert evaluate(problem.smooth, start) == pytest.approx(expected, rel=1e-14, abs=0)
