"""The fused passes as they are compiled, against plain NumPy."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse, special

from bregsym.language.builtin import beta_divergence
from bregsym.language.problem import Problem
from bregsym.runtime import threads as splitting
from bregsym.runtime.objective.chain import Chain
from tests.codegen.objective.harness import check, compiled, interpreted, point_size, problem_of

MF, COMPLETION, POISSON = map(Problem.load, ("mf", "completion", "poisson"))


def factorized(problem, A, U, Z, dtype=np.float64, threads=1):
    """The value and gradient at (U, Z)."""
    sizes = {"n1": len(U), "n2": len(Z), "n3": Z.shape[1]}
    objective = compiled(problem)({"A": A.astype(dtype, copy=False)}, sizes, dtype, threads)
    point = np.concatenate([U.ravel(), Z.ravel()]).astype(dtype)
    gradient = np.full_like(point, np.nan)
    value = objective.gradient(point, gradient)
    np.testing.assert_allclose(objective.value(point), value, 1e-13)
    return value, gradient


def from_residual(R, U, Z):
    return (R**2).sum() / 2, np.concatenate([(R @ Z.T).ravel(), (U.T @ R).ravel()])


def assert_close(found, expected, tolerance):
    for a, b in zip(found, expected, strict=True):
        assert np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)


def ratings(rng, rows=40, columns=30):
    """Some rows and columns are empty, and some stored ratings are 0."""
    mask = rng.random((rows, columns)) < 0.4
    mask[[0, 7, -1]] = mask[:, [0, -1]] = False
    A = sparse.csr_array(mask * 1.0)
    A.data = rng.integers(0, 6, A.nnz) * 1.0
    return A, mask


@pytest.mark.parametrize(
    ("rank", "dtype"),
    [*((rank, np.float64) for rank in (1, 4, 5, 8, 10, 33, 70)), (5, np.float32), (20, np.float32)],
)
def test_completion_at_any_rank(rank, dtype):
    rng = np.random.default_rng(rank)
    A, mask = ratings(rng)
    U, Z = rng.normal(size=(40, rank)), rng.normal(size=(rank, 30))
    expected = from_residual(mask * (U @ Z - A), U, Z)
    assert_close(factorized(COMPLETION, A, U, Z, dtype), expected, 50 * np.finfo(dtype).eps)


def test_nothing_observed_and_nan():
    U, Z = np.ones((3, 2)), np.ones((2, 4))
    value, gradient = factorized(COMPLETION, sparse.csr_array((3, 4)), U, Z)
    assert value == 0
    assert not gradient.any()
    U[1, 1] = np.nan
    for problem in (COMPLETION, MF):
        assert np.isnan(factorized(problem, sparse.csr_array(np.ones((3, 4))), U, Z)[0])


def test_threads_agree_and_repeat(monkeypatch):
    rng = np.random.default_rng(0)
    A, mask = ratings(rng)
    U, Z = rng.normal(size=(40, 5)), rng.normal(size=(5, 30))
    assert splitting.split_rows(A.indptr, 24, 3) == [(0, 40)]
    monkeypatch.setattr(splitting, "LEAST_WORK", 1)
    assert len(splitting.split_rows(A.indptr, 24, 3)) == 3
    first, second = (factorized(COMPLETION, A, U, Z, threads=3) for _ in range(2))
    assert_close(first, second, 0)
    assert_close(first, from_residual(mask * (U @ Z - A), U, Z), 1e-14)


def test_parts_cover_uneven_rows(monkeypatch):
    monkeypatch.setattr(splitting, "LEAST_WORK", 1)
    assert splitting.split_rows(np.array([0, 0, 90, 91, 91]), 1, 3) == [(0, 2), (2, 2), (2, 4)]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("noise", [1, 1e-3, 1e-9])
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_a_nearly_exact_fit_keeps_its_digits(stored, noise, scale):
    rng = np.random.default_rng(0)
    U, Z = scale * rng.random((300, 3)), rng.random((3, 400))
    A = U @ Z + scale * noise * rng.normal(size=(300, 400))
    found = factorized(MF, sparse.csr_array(A) if stored else A, U, Z)
    assert_close(found, from_residual(U @ Z - A, U, Z), 1e-13 / noise)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_exact_fit_is_zero(form):
    A = form(np.array([[1.0, 2, 0], [3, 6, 0]]))
    value, gradient = factorized(MF, A, np.array([[1.0], [3]]), np.array([[1.0, 2, 0]]))
    assert value == 0
    assert not gradient.any()


def test_gram_form_in_single_precision():
    rng = np.random.default_rng(0)
    A, U, Z = rng.random((90, 80)), rng.random((90, 3)), rng.random((3, 80))
    assert_close(factorized(MF, A, U, Z, np.float32), from_residual(U @ Z - A, U, Z), 1e-6)


@pytest.mark.parametrize(
    "smooth",
    [
        "norm(A - U @ Z)**2 / 2 + trace(U.T @ G @ U)",
        "trace((U @ Z - A).T @ (U @ Z - A))",
        "0.5 * sum((A.T - Z.T @ U.T)^2)",
        "norm(U @ Z)**2 - 2 * sum(A * (U @ Z))",
        "norm(A - U @ Z - outer(x, ones(y)))",
        "sum(tanh(M - U @ Z) * (P @ Q))",
        "sum(N * log(N / (U @ Z)**2) - N + (U @ Z)**2)",
        "sum((U @ Z + s)**2 - N * tanh(U @ Z + s))",
        "sum(N * log(1 + exp(-A * (U @ Z)))) + sum(P @ Q)",
        "sum(rownorms(M - U @ W @ Z)**4) + norm((M - U @ W @ Z) @ V)**2",
    ],
)
def test_large_sparse_data_is_never_dense(smooth):
    problem, rng, length = problem_of(smooth), np.random.default_rng(0), 5000
    wide = {d for name in problem.data for d in problem.shapes[name]}
    sizes = {d: length if d in wide else 2 for shape in problem.shapes.values() for d in shape}
    data = dict.fromkeys(problem.data, sparse.eye_array(length, format="csr"))
    point, build = rng.normal(size=point_size(problem, sizes)), interpreted(problem)
    build(data, sizes, np.float64).gradient(point, np.empty_like(point))  # Compiles.
    tracemalloc.start()
    value = build(data, sizes, np.float64).gradient(point, np.empty_like(point))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(value)
    assert peak < length**2 / 4


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("rows", [1, 6, 1003])
@pytest.mark.parametrize("threads", [1, 2])
def test_poisson_with_zero_counts(stored, rows, threads, monkeypatch):
    monkeypatch.setattr(splitting, "LEAST_WORK", 1)
    rng = np.random.default_rng(rows)
    A, x = rng.random((rows, 9)) * (rng.random((rows, 9)) < 0.3), rng.random(9)
    A[1::5] = 0
    b = rng.poisson(2 * A @ x) * 1.0
    sizes = dict(zip(POISSON.shapes["A"], A.shape, strict=True))
    data = {"A": sparse.csr_array(A) if stored else A, "b": b}
    objective, gradient = compiled(POISSON)(data, sizes, np.float64, threads), np.empty(9)
    value = objective.gradient(x, gradient)
    ratio = np.divide(b, A @ x, out=np.zeros(rows), where=b > 0)
    expected = (A @ x - special.xlogy(b, A @ x)).sum(), A.T @ (1 - ratio)
    assert_close((value, gradient), expected, 1e-13)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("beta", [0.5, 1, 1.5])
def test_a_model_that_is_zero_where_the_counts_are(form, beta):
    problem, rng = Problem(**beta_divergence(beta)), np.random.default_rng(0)
    U, Z = rng.random((90, 3)), rng.random((3, 20))
    A = rng.poisson(U @ Z) * 1.0
    U[4], A[4] = 0, 0
    value, gradient = factorized(problem, form(A), U, Z)
    a, m = (np.delete(array, 4, 0) for array in (A, U @ Z))
    if beta == 1:
        assert value == pytest.approx(special.kl_div(a, m).sum(), rel=1e-13)
        assert gradient[12:15] == pytest.approx(Z.sum(axis=1))
    else:
        terms = a**beta + (beta - 1) * m**beta - beta * a * m ** (beta - 1)
        assert value == pytest.approx(terms.sum() / (beta * (beta - 1)), rel=1e-13)
    derivative = m ** (beta - 2) * (m - a)
    assert gradient[270:] == pytest.approx((np.delete(U, 4, 0).T @ derivative).ravel())


def test_a_row_of_zeros_where_the_loss_is_steep():
    problem = problem_of("sum((N @ x) * log((N @ x) / n) - N @ x)")
    data = {"N": np.array([[1.0, 2], [0, 0]]), "n": np.array([3.0, 1])}
    sizes = dict.fromkeys(problem.shapes["N"], 2)
    gradient = np.empty(2)
    value = interpreted(problem)(data, sizes, np.float64).gradient(np.full(2, 2.0), gradient)
    assert_close((value, gradient), (6 * np.log(2) - 6, np.log([2, 4])), 1e-14)


def test_logistic_loss_does_not_overflow():
    problem = problem_of("sum(log(1 + exp(A @ x)))")
    sizes = dict.fromkeys(problem.shapes["A"], 2)
    objective, gradient = compiled(problem)({"A": np.eye(2)}, sizes, np.float64), np.empty(2)
    assert objective.gradient(np.array([1e4, -1e4]), gradient) == 1e4
    assert gradient.tolist() == [1, 0]


@pytest.mark.parametrize(
    "smooth",
    [
        "sum(where(abs(M - U @ Z - s) < lam, (M - U @ Z - s)**2, max(abs(M - U @ Z - s), lam)))",
        "sum(U @ Z - N * log(U @ Z)) + sum(cbrt(U @ Z) * t + min(U @ Z, 1)**2 / 10**12)",
        "norm(M - U @ V @ W @ Z)**2 + norm(K - U @ U.T)**2",
        "sum(tanh(U @ Z) + 0 * M) + sum((P @ Q)**3 + 0 * K)",
        "sum(-2 * (M - U @ Z - s)**4 / 3) + sum((K - U @ Z)**3 / 5)",
    ],
)
def test_compiled_losses(smooth):
    problem = problem_of(smooth)
    for seed in range(4):
        sizes = {d: 1 + (seed + ord(d[-1])) % 4 for shape in problem.shapes.values() for d in shape}
        check(problem, compiled(problem), seed, seed % 2, sizes, positive=True)


@pytest.mark.parametrize("widths", [(50, 40, 2, 30, 60), (1, 40, 30, 60), (50, 40, 30, 3)])
def test_a_chain_is_cut_where_it_is_narrowest(widths):
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=widths[k : k + 2]) for k in range(len(widths) - 1)]
    chain = Chain(*factors)
    assert {len(partial) for half in chain.partials for partial in half} == {min(widths)}
    np.testing.assert_allclose(chain.left @ chain.right, np.linalg.multi_dot(factors), atol=1e-10)
