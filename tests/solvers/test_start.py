import numpy as np
import pytest

from bregsym import InputError, Problem, solve
from bregsym.pipeline.solve import starting_point
from tests.solvers.cases import CASES, COMPLETION, LASSO, MF, NMF, PLANTED, grid, scalar_solver


@grid("truncated", "nonnegative", "poisson")
def test_all_methods_share_the_start(method, case):
    start = starting_point(case.problem, case.data, seed=3, **case.settings)
    result = case.solve(method=method, seed=3, max_iter=0)
    np.testing.assert_equal(result.x, start)
    other = case.solve(method=method, seed=4, max_iter=0)
    assert (other.objective == result.objective) == (case is CASES["poisson"])


@grid("truncated")
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_the_units_of_the_data_do_not_matter(method, case, factor):
    plain = case.solve(method=method, max_iter=12)
    scaled = solve(MF, {"A": factor * case.data["A"]}, rank=2, method=method, max_iter=12)
    for column, unit in (("objective", factor**2), ("stationarity", 1)):
        np.testing.assert_allclose(scaled.history[column] / unit, plain.history[column], 1e-3, 1e-7)


@grid("truncated", "nonnegative")
def test_a_zero_matrix_gives_zero(method, case):
    result = solve(case.problem, {"A": np.zeros((3, 4))}, rank=2, method=method)
    assert (result.status, result.objective) == ("converged", 0)
    assert not any(block.any() for block in result.x.values())


@grid("truncated", "nonnegative")
def test_a_matrix_of_rank_one_is_fitted_exactly(method, case):
    A = [[1, 2, 0], [3, 6, 0]]
    x = solve(case.problem, {"A": A}, rank=1, method=method).x
    np.testing.assert_allclose(x["U"] @ x["Z"], A, atol=1e-4)


@grid("truncated")
def test_the_saddle_at_zero_is_not_taken_for_a_solution(method, case):
    start = {name: 1e-9 * block for name, block in case.solve(max_iter=0).x.items()}
    result = case.solve(method=method, start=start, max_iter=3000, tol=1e-5)
    assert result.history["stationarity"][0] > 0.1
    assert result.objective == pytest.approx(case.optimum, abs=1e-3)


@grid("truncated")
def test_unbalanced_blocks_are_not_taken_for_a_solution(method, case):
    U = 1e6 * np.random.default_rng(0).standard_normal((12, 2))
    result = case.solve(method=method, start={"U": U}, max_iter=200)
    assert result.status == "max_iter" or result.objective == pytest.approx(case.optimum)


@pytest.mark.parametrize("method", ["am", "hals", "palm", "bpg-lbfgs"])
def test_unbalanced_blocks_under_constraints_are_not_taken_for_a_solution(method):
    random = np.random.default_rng(0)
    A = random.random((12, 2)) @ random.random((2, 9))
    start = {"U": 1e5 * random.random((12, 2)), "Z": 1e-5 * random.random((2, 9))}
    result = solve("nmf", {"A": A}, start=start, method=method, max_iter=200)
    assert result.status == "max_iter" or result.objective < 1e-10


def test_a_tiny_step_is_not_taken_for_convergence():
    case = CASES["lasso"]
    result = case.solve(method="bpg", L="10**30 * opnorm(A)**2", max_iter=10)
    assert result.status == "max_iter"
    assert result.stationarity == pytest.approx(case.solve(max_iter=0).stationarity)


def test_a_run_that_tends_to_zero_converges():
    result = solve(COMPLETION, {"A": PLANTED, "lam": 6}, rank=2)  # Above every singular value.
    assert result.status == "converged"
    assert not result.x["U"].any()
    quartic = scalar_solver(lambda x: x**4, lambda x: 4 * x**3)
    assert solve(quartic, start={"x": 1}).status == "converged"


def test_coming_from_far_away_does_not_end_at_zero():
    well = scalar_solver(lambda x: x**4 - 2 * x**2, lambda x: 4 * x**3 - 4 * x)
    assert solve(well, start={"x": 1e12}).objective == pytest.approx(-1)


def test_depth_eight_on_large_data_neither_overflows_nor_stalls():
    X = 1e6 * np.random.default_rng(0).standard_normal((9, 20))
    data = {"X": X, "Y": PLANTED @ X, "lam": 1}
    result = solve(Problem.load("deep-8"), data, rank=3, max_iter=300)
    assert result.objective < 1e-8 * (data["Y"] ** 2).sum()


def test_missing_blocks_are_drawn_to_match_the_given_ones():
    U = 1e5 * np.random.default_rng(0).standard_normal((12, 2))
    x = starting_point(MF, {"A": PLANTED}, start={"U": U})
    np.testing.assert_array_equal(x["U"], U)
    assert 0.3 < np.linalg.norm(U @ x["Z"]) / np.linalg.norm(PLANTED) < 3


def test_only_a_problem_without_symmetry_starts_flat():
    random = np.random.default_rng(0)
    data = {"A": random.random((9, 4)), "b": 100 * random.random(9)}
    x = starting_point("poisson", data)["x"]
    assert np.ptp(x) == 0
    assert np.mean(data["A"] @ x) == pytest.approx(data["b"].mean(), rel=0.3)
    assert np.ptp(starting_point(LASSO, {**data, "lam": 1})["x"]) == 0
    assert np.ptp(starting_point("phase-retrieval", data)["x"]) > 0  # x and -x fit equally well.
    assert np.linalg.matrix_rank(starting_point(NMF, {"A": data["A"]}, rank=2)["U"]) == 2


def test_a_result_is_a_warm_start():
    case = CASES["truncated"]
    first = case.solve(max_iter=5)
    assert case.solve(start=first).history["objective"][0] == pytest.approx(first.objective)
    assert case.solve(start=case.solve(tol=1e-10)).iterations == 1


def test_a_given_start_is_made_feasible_but_must_lie_in_the_domain():
    start = {"U": [[1.0], [-1.0]], "Z": [[1.0, 1.0]]}
    result = solve(NMF, {"A": np.ones((2, 2))}, start=start, max_iter=0)
    assert result.x["U"][1, 0] == 0
    np.testing.assert_array_equal(result.x["Z"], start["Z"])
    assert "of U was moved to meet the constraints" in result.advice
    with pytest.raises(InputError, match="outside the domain"):
        CASES["poisson"].solve(start={"x": [1, -1, 1]})


def test_a_start_on_the_edge_of_the_domain_is_moved_inside():
    case = CASES["poisson"]
    assert 0 < case.solve(start={"x": [1, 0, 1]}, max_iter=0).x["x"][1] < 1e-15
    assert case.solve(start={"x": [1, 0, 1]}).objective == pytest.approx(case.optimum)


def test_constraints_that_fix_a_blocks_size_leave_the_start_scaled_and_of_full_rank():
    problem = MF.replace(constraints=["U >= 0", "rowsums(U) == 1", "Z >= 10"])
    A = 1e4 * np.random.default_rng(0).random((12, 9))
    U, Z = starting_point(problem, {"A": A}, rank=3).values()
    np.testing.assert_allclose(U.sum(axis=1), 1)
    assert np.count_nonzero(U) > 24  # Not at the corners of the simplex.
    assert 0.5 < np.linalg.norm(U @ Z) / np.linalg.norm(A) < 2
    _, Z = starting_point(problem, {"A": 1e-8 * A}, rank=3).values()
    assert Z.min() >= 10
    assert np.linalg.matrix_rank(Z) == 3
