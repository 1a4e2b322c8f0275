"""Under a count constraint, the default run finds the planted support."""

import numpy as np
import pytest

from bregsym import Problem, solve
from bregsym.pipeline.solve import starting_point

FACTORS = {
    "smooth": "norm(A - U @ Z)**2 / 2",
    "variables": {"U": "matrix", "Z": "matrix"},
    "data": {"A": "matrix"},
}


def assert_monotone(result):
    F = result.history["objective"]
    assert np.all(np.diff(F) <= 1e-9 * F[:-1])


def test_a_planted_dictionary_is_recovered():
    random = np.random.default_rng(0)
    atoms = random.normal(size=(15, 20))
    atoms /= np.linalg.norm(atoms, axis=0)
    codes = random.normal(size=(20, 300)) * (random.random((20, 300)).argsort(axis=0) < 3)
    data = {"A": atoms @ codes + random.normal(size=(15, 300)) / 100}
    problem = Problem(constraints=["colnnz(Z) <= 3"], **FACTORS)
    assert np.count_nonzero(starting_point(problem, data, rank=20)["Z"], axis=0).max() <= 3
    result = solve(problem, data, rank=20, max_iter=10)
    cosines = abs(atoms.T @ result.x["U"]) / np.linalg.norm(result.x["U"], axis=0)
    assert np.mean(cosines.max(axis=1) > 0.99) >= 0.9
    assert_monotone(result)


def test_one_nonzero_in_each_row_finds_the_clusters():
    random = np.random.default_rng(0)
    labels, centres = np.arange(120) % 4, random.random((4, 12))
    A = (1 + random.random((120, 1))) * centres[labels] + random.random((120, 12)) / 20
    problem = Problem(constraints=["U >= 0", "Z >= 0", "rownnz(U) <= 1"], **FACTORS)
    result = solve(problem, {"A": A}, rank=4, max_iter=30)
    best = sum(np.sum(np.linalg.svd(A[labels == k])[1][1:] ** 2) / 2 for k in range(4))
    assert result.objective == pytest.approx(best, rel=1e-3)
    assert_monotone(result)


@pytest.mark.parametrize("seed", range(2))
def test_sparse_regression_keeps_small_coefficients_in_any_units(seed):
    random = np.random.default_rng(seed)
    A = random.normal(size=(50, 100)) + random.normal(size=(50, 1)) / 2
    b = A[:, :6] @ (np.geomspace(1, 30, 6) * random.choice([-1, 1], 6))
    problem = Problem(
        smooth="norm(A @ x - b)**2 / 2",
        constraints=["nnz(x) <= k"],
        variables={"x": "vector"},
        data={"A": "matrix", "b": "vector", "k": "count"},
    )
    data = {"A": A * np.exp(random.normal(size=100)), "b": b, "k": 6}
    np.testing.assert_array_equal(np.flatnonzero(solve(problem, data).x["x"]), range(6))


def test_a_rank_and_a_count_together_split_off_the_outliers():
    random = np.random.default_rng(0)
    low = random.normal(size=(25, 2)) @ random.normal(size=(2, 20))
    outliers = 20 * random.normal(size=low.shape) * (random.random(low.shape) < 0.06)
    problem = Problem(
        smooth="norm(A - X - S)**2 / 2",
        constraints=["rank(X) <= 2", "k >= nnz(S)"],
        variables={"X": "matrix", "S": "matrix"},
        data={"A": "matrix", "k": "count"},
    )
    result = solve(problem, {"A": low + outliers, "k": np.count_nonzero(outliers)}, max_iter=50)
    np.testing.assert_allclose(result.x["X"], low, atol=1e-3)
