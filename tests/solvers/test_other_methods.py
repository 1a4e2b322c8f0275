import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

from bregsym import InputError, Problem, solve
from bregsym.catalogue import regularizers
from bregsym.solvers.methods.auto import favours_sweeps
from bregsym.solvers.methods.bpg_saga import BpgSaga
from bregsym.solvers.methods.registry import METHODS
from tests.solvers.cases import CASES, COMPLETION, LASSO, MF, NMF, grid, with_spectrum

RANDOM = np.random.default_rng(2)
A = RANDOM.random((140, 9))  # More rows than a tile of the sweeps.
START = {"U": RANDOM.random((140, 3)), "Z": RANDOM.random((3, 9))}


def nmf(method, steps, **settings):
    return solve(NMF, {"A": A}, start=START, method=method, max_iter=steps, tol=0, **settings).x


@pytest.mark.parametrize(
    ("method", "options", "inertia", "metric"),
    [
        ("palm", {}, lambda k: 0, lambda G: np.linalg.norm(G, 2)),
        ("ipalm", {}, lambda k: k / (k + 3), lambda G: np.linalg.norm(G, 2)),
        ("ipalm", {"inertia": 0.4}, lambda k: 0.4, lambda G: 1.5 * np.linalg.norm(G, 2)),
        ("bc-vmfb", {}, lambda k: 0, lambda G: G.sum(axis=0)),
    ],
)
def test_block_steps_follow_their_formulas(method, options, inertia, metric):
    def moved(k, x, before, other, data):
        y = x + inertia(k) * (x - before)
        return (y - 0.99 * (y @ other - data) @ other.T / metric(other @ other.T)).clip(0), x

    U, Z = U_before, Z_before = START["U"], START["Z"].T
    for k in range(4):
        U, U_before = moved(k, U, U_before, Z.T, A)
        Z, Z_before = moved(k, Z, Z_before, U.T, A.T)
    found = nmf(method, 4, options=options)
    np.testing.assert_allclose(found["U"] @ found["Z"], U @ Z.T, rtol=1e-9)


def test_extrapolation_pays_in_bcd():
    runs = [solve(NMF, {"A": A}, start=START, method=m, max_iter=25) for m in ("bcd", "palm")]
    assert runs[0].objective < runs[1].objective
    assert np.diff(runs[0].history["objective"]).max() <= 0


def test_hals_begins_with_one_exact_update_of_each_component():
    U, Z = START["U"].copy(), START["Z"].copy()
    for x, other, data in ((U, Z, A), (Z.T, U.T, A.T)):
        for r, row in enumerate(other):
            x[:, r] = (x[:, r] + (data - x @ other) @ row / (row @ row)).clip(0)
    np.testing.assert_allclose(nmf("hals", 1)["Z"], Z, atol=1e-12)


def test_hals_balances_the_factors_and_ends_at_a_stationary_point():
    start = {"U": 1e3 * START["U"], "Z": START["Z"] / 1e3}
    result = solve(regularizers.apply(MF, "l1"), {"A": A, "lam": 0.1}, start=start)
    assert (result.method, result.status) == ("hals", "converged")
    assert np.diff(result.history["objective"]).max() < 1e-11
    U, Z = result.x.values()
    for x, slope in ((U, (U @ Z - A) @ Z.T), (Z, U.T @ (U @ Z - A))):
        assert abs(slope).max() < 0.1 + 1e-4
        np.testing.assert_allclose(slope[x != 0], -0.1 * np.sign(x[x != 0]), atol=1e-4)


def test_am_minimizes_each_block():
    found = nmf("am", 1)
    np.testing.assert_allclose(found["U"], [nnls(START["Z"].T, row)[0] for row in A], atol=1e-4)
    gaps = np.where(np.random.default_rng(0).random(A.shape) < 0.5, np.nan, A)
    U = solve(COMPLETION, {"A": gaps, "lam": 0.3}, start=START, method="am", max_iter=1).x["U"]
    for row, u in zip(gaps, U, strict=True):
        Z = START["Z"][:, seen := ~np.isnan(row)]
        np.testing.assert_allclose((Z @ Z.T + 0.3 * np.eye(3)) @ u, Z @ row[seen], atol=1e-8)


@pytest.mark.parametrize("method", ["am", "palm", "ipalm", "bcd", "bc-vmfb"])
def test_a_penalty_on_singular_values_shrinks_them(method):
    problem = Problem(
        smooth="norm(A - X)**2 / 2",
        regularizer="2 * sum(svals(X))",
        variables={"X": "matrix"},
        data={"A": "incomplete matrix"},
    )
    found = solve(problem, {"A": with_spectrum(np.array([5, 4, 1]))}, method=method).x["X"]
    np.testing.assert_allclose(found, with_spectrum(np.array([3, 2, 0])), atol=1e-5)


@pytest.mark.parametrize("method", ["am", "hals", "palm", "ipalm", "bcd", "bc-vmfb"])
def test_deep_networks_reach_the_truncated_svd(method):
    data = {"Y": CASES["truncated"].data["A"], "X": 2 * np.eye(9), "lam": 1e-9}
    result = solve("deep-3", data, rank=2, method=method, tol=1e-6)
    assert result.objective == pytest.approx(CASES["truncated"].optimum, abs=1e-5)


@pytest.mark.parametrize("method", ["bpg-saga", "bpg-sarah"])
def test_variance_reduction_reaches_the_full_batch_answer(method):
    case = CASES["lasso"]
    result = case.solve(method=method)
    assert (result.status, result.proved, result.L) == ("converged", False, None)
    np.testing.assert_allclose(result.x["x"], case.solve().x["x"], atol=1e-5)
    start = {"x": np.ones(4)}
    runs = [case.solve(method=method, start=start, max_iter=3, seed=seed) for seed in (0, 0, 1)]
    assert runs[0].objective == runs[1].objective != runs[2].objective


def test_the_saga_estimate_is_unbiased_with_a_stale_table(monkeypatch):
    case, means, step = CASES["lasso"], [], BpgSaga.step
    design, b, _ = case.data.values()

    class Fixed:
        def __init__(self, index):
            self.integers = lambda *_, size: [index]

    def spy(self):
        step(self)
        if self.run.iteration == 2 and not self.rejections:
            table, estimates = self.table.copy(), []
            for index in range(len(table)):
                self.table[:], self.run.random = table, Fixed(index)
                estimates.append(next(self.estimates(np.ones(4))).copy())
            means.append(np.mean(estimates, axis=0))

    monkeypatch.setattr(BpgSaga, "step", spy)
    case.solve(method="bpg-saga", max_iter=3)
    np.testing.assert_allclose(means, [design.T @ (design.sum(axis=1) - b)])


@pytest.mark.parametrize(
    ("method", "problem", "reason"),
    [
        ("palm", Problem.load("symmetric"), "not a least squares term in U"),
        ("bc-vmfb", Problem.load("poisson"), "quadratic in each block"),
        ("bcd", MF.replace(smooth="norm(A - U @ Z)**2 - norm(U)**2"), "may be negative"),
        ("ipalm", MF.replace(domain=["U > 0"]), "domain"),
        ("bpg-sgd", Problem.load("symmetric"), "sum over"),
        ("bpg-saga", MF.replace(smooth="sum((A - mean(A) - U @ Z)**2)"), "sum over"),
    ],
)
def test_a_mismatch_is_reported_before_the_data_are_read(method, problem, reason):
    with pytest.raises(InputError, match=f"{method} does not suit.*{reason}"):
        solve(problem, method=method)


def test_auto_chooses_by_structure():
    respelled = Problem(
        smooth="sum(0.5 * (H.T @ W.T - V)^2)",
        regularizer="sum(abs(W)) / 10 + 2 * sum(H)",
        constraints=["0 <= H <= 1"],
        variables={"H": "matrix", "W": "matrix"},
        data={"V": "matrix"},
    )
    assert all(map(favours_sweeps, (MF, NMF, respelled, regularizers.apply(MF, "l1"))))
    assert not any(map(favours_sweeps, (regularizers.apply(MF, "mcp"), COMPLETION, LASSO)))


def test_a_method_without_a_kernel_searches_for_no_proof(monkeypatch):
    monkeypatch.setattr("bregsym.pipeline.plan.guarantee", pytest.fail)
    problem = NMF.replace(kernel="sum(cos(U @ Z))")
    result = solve(problem, {"A": A}, rank=2, method="palm", max_iter=2)
    assert (result.method, result.proved, result.kernel) == ("palm", False, "norm(U, Z)**2 / 2")


@grid("nonnegative")
def test_a_sparse_matrix_is_never_made_dense(method, case, monkeypatch):
    data = A * (A > 0.6)
    expected = solve(case.problem, {"A": data}, start=START, method=method, max_iter=1)
    stored = sparse.csr_array(data)
    if "batches" not in METHODS[method].extras:  # A batch of one column is no wider than the rank.
        monkeypatch.setattr(sparse.csr_array, "toarray", pytest.fail)
    found = solve(case.problem, {"A": stored}, start=START, method=method, max_iter=1)
    assert found.objective == pytest.approx(expected.objective, rel=1e-3)


@grid("truncated", where=lambda method: method.name != "bpg")
def test_any_array_layout_and_blocks_that_fall_to_zero(method, case):
    def fit(data, **settings):
        result = solve(case.problem, {"A": data}, rank=1, method=method, **settings)
        assert result.status != "failed"
        return result.x["U"] @ result.x["Z"]

    exact = np.asfortranarray([[1.0, 2, 0], [3, 6, 0]])
    frozen = np.ascontiguousarray(exact)
    frozen.flags.writeable = False
    np.testing.assert_array_equal(fit(exact, max_iter=3), fit(frozen, max_iter=3))
    start = {"U": np.ones((3, 1)), "Z": np.ones((1, 2))}
    np.testing.assert_allclose(fit(np.zeros((3, 2)), start=start, max_iter=100), 0, atol=1e-2)


@grid("planted", where=lambda method: bool(method.extras or method.derived_update))
def test_observed_zeros_count_and_empty_rows_do_no_harm(method, case):
    stored = sparse.csr_array(([0.0, 0, 0, 3], [0, 1, 0, 1], [0, 2, 2, 4]), (3, 3))
    stored.data.flags.writeable = False
    x = solve(case.problem, {"A": stored, "lam": 1}, rank=1, method=method, max_iter=300).x
    np.testing.assert_allclose(x["U"] @ x["Z"], [[0, 0, 0], [0, 0, 0], [0, 2, 0]], atol=0.05)


@grid("truncated", where=lambda method: bool(method.extras or method.derived_update))
def test_float32_runs_in_float32(method, case):
    result = case.solve(method=method, dtype="float32", max_iter=200)
    assert result.x["U"].dtype == np.float32
    assert result.objective == pytest.approx(case.optimum, rel=1e-3)


@grid("truncated", where=lambda method: bool(method.extras or method.derived_update))
def test_nan_from_the_module_fails_the_run(method, case, monkeypatch):
    def poison(now):
        if now.iteration == 2:
            methods[0].run.data["A"][0, 0] = np.nan
            for totals, _ in getattr(getattr(methods[0], "batches", None), "parts", ()):
                monkeypatch.setattr(totals[0], "gradient", lambda _, out: out.fill(np.nan))

    methods, step = [], METHODS[method].step
    monkeypatch.setattr(METHODS[method], "step", lambda s: (methods.append(s), step(s)))
    data = {"A": case.data["A"].copy()}
    result = solve(case.problem, data, rank=2, method=method, callback=poison)
    assert result.status == "failed"
    assert np.isfinite(result.x["U"]).all()
