import numpy as np
import pytest

from bregsym import InputError, solve
from bregsym.solvers.methods.cocain import Cocain
from bregsym.solvers.methods.registry import METHODS
from tests.solvers.cases import CASES, COMPLETION, LASSO, MF, PLANTED, grid, scalar_solver

ADAPTIVE = ["bpg-backtracking", "cocain", "bpg-inertial", "bpg-lbfgs"]


@grid()
def test_reaches_the_known_optimum(method, case):
    steps, gap = (500, 2e-3) if method == "bpg-sgd" else (6000, 1e-4)  # Its noise dies slowly.
    result = case.solve(method=method, max_iter=steps, tol=1e-6)
    assert result.method == method
    assert result.status in ("converged", "max_iter")
    assert result.objective == pytest.approx(case.optimum, abs=gap)
    history = result.history["objective"]
    assert len(history) == result.iterations + 1
    assert history[-1] == result.objective
    if METHODS[method].descends:
        assert np.diff(history).max() <= 1e-13 * abs(history).max()


@grid("truncated", "nonnegative", "poisson", where=lambda method: method.name in ADAPTIVE)
def test_line_searches_survive_rounding(method, case):
    result = case.solve(method=method, max_iter=1200, tol=0)
    assert result.status != "failed"
    assert result.stationarity < 1e-10


def test_completion_recovers_the_hidden_entries():
    x = CASES["planted"].solve().x
    np.testing.assert_allclose(x["U"] @ x["Z"], PLANTED, atol=1e-5)


def test_auto_descends_and_is_named():
    for name, case in CASES.items():
        result = case.solve()
        assert METHODS[result.method].descends
        # A weight of 1e-9 is all that balances the planted factors, and that takes long.
        assert result.status == "converged" or name == "planted"
        assert result.objective == pytest.approx(case.optimum, abs=1e-7)


def test_bpg_takes_the_step_099_over_L():
    case = CASES["lasso"]
    A, b, lam = case.data.values()
    start = np.array([1.0, -2, 3, 0])
    result = case.solve(method="bpg", start={"x": start}, max_iter=1)
    assert result.proved
    assert 9 <= result.L <= 9 * (1 + 1e-6)  # The largest column has length 3.
    tau = 0.99 / result.L
    moved = start - tau * A.T @ (A @ start - b)
    np.testing.assert_allclose(
        result.x["x"], np.sign(moved) * np.maximum(abs(moved) - tau * lam, 0)
    )


def test_a_constant_step_needs_a_proof_and_backtracking_says_when_it_has_none():
    case = CASES["lasso"]
    with pytest.raises(InputError, match="not proved"):
        case.solve(method="bpg", L="1")
    result = case.solve(method="bpg-backtracking", L="1")
    assert (result.proved, result.L, result.status) == (False, None, "converged")
    assert "No constant is proved" in result.advice


def test_cocain_meets_its_conditions_and_its_lyapunov_function_falls(monkeypatch):
    A, seen, step = CASES["truncated"].data["A"], [], Cocain.step
    kernel = "3 * (norm(U, Z)**2 / 2)**2 + norm(A) * norm(U, Z)**2 / 2"

    def spy(self):
        step(self)
        seen.append((self.ahead.point.copy(), self.run.next.point.copy(), self.lower, self.upper))

    def f(x):
        U, Z = x[:24].reshape(12, 2), x[24:].reshape(2, 9)
        R = U @ Z - A
        return (R**2).sum() / 2, np.concatenate([(R @ Z.T).ravel(), (U.T @ R).ravel()])

    def h(x):
        s, c = x @ x, np.linalg.norm(A)
        return 3 * s**2 / 4 + c * s / 2, (3 * s + c) * x

    def D(function, x, y):
        return function(x)[0] - function(y)[0] - function(y)[1] @ (x - y)

    monkeypatch.setattr(Cocain, "step", spy)
    delta, eps, slack = 0.9, 0.01, 1e-11
    settings = {"rank": 2, "method": "cocain", "options": {"delta": delta, "eps": eps}}
    solve(MF.replace(kernel=kernel), {"A": A}, max_iter=40, **settings)
    lyapunov = []
    for (_, before, _, _), (_, x, _, upper_before), (y, new, lower, upper) in zip(
        seen, seen[1:], seen[2:], strict=False
    ):
        assert np.linalg.norm(y - x) > 0.1 * np.linalg.norm(x - before)
        assert (delta - eps) * D(h, before, x) >= (1 + lower / upper_before) * D(h, x, y) - slack
        assert D(f, x, y) >= -lower * D(h, x, y) - slack
        assert D(f, new, y) <= upper * D(h, new, y) + slack
        assert upper >= upper_before
        np.testing.assert_allclose(h(new)[1], h(y)[1] - f(y)[1] / upper, atol=1e-9)
        lyapunov.append(
            (f(x)[0] - CASES["truncated"].optimum) / upper_before + delta * D(h, before, x)
        )
    assert np.diff(lyapunov).max() < slack


def test_cocains_lyapunov_function_falls_under_a_nonconvex_regularizer(monkeypatch):
    problem = LASSO.replace(regularizer="lam * nnz(x)")
    steps, step = [], Cocain.step

    def spy(self):
        step(self)
        steps.append((self.run.next.point.copy(), self.upper))

    monkeypatch.setattr(Cocain, "step", spy)
    for seed in range(20):
        random = np.random.default_rng(seed)
        A, b, start = (random.normal(size=shape) for shape in ((8, 12), 8, 12))
        steps[:] = [(start, np.inf)]
        data = {"A": A, "b": b, "lam": 0.3}
        solve(problem, data, start={"x": start}, method="cocain", max_iter=30)
        points, uppers = (np.array(column) for column in zip(*steps, strict=True))
        F = np.sum((points @ A.T - b) ** 2, axis=1) / 2 + 0.3 * np.count_nonzero(points, axis=1)
        distances = np.sum(np.diff(points, axis=0, prepend=[start]) ** 2, axis=1) / 2
        # This gives the decrease for any lower bound on F, since `upper` never falls.
        assert np.all(np.diff(F) / uppers[1:] + 0.9 * np.diff(distances) <= 1e-12)


@pytest.mark.parametrize("method", ["bpg-backtracking", "bpg-inertial", "bpg-lbfgs"])
def test_rounding_of_a_large_part_does_not_let_the_objective_rise(method):
    random = np.random.default_rng(0)
    U, Z = random.random((30, 3)), random.random((3, 20))
    A, sizes = U @ Z + random.normal(size=(30, 20)) / 100, np.array([1e7, 1e9, 1e11])
    unbalanced = {"U": U / sizes, "Z": (Z + 0.1) * sizes[:, None]}
    offset = {"U": np.c_[U + 0.01, np.full(30, 1e3)], "Z": np.r_[Z, np.full((1, 20), 1e3)]}
    for problem, data, start in (("nmf", A, unbalanced), ("mf", A + 1e6, offset)):
        F = solve(problem, {"A": data}, start=start, method=method, max_iter=60).history[
            "objective"
        ]
        assert np.all(np.diff(F) <= 1e-5 * F[:-1])


@pytest.mark.parametrize("method", ADAPTIVE)
@pytest.mark.parametrize("start", [1e-4, 1e4])
def test_burg_steps_that_do_not_exist_are_shortened(method, start):
    case = CASES["poisson"]
    result = case.solve(method=method, start={"x": [start, 1, 1 / start]}, max_iter=300)
    assert result.status != "failed"
    assert result.x["x"].min() > 0
    assert result.objective < result.history["objective"][0]


@pytest.mark.parametrize("method", ADAPTIVE)
def test_an_objective_that_is_unbounded_below_fails(method):
    solver = scalar_solver(lambda x: -(x**4), lambda x: -4 * x**3)
    result = solve(solver, method=method, start={"x": 1})
    assert result.status == "failed"
    assert "unbounded" in result.advice
    assert np.isfinite([result.x["x"], result.objective]).all()


@pytest.mark.parametrize("method", ADAPTIVE)
def test_nan_fails_and_keeps_the_last_finite_iterate(method):
    solver = scalar_solver(lambda x: x**2 + 0 * np.sqrt(x - 1), lambda x: 2 * x)
    result = solve(solver, method=method, start={"x": 3})
    assert result.status == "failed"
    assert "NaN" in result.advice
    assert result.x["x"] >= 1
    assert solve(solver, method=method, start={"x": 0}).status == "failed"


def test_the_preconditioner_evens_out_skewed_counts(monkeypatch):
    random = np.random.default_rng(0)
    rates = np.outer(*(np.geomspace(0.1, 1, n) for n in (500, 400)))
    ratings = (1 + random.random((500, 5))) @ random.random((5, 400)) + random.normal(
        size=rates.shape
    )
    data = {"A": np.where(random.random(rates.shape) < rates, ratings, np.nan), "lam": 3}
    settings = {"rank": 5, "method": "bpg-lbfgs", "tol": 1e-3}
    fast = solve(COMPLETION, data, **settings)
    monkeypatch.setattr(
        "bregsym.solvers.quasi_newton.directions.find_preconditioner", lambda *_: None
    )
    plain = solve(COMPLETION, data, **{**settings, "tol": 0, "max_iter": 2 * fast.iterations})
    assert fast.status == "converged"
    assert fast.objective < plain.objective
