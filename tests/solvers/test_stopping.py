"""A run that says "converged" leaves nothing to gain, at any scale of the data or the start."""

import numpy as np
import pytest
from scipy.special import kl_div

from bregsym import Problem, solve
from tests.solvers.cases import CASES, LASSO


def spoiled(A, how, factor):
    A = A.copy()
    if how == "column":
        A[:, 0] *= factor
    elif how == "offset":
        A += factor
    elif how == "cell":
        A[1, 2] = factor
    elif how == "graded":
        A *= np.geomspace(1, factor, A.shape[1])
    return A


def low_rank(seed):
    random = np.random.default_rng(seed)
    A = random.normal(size=(40, 3)) @ random.normal(size=(3, 20))
    return A + random.normal(size=A.shape) / 100


def best_of_rank(A, rank):
    return np.sum(np.linalg.svd(A.astype(float), compute_uv=False)[rank:] ** 2) / 2


def richardson_lucy(A, b, x):
    for _ in range(3000):
        x = x * (A.T @ (b / (A @ x))) / A.sum(axis=0)
    return np.sum(A @ x - b * np.log(A @ x))


@pytest.mark.parametrize("how", ["column", "offset", "cell", "graded"])
@pytest.mark.parametrize(
    ("dtype", "factor"), [("float64", 1e5), ("float64", 1e7), ("float32", 100)]
)
def test_no_part_of_the_data_hides_another(how, dtype, factor):
    A = spoiled(low_rank(0), how, factor).astype(dtype)
    rank = 3 + (how in ("offset", "cell"))
    result = solve("mf", {"A": A}, rank=rank, dtype=dtype)
    assert result.status == "converged"
    assert result.objective == pytest.approx(best_of_rank(A, rank), rel=2e-4)


@pytest.mark.parametrize("method", ["bpg-inertial", "am", "hals", "palm"])
@pytest.mark.parametrize("how", ["column", "offset", "cell"])
def test_a_method_that_stalls_says_so(method, how):
    A = spoiled(low_rank(1), how, 1e5)
    result = solve("mf", {"A": A}, rank=3, method=method, max_iter=60)
    if result.objective > 1.0001 * best_of_rank(A, 3):
        assert result.status == "max_iter"
        assert result.stationarity > 1e-7


@pytest.mark.parametrize("seed", range(3))
def test_a_large_column_hides_nothing_under_bounds(seed):
    random = np.random.default_rng(seed)
    A = spoiled(random.random((30, 3)) @ random.random((3, 20)), "column", 1e4)
    result = solve("nmf", {"A": A}, rank=3, seed=seed, max_iter=200)
    assert result.status == "max_iter" or result.objective < 1e-10


@pytest.mark.parametrize("method", ["auto", "bpg-lbfgs", "bpg-backtracking", "bpg"])
@pytest.mark.parametrize("tiny", [1e-9, 1e-40])
def test_a_kernel_does_not_hide_an_entry_near_its_boundary(method, tiny):
    data = {"A": [[1, 1], [1, 0]], "b": [10, 1]}
    result = solve("poisson", data, start={"x": [5.5, tiny]}, method=method, max_iter=100)
    if method in ("auto", "bpg-lbfgs"):
        assert result.status == "converged"
        assert result.objective == pytest.approx(11 - 10 * np.log(10))
    else:
        assert result.status == "max_iter"
        assert result.stationarity > 1e-3


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("seed", range(3))
def test_counts_are_fitted_from_a_start_of_any_scale(seed, dtype):
    random = np.random.default_rng(seed)
    A = random.random((30, 6))
    b = random.poisson(A @ (20 * random.random(6))).astype(float)
    start = {"x": 10.0 ** random.integers(-14, 4, 6)}
    result = solve("poisson", {"A": A, "b": b}, start=start, method="bpg-lbfgs", dtype=dtype)
    assert result.status == "converged"
    assert result.objective == pytest.approx(richardson_lucy(A, b, np.ones(6)), rel=1e-5)


@pytest.mark.parametrize("method", ["bpg-lbfgs", "bpg-inertial", "hals"])
def test_the_units_of_one_unknown_do_not_hide_another(method):
    random = np.random.default_rng(0)
    Q, scales = np.linalg.qr(random.normal(size=(12, 4)))[0], np.array([1e6, 1, 1, 1e-4])
    b = Q @ [1e5, 2, -3, 4] + random.normal(size=12)
    kept = np.maximum(abs(Q.T @ b) - 1e-6 / scales, 0)  # Each coefficient shrinks on its own.
    optimum = np.sum((Q @ (np.sign(Q.T @ b) * kept) - b) ** 2) / 2 + 1e-6 * np.sum(kept / scales)
    result = solve(LASSO, {"A": Q * scales, "b": b, "lam": 1e-6}, method=method, max_iter=100)
    assert (result.status == "converged") == (result.objective < 1.0001 * optimum)


def test_a_light_regularizer_is_not_hidden_by_the_loss():
    A, lam = low_rank(2), 1e-7
    left, values, right = np.linalg.svd(A, full_matrices=False)
    start = {"U": 3 * left[:, :3] * values[:3], "Z": right[:3] / 3}
    data = {"A": start["U"] @ start["Z"], "lam": lam}
    result = solve("completion", data, start=start, method="palm", max_iter=50)
    assert result.objective > 2 * lam * values[:3].sum()  # Balanced factors would halve it.
    assert result.status == "max_iter"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_factors_with_exact_zeros_converge_and_serve_as_a_start(dtype):
    random = np.random.default_rng(0)
    A = random.poisson(5 * random.gamma(0.5, size=(20, 2)) @ random.gamma(0.5, size=(2, 15)))
    A[3], A[:, 2] = 0, 0
    result = solve("kl-nmf", {"A": A}, rank=2, dtype=dtype)
    assert result.status == "converged"
    again = solve("kl-nmf", {"A": A}, start=result, max_iter=0)
    assert again.objective == pytest.approx(result.objective, rel=1e-5)
    U, Z = (block.astype(float) + 1e-6 for block in result.x.values())
    for _ in range(1000):  # Lee and Seung's updates.
        U *= (A / (U @ Z + 1e-300)) @ Z.T / Z.sum(axis=1)
        Z *= U.T @ (A / (U @ Z + 1e-300)) / U.sum(axis=0)[:, None]
    assert kl_div(A, U @ Z).sum() == pytest.approx(result.objective, rel=1e-5)


def test_a_barrier_on_the_simplex_hides_nothing():
    problem = Problem(
        smooth="norm(x - b)**2 / 2",
        kernel="sum(x * log(x))",
        domain=["x > 0"],
        constraints=["sum(x) == 1"],
        variables={"x": "vector"},
        data={"b": "vector"},
    )
    settings = {"start": {"x": [0.5, 0.5, 1e-30]}, "method": "bpg-backtracking"}
    result = solve(problem, {"b": [1.2, 1.2, 1.6]}, **settings)
    assert result.status == "converged"
    np.testing.assert_allclose(result.x["x"], [0.2, 0.2, 0.6], atol=1e-6)


def test_a_run_that_is_still_falling_is_seldom_measured(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "bregsym.solvers.stationarity.Stationarity.estimate",
        lambda self, at: seen.append(self.run.iteration) or 1.0,
    )
    CASES["poisson"].solve(method="bpg", max_iter=40, tol=0)
    assert seen == [0, 16, 32, 40]
