"""Runs on the simplex of D-optimal design, the posdef cone and orthonormal columns."""

import numpy as np
import pytest

import bregsym
from bregsym.data import saved
from bregsym.data.prediction import Predictor
from bregsym.errors import InputError

PRECISION = bregsym.Problem(
    smooth="trace(S @ X) - logdet(X)", variables={"X": "posdef matrix"}, data={"S": "posdef matrix"}
)


def covariance(condition):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    return basis * np.geomspace(1, condition, 6) @ basis.T


def largest_variance(H, x):
    """It is the number of rows at the optimum, and larger elsewhere (Kiefer and Wolfowitz)."""
    return np.max(np.sum(H * np.linalg.solve(H * x @ H.T, H), axis=0))


DESIGNS = {
    "normal": lambda rng: rng.normal(size=(6, 200)),
    "heavy tails": lambda rng: rng.standard_t(2, size=(10, 500)),
    "uneven rows": lambda rng: rng.normal(size=(4, 60)) * [[1e-6], [1], [1e3], [1e7]],
    "cubic": lambda rng: np.vander(np.linspace(-1, 1, 101), 4).T,
    "square": lambda rng: rng.normal(size=(3, 3)),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_an_optimal_design(name):
    H = DESIGNS[name](np.random.default_rng(0))
    result = bregsym.solve("d-optimal", {"H": H})
    x = result.x["x"]
    assert (result.status, result.proved, result.L) == ("converged", True, 1)
    assert x.min() > 0
    assert x.sum() == pytest.approx(1)
    assert largest_variance(H, x) == pytest.approx(len(H), rel=1e-4)
    assert np.diff(result.history["objective"]).max() <= 1e-12


def test_an_a_optimal_design_runs_without_a_proof():
    H = DESIGNS["normal"](np.random.default_rng(2))
    problem = bregsym.Problem.load("d-optimal").replace(smooth="trace(inv(H @ diag(x) @ H.T))")
    result = bregsym.solve(problem, {"H": H})
    sensitivity = np.sum(np.linalg.solve(H * result.x["x"] @ H.T, H) ** 2, axis=0)
    assert (result.status, result.proved) == ("converged", False)
    assert sensitivity.max() == pytest.approx(result.objective, rel=1e-4)


def test_a_design_leaves_the_face_on_which_it_starts():
    H = DESIGNS["normal"](np.random.default_rng(1))
    result = bregsym.solve("d-optimal", {"H": H}, start={"x": (np.arange(200) < 6) / 6})
    assert largest_variance(H, result.x["x"]) == pytest.approx(6, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_points_that_do_not_span_the_space_are_refused(seed):
    H = np.random.default_rng(seed).normal(size=(4, 30))
    H[3] = H[0] - 0.3 * H[1]
    with pytest.raises(InputError, match=r"H @ diag\(x\) @ H.T is not positive definite"):
        bregsym.solve("d-optimal", {"H": H})


@pytest.mark.parametrize("method", ["auto", "bpg", "bpg-inertial", "cocain"])
@pytest.mark.parametrize("condition", [10, 1e6])
def test_a_precision_matrix(method, condition):
    S = covariance(condition)
    result = bregsym.solve(PRECISION, {"S": S}, method=method)
    X = result.x["X"]
    assert (result.status, result.proved) == ("converged", True)
    np.testing.assert_array_equal(X, X.T)
    np.testing.assert_allclose(np.linalg.eigvals(X @ S), 1, rtol=1e-3)


def test_a_small_eigenvalue_does_not_hide_from_the_stopping_test():
    S = covariance(1e6)
    values, vectors = np.linalg.eigh(S)
    start = vectors / (values * [2, 1, 1, 1, 1, 1]) @ vectors.T
    result = bregsym.solve(PRECISION, {"S": S}, start={"X": start}, max_iter=0, tol=1e-5)
    assert result.stationarity > 1e-5


def test_a_saved_result_is_a_start(tmp_path):
    data = {"S": covariance(100)}
    result = bregsym.solve(PRECISION, data, max_iter=2)
    saved.save(tmp_path / "fit", result, Predictor(PRECISION, result.x))
    again = bregsym.solve(PRECISION, data, start=saved.load(tmp_path / "fit").result, max_iter=0)
    assert again.objective == result.objective
    with pytest.raises(InputError, match="outside the domain"):
        bregsym.solve(PRECISION, data, start={"X": -np.eye(6)})
    with pytest.raises(InputError, match="not positive definite"):
        bregsym.solve(PRECISION, {"S": np.ones((6, 6))})


def test_the_nearest_semidefinite_matrix():
    G = covariance(100) - 10 * np.eye(6)
    keys = {"smooth": "norm(X - S)**2 / 2", "kernel": "norm(X)**2 / 2", "data": {"S": "matrix"}}
    result = bregsym.solve(PRECISION.replace(**keys), {"S": G})
    assert result.status == "converged"
    assert result.objective == pytest.approx(np.sum(np.linalg.eigvalsh(G).clip(max=0) ** 2) / 2)


def test_principal_components():
    problem = bregsym.Problem(
        smooth="-norm(A @ U)**2",
        constraints=["U.T @ U == eye(U.T @ U)"],
        variables={"U": "matrix"},
        data={"A": "matrix"},
    )
    A = np.random.default_rng(0).normal(size=(30, 8))
    result = bregsym.solve(problem, {"A": A}, rank=3)
    assert result.status == "converged"
    assert result.objective == pytest.approx(-np.sum(np.linalg.svd(A)[1][:3] ** 2))
