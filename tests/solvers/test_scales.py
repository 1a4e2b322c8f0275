"""Starts and data of extreme scale give the optimum, and an objective that never rises."""

import numpy as np
import pytest
from scipy.special import kl_div

from bregsym import Problem, solve
from tests.solvers.test_stopping import best_of_rank, richardson_lucy

RANDOM = np.random.default_rng(1)
COUNTS = RANDOM.poisson(RANDOM.gamma(1, size=(30, 3)) @ RANDOM.gamma(1, size=(3, 20))) * 1.0
U, Z = RANDOM.random((30, 3)) + 0.1, RANDOM.random((3, 20)) + 0.1
BLUR = RANDOM.random((30, 8)) * (RANDOM.random((30, 8)) < 0.7)
PHOTONS = RANDOM.poisson(BLUR @ (20 * RANDOM.random(8))) * 1.0
GRADES = np.array([1e8, 1, 1e-8])


def never_rises(result):
    values = result.history["objective"]
    return np.all(np.diff(values) <= 1e-11 * abs(values[:-1]))


@pytest.mark.parametrize(("left", "right"), [(1e8, 1e8), (1e12, 1e12), (GRADES, 1 / GRADES)])
@pytest.mark.parametrize("method", ["auto", "bpg-lbfgs", "hals"])
def test_factors_of_the_wrong_scale_reach_the_svd(left, right, method):
    start = {"U": U * left, "Z": (Z.T * right).T}
    result = solve("mf", {"A": COUNTS}, start=start, method=method)
    assert result.status == "converged"
    assert result.objective == pytest.approx(best_of_rank(COUNTS, 3))
    assert never_rises(result)


def test_factors_that_cancel_do_not_spoil_the_objective():
    problem = Problem.load("mf").replace(kernel="anchored", update="entries")
    result = solve(problem, {"A": COUNTS}, start={"U": U * 1e6, "Z": Z * 1e6}, method="bpg")
    residual = COUNTS - result.x["U"] @ result.x["Z"]
    assert result.objective == pytest.approx(np.sum(residual**2) / 2, rel=1e-3)
    assert result.history["objective"][-2] == pytest.approx(result.objective, rel=1e-2)


def test_an_unbalanced_start_does_not_fall_into_the_saddle_at_zero():
    data = {"A": COUNTS, "lam": 0.5}
    result = solve("completion", data, start={"U": U * 1e10, "Z": Z * 1e-10})
    values = np.linalg.svd(COUNTS, compute_uv=False)
    optimum = (values @ values - np.sum((values[:3] - 0.5) ** 2)) / 2
    assert result.objective == pytest.approx(optimum)


def test_unbalanced_components_do_not_delay_the_stop():
    even = solve("kl-nmf", {"A": COUNTS}, start={"U": U, "Z": Z})
    uneven = solve("kl-nmf", {"A": COUNTS}, start={"U": U * GRADES, "Z": (Z.T / GRADES).T})
    assert uneven.objective == pytest.approx(even.objective)
    assert uneven.iterations <= 1.2 * even.iterations


def test_extrapolation_does_not_drive_a_factor_to_overflow():
    A, problem = COUNTS.copy(), Problem.load("kl-nmf").replace(kernel="anchored", update="blocks")
    A[:, 3] = 1e3 * (A[:, 3] + 1)
    result = solve(problem, {"A": A}, rank=3, dtype="float32", max_iter=400)
    assert result.status != "failed"
    assert max(block.max() for block in result.x.values()) < 1e10


@pytest.mark.parametrize("method", ["bpg", "bpg-lbfgs"])
def test_entries_may_land_on_zero_in_float32(method):
    problem = Problem.load("kl-nmf").replace(kernel="anchored", update="entries")
    result = solve(problem, {"A": COUNTS}, rank=3, method=method, dtype="float32")
    assert result.status == "converged"
    assert result.objective == pytest.approx(
        kl_div(COUNTS, result.x["U"] @ result.x["Z"]).sum(), rel=1e-5
    )


@pytest.mark.parametrize("start", [[1e30] * 8, [0] * 8, [0, 5e-324, *[1] * 6]])
def test_counts_are_fitted_from_huge_zero_and_subnormal_starts(start):
    result = solve("poisson", {"A": BLUR, "b": PHOTONS}, start={"x": start})
    assert result.objective == pytest.approx(richardson_lucy(BLUR, PHOTONS, np.ones(8)))
    assert never_rises(result)


def test_the_units_of_the_unknowns_do_not_excuse_a_rise():
    data = {"A": BLUR * np.geomspace(1e-15, 1e15, 8), "b": PHOTONS}
    assert never_rises(solve("poisson", data, max_iter=400))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_counts_that_are_all_zero_are_fitted_by_zero(dtype):
    result = solve("poisson", {"A": BLUR, "b": np.zeros(30)}, dtype=dtype)
    assert (result.status, result.objective) == ("converged", 0)
