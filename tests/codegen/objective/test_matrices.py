"""`logdet`, `inv`, `diag` and log-sum-exp in generated code, against plain NumPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp, softmax

from bregsym import Problem
from bregsym.language.numeric import evaluate
from tests.codegen.objective.harness import check, interpreted, problem_of, source_of


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "smooth",
    [
        "-logdet(A @ diag(x) @ A.T + lam * eye(A @ A.T))",
        "trace(inv(lam * A @ diag(x**2) @ A.T + eye(A @ A.T)) @ B) + b @ inv(diag(y)) @ b",
        "norm(A - U @ diag(x) @ Z)**2 + norm(diag(x) @ Z @ X)**2 + norm(diag(x) @ diag(x) @ y)",
        "sum(diag(U @ Z)**3) + sum(exp(diag(U @ Z @ A - A))) + norm(diag(diag(x)) + 1)**2",
        "norm(diag(x) - A)**2 + trace(A @ diag(x)) + logdet(U @ U.T + diag(x)) + sum(x @ diag(b))",
        "sum(log(rowsums(exp(A @ W)))) + sum(log(colsums(exp(U)))**2) + s * log(mean(exp(-U)))",
        "norm(M - U @ diag(x) @ Z)**2 + log(sum(exp(M * V)))",
    ],
)
def test_values_and_gradients(smooth, stored):
    problem = problem_of(smooth)
    for seed in range(3):
        check(problem, interpreted(problem), seed, stored, positive=True)


def run(problem, data, point):
    shapes = {**{name: value.shape for name, value in data.items()}, "x": point.shape}
    sizes = {
        d: n for name in shapes for d, n in zip(problem.shapes[name], shapes[name], strict=True)
    }
    gradient = np.empty(point.size)
    value = interpreted(problem)(data, sizes, np.float64).gradient(point.ravel(), gradient)
    assert evaluate(problem.smooth, {**data, "x": point}) == pytest.approx(value, nan_ok=True)
    return value, gradient.reshape(point.shape)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_design_never_forms_the_diagonal_matrix(kind):
    problem = problem_of("-logdet(A @ diag(x) @ A.T)")
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(2, 200_000)), rng.random(200_000)
    value, gradient = run(problem, {"A": kind(A)}, x)
    assert value == pytest.approx(-np.linalg.slogdet(A * x @ A.T)[1])
    np.testing.assert_allclose(gradient, -(A * np.linalg.solve(A * x @ A.T, A)).sum(axis=0))
    assert "np.diag" not in source_of(problem)


def test_a_symmetric_variable_has_a_symmetric_gradient():
    problem = Problem(
        smooth="sum(A * x) - logdet(x)", variables={"x": "posdef matrix"}, data={"A": "matrix"}
    )
    A, x = np.array([[1.0, 4], [0, 2]]), np.array([[2.0, 1], [1, 3]])
    np.testing.assert_allclose(run(problem, {"A": A}, x)[1], (A + A.T) / 2 - np.linalg.inv(x))
    for outside in (-x, x + np.triu(x, 1)):
        assert np.isnan(run(problem, {"A": A}, outside)[0])


@pytest.mark.parametrize(("total", "axis"), [("sum", None), ("rowsums", 1), ("colsums", 0)])
def test_log_sum_exp_does_not_overflow(total, axis):
    problem = Problem(smooth=f"sum(log({total}(exp(x))))", variables={"x": "matrix"})
    x = np.array([[2000.0, 1999, -3000], [-5000, -5001, -5002]])
    value, gradient = run(problem, {}, x)
    assert value == pytest.approx(np.sum(logsumexp(x, axis=axis)))
    np.testing.assert_allclose(gradient, softmax(x, axis=axis), atol=1e-300)
