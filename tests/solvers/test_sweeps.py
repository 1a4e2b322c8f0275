"""Derived block and entry updates, against their formulas and against SciPy."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, sparse

from bregsym import InputError, Problem, derive, generate, solve, verify
from bregsym.runtime import threads

RANDOM = np.random.default_rng(3)
MEANS = RANDOM.gamma(1, size=(19, 3)) @ RANDOM.gamma(1, size=(3, 11))
COUNTS = RANDOM.poisson(MEANS / 3).astype(float)
COUNTS[4] = 0
LEVELS = MEANS + RANDOM.random(MEANS.shape) + 0.1
NOISY = MEANS - 3 + RANDOM.standard_t(2, MEANS.shape) / 5
SEEN = RANDOM.random(MEANS.shape) < 0.7
START = {"U": RANDOM.random((19, 3)) + 0.1, "Z": RANDOM.random((3, 11)) + 0.1}
FACTORS = {"U": "matrix", "Z": "matrix"}
PATH = np.diff(np.eye(19), axis=0)


def derived(problem, update="entries"):
    problem = Problem.load(problem) if isinstance(problem, str) else problem
    return problem.replace(kernel="anchored", update=update)


def after(steps, problem, data, **settings):
    return solve(problem, data, start=START, method="bpg", max_iter=steps, tol=0, **settings)


def by_entries(A, move):
    """One pass over the entries of U and then of Z. `move(a, m, z)` is an entry's step."""
    U, Z = START["U"].copy(), START["Z"].copy()
    for x, other, data in ((U, Z, A), (Z.T, U.T, A.T)):
        for i, k in np.ndindex(x.shape):
            x[i, k] = max(x[i, k] + move(data[i], x[i] @ other, other[k]), 0)
    return U, Z


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_entry_under_the_kl_loss_takes_the_damped_newton_step(form):
    def move(a, m, z):
        ratios = z[a > 0] / m[a > 0]
        g, H = z.sum() - a[a > 0] @ ratios, a[a > 0] @ ratios**2
        return -g / (H + ratios.max() * max(g, 0)) if a.any() else -np.inf

    result = after(1, derived("kl-nmf"), {"A": form(COUNTS)})
    U, Z = by_entries(COUNTS, move)
    np.testing.assert_allclose(result.x["Z"], Z, atol=1e-12)
    seen, model = COUNTS[COUNTS > 0], (U @ Z)[COUNTS > 0]
    assert result.objective == pytest.approx(seen @ np.log(seen / model) + np.sum(U @ Z - COUNTS))
    assert (result.proved, result.kernel, result.update) == (True, "anchored", "entries")


def test_an_entry_under_the_itakura_saito_loss():
    def move(a, m, z):
        g, H, rho = z @ (1 / m - a / m**2), a / m @ (z / m) ** 2, (z / m).max()
        return ((1 + g * rho / H) ** -0.5 - 1) / rho if g > 0 else -g / (2 * H)

    found = after(1, derived("is-nmf"), {"A": LEVELS}).x["Z"]
    np.testing.assert_allclose(found, by_entries(LEVELS, move)[1], atol=1e-12)


def test_blocks_under_the_kl_loss_are_lee_and_seungs_updates():
    U, Z = START.values()
    for _ in range(5):
        U = U * ((LEVELS / (U @ Z)) @ Z.T) / Z.sum(axis=1)
        Z = Z * (U.T @ (LEVELS / (U @ Z))) / U.sum(axis=0)[:, None]
    found = after(5, derived("kl-nmf", "blocks"), {"A": LEVELS}).x
    np.testing.assert_allclose(found["U"] @ found["Z"], U @ Z, rtol=1e-10)


def test_blocks_under_hubers_loss_are_reweighted_least_squares():
    data = {"A": np.where(SEEN, NOISY, np.nan), "lam": 0.3, "delta": 0.5}
    found = after(1, derived("huber-completion", "blocks"), data).x["U"]
    U, Z = START.values()
    weights = SEEN * np.minimum(1, 0.5 / abs(NOISY - U @ Z))
    for w, a, u in zip(weights, NOISY, found, strict=True):
        np.testing.assert_allclose((Z * w @ Z.T + 0.3 * np.eye(3)) @ u, Z * w @ a, atol=1e-8)


@pytest.mark.parametrize("A", [LEVELS, np.where(SEEN, LEVELS, np.nan)])
def test_a_scalar_argument_counts_once_for_each_entry_of_its_loss(A):
    kind = "incomplete matrix" if np.isnan(A).any() else "matrix"
    problem = Problem(smooth="norm(A - x @ x)**2", variables={"x": "vector"}, data={"A": kind})
    result = solve(derived(problem, "blocks"), {"A": A}, start={"x": np.ones(3)}, method="bpg")
    F, x = result.history["objective"], result.x["x"]
    assert result.proved and np.all(np.diff(F) <= 1e-12 * F[:-1])
    assert x @ x == pytest.approx(np.nanmean(A), rel=1e-3)


NEW_LOSSES = {
    "weights, a mask and biases": (
        {
            "smooth": "sum(W * log(1 + (A - U @ Z - outer(b, ones(c)) - outer(ones(b), c))**2))",
            "regularizer": "norm(U, Z, b, c)**2 / 4",
            "variables": {**FACTORS, "b": "vector", "c": "vector"},
            "data": {"A": "incomplete matrix", "W": "nonnegative matrix"},
        },
        {"A": np.where(SEEN, NOISY, np.nan), "W": LEVELS},
        lambda U, Z, b, c: (
            np.sum(SEEN * LEVELS * np.log1p((NOISY - U @ Z - b[:, None] - c) ** 2))
            + sum(np.sum(x**2) for x in (U, Z, b, c)) / 4
        ),
    ),
    "a graph and a ridge beside a pole, and no domain": (
        {
            "smooth": "sum(A / sqrt(U @ Z) + sqrt(U @ Z)) + trace(U.T @ G @ U)",
            "regularizer": "norm(Z)**2 / 10",
            "constraints": ["U >= 0", "Z >= 0"],
            "variables": FACTORS,
            "data": {"A": "positive matrix", "G": "psd matrix"},
        },
        {"A": LEVELS, "G": PATH.T @ PATH + np.eye(19) / 10},
        lambda U, Z: (
            np.sum(LEVELS / np.sqrt(U @ Z) + np.sqrt(U @ Z))
            + np.sum((PATH @ U) ** 2)
            + (np.sum(U**2) + np.sum(Z**2)) / 10
        ),
    ),
    "an exponential link at depth 3": (
        {
            "smooth": "sum(exp(U @ S @ Z) - A * (U @ S @ Z))",
            "regularizer": "norm(U, S, Z)**2",
            "variables": {"U": "matrix", "S": "matrix", "Z": "matrix"},
            "data": {"A": "nonnegative matrix"},
        },
        {"A": COUNTS},
        lambda U, S, Z: (
            np.sum(np.exp(U @ S @ Z) - COUNTS * (U @ S @ Z)) + sum(np.sum(x**2) for x in (U, S, Z))
        ),
    ),
    "orthogonality": (
        Problem.load("orthogonal-nmf").to_dict(),
        {"A": LEVELS, "lam": 10},
        lambda U, Z: np.sum((LEVELS - U @ Z) ** 2) / 2 + 5 * np.sum((np.eye(2) - Z @ Z.T) ** 2),
    ),
}


@pytest.mark.parametrize("method", ["hals", "bpg-lbfgs"])
@pytest.mark.parametrize("name", NEW_LOSSES)
def test_a_new_loss_descends_to_a_point_that_scipy_cannot_improve(name, method):
    keys, data, objective = NEW_LOSSES[name]
    result = solve(derived(Problem(**keys)), data, rank=2, method=method, max_iter=3000)
    F, blocks = result.history["objective"], list(result.x.values())
    assert (result.status, result.proved) == ("converged", True)
    assert np.all(np.diff(F) <= 1e-12 * abs(F[:-1]))
    assert result.objective == pytest.approx(objective(*blocks), rel=1e-10)

    def flat(x):
        parts = np.split(x, np.cumsum([block.size for block in blocks])[:-1])
        return objective(*(p.reshape(b.shape) for p, b in zip(parts, blocks, strict=True)))

    start = np.concatenate(blocks, axis=None)
    bounds = [(0, None)] * len(start) if "constraints" in keys else None
    with np.errstate(all="ignore"):
        best = optimize.minimize(flat, start, method="L-BFGS-B", bounds=bounds).fun
    assert result.objective <= best + 1e-7 * abs(best)


def test_the_zeros_of_sparse_counts_are_never_visited(monkeypatch):
    A = sparse.random_array((200_000, 100_000), density=1e-7, format="csr", rng=0)
    monkeypatch.setattr(sparse.csr_array, "toarray", pytest.fail)
    result = solve("kl-nmf", {"A": A}, rank=2, max_iter=3)
    assert result.proved
    assert np.all(np.diff(result.history["objective"]) < 0)


def test_threads_and_float32_change_only_the_rounding(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_WORK", 1)
    problem, data = derived("kl-nmf"), {"A": COUNTS}
    module, sizes = generate(problem).module, {"n1": 19, "n2": 3, "n3": 11}
    points = [np.concatenate(list(START.values()), axis=None) for _ in range(2)]
    for count, point in enumerate(points, 1):
        module.Update(data, sizes, np.float64, count).move(0, point)
    np.testing.assert_array_equal(*points)
    single, double = (after(3, problem, data, dtype=dtype) for dtype in ("float32", "float64"))
    assert single.objective == pytest.approx(double.objective, rel=1e-5)


def test_data_on_which_the_loss_is_undefined_are_refused_with_the_entry():
    holed = LEVELS.copy()
    holed[2, 5] = 0
    with pytest.raises(InputError, match=r"A\[2, 5\]"):
        solve("is-nmf", {"A": holed}, rank=2)


def test_derive_prints_the_step_of_an_entry():
    text = " ".join(str(derive(derived("kl-nmf"))).split())
    assert "A / m**2" in text
    assert "-g/(H + g*rho) + x" in text


def test_a_method_for_fixed_kernels_names_those_that_run():
    with pytest.raises(InputError, match=r"cocain needs one fixed kernel.*bpg-inertial"):
        solve(derived("kl-nmf"), method="cocain")


def test_a_written_sweep_needs_no_bregsym(tmp_path):
    generate(derived("kl-nmf"), out=tmp_path / "kl.py")
    np.savez(tmp_path / "data.npz", A=COUNTS, point=np.concatenate([*START.values()], axis=None))
    script = """
import sys, numpy as np
sys.modules["bregsym"] = None
import kl
A, point = np.load("data.npz").values()
update = kl.Update({"A": A}, {"n1": 19, "n2": 3, "n3": 11}, np.float64)
print([update.move(stage, point, 1.0) for stage in range(2)][-1])
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert not done.stderr
    assert float(done.stdout) == pytest.approx(after(1, derived("kl-nmf"), {"A": COUNTS}).objective)


@pytest.mark.parametrize(
    ("regularizer", "penalty"),
    [
        ("sum(log(1 + 3 * abs(x))) / 2", lambda x: np.log1p(3 * abs(x)) / 2),
        ("nnz(x) / 2", lambda x: (x != 0) / 2),
    ],
)
def test_an_entry_under_a_nonconvex_penalty_takes_its_global_minimizer(regularizer, penalty):
    problem = Problem(
        smooth="norm(B - x @ D)**2 / 2",
        regularizer=regularizer,
        constraints=["x >= -1"],
        variables={"x": "matrix"},
        data={"B": "matrix", "D": "matrix"},
    )
    d, grid = np.array([0.5, 1, 2, 0]), np.linspace(-1, 20, 21001)
    data, start = {"B": NOISY[:, :4], "D": np.diag(d)}, {"x": np.ones((19, 4))}
    x = solve(derived(problem), data, start=start, method="bpg", max_iter=1).x["x"]

    def objective(x):
        return (data["B"] - x * d) ** 2 / 2 + penalty(x)

    assert x.min() >= -1
    assert np.all(objective(x) <= objective(grid[:, None, None]).min(axis=0) + 1e-12)


def test_a_certificate_of_a_derived_kernel_stands_behind_a_run():
    problem = derived("kl-nmf")
    result = after(2, problem, {"A": COUNTS}, certificate=verify(problem).certificate)
    assert (result.proved, result.kernel) == (True, "anchored")
    with pytest.raises(InputError, match="has L = 1, not 2"):
        after(2, problem, {"A": COUNTS}, L=2)
