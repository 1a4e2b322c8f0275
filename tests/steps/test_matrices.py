"""Steps on posdef blocks and orthonormal columns, against their optimality conditions."""

import numpy as np
import pytest
from scipy import linalg

from bregsym import Problem
from bregsym.errors import InputError
from bregsym.steps.derive import derive_step
from tests.reference import value_of
from tests.steps.harness import Case, problem_of

EYE = np.eye(4)


def posdef(kernel, regularizer=None, *constraints, dtype=np.float64):
    problem = Problem(
        kernel=kernel,
        regularizer=regularizer,
        constraints=list(constraints),
        variables={"X": "posdef matrix"},
    )
    return Case(problem, {"X": (4, 4)}, dtype=dtype)


def linear_term(seed):
    """It is not symmetric, and only its symmetric part counts."""
    return np.random.default_rng(seed).normal(size=(4, 4))


@pytest.mark.parametrize(
    ("kernel", "regularizer", "gradient"),
    [
        ("-logdet(X)", "norm(X)**2 / 2", lambda X: X - 2 * linalg.inv(X)),
        ("-logdet(X)", "9 * trace(X)", lambda X: 9 * EYE - 2 * linalg.inv(X)),
        ("norm(X)**2", "-logdet(X / 3)", lambda X: 4 * X - linalg.inv(X)),
        (
            "trace(inv(X)) + norm(X)**4 / 4",
            "norm(X - eye(X))**2",
            lambda X: 2 * (np.sum(X * X) * X - linalg.inv(X @ X) + X - EYE),
        ),
        ("sum(svals(X) * log(svals(X)))", None, lambda X: 2 * (linalg.logm(X) + EYE)),
    ],
)
def test_the_gradient_vanishes_at_the_step(kernel, regularizer, gradient):
    case, C = posdef(kernel, regularizer), linear_term(0)
    X = case.step(C, 0.5).reshape(4, 4)
    np.testing.assert_array_equal(X, X.T)
    np.testing.assert_allclose(gradient(X), -(C + C.T) / 2, atol=1e-10)
    assert case.reported == pytest.approx(value_of(regularizer or "0", {"X": X}))


def test_a_unit_trace():
    C = linear_term(1)
    X = posdef("-logdet(X)", None, "trace(X) == 1").step(C).reshape(4, 4)
    multiplier = linalg.inv(X) - (C + C.T) / 2
    assert np.trace(X) == pytest.approx(1, abs=1e-14)
    np.testing.assert_allclose(multiplier, multiplier[0, 0] * EYE, atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_projection_on_the_cone_stays_definite(dtype):
    case = posdef("norm(X)**2 / 2", dtype=dtype)
    for seed in range(20):
        C = linear_term(seed)
        X, target = case.step(C).reshape(4, 4), -(C + C.T) / 2
        linalg.cholesky(X)
        nearest = (target + linalg.polar(target)[1]) / 2
        np.testing.assert_allclose(X, nearest, atol=100 * np.finfo(dtype).eps + 1e-12)


def test_the_distance_is_steins_loss_and_does_not_cancel():
    geometry = posdef("-logdet(X)").geometry
    X, Y = (C @ C.T + EYE for C in map(linear_term, (2, 3)))
    ratio = linalg.solve(Y, X)
    stein = np.trace(ratio) - np.log(linalg.det(ratio)) - 4
    assert geometry.distance(X.ravel(), Y.ravel()) == pytest.approx(stein)
    near = geometry.distance((Y + 1e-10 * X).ravel(), Y.ravel())
    assert near == pytest.approx(1e-20 * np.trace(ratio @ ratio) / 2, rel=1e-3, abs=0)
    assert geometry.distance(-X.ravel(), Y.ravel()) == np.inf


@pytest.mark.parametrize("regularizer", ["sum(abs(X))", "trace(X * X)", "logdet(X + 1)"])
def test_a_penalty_that_is_not_spectral_is_refused(regularizer):
    keys = {"kernel": "-logdet(X)", "variables": {"X": "posdef matrix"}}
    with pytest.raises(InputError, match="no exact step"):
        derive_step(Problem(regularizer=regularizer, **keys))


@pytest.mark.parametrize(
    ("constraint", "shape"),
    [("U.T @ U == eye(U.T @ U)", (5, 3)), ("eye(U @ U.T) == U @ U.T", (3, 5))],
)
def test_orthonormal_columns_or_rows(constraint, shape):
    problem = problem_of(constraints=[constraint])
    case, C = Case(problem, {"U": shape}), np.random.default_rng(0).normal(size=shape)
    np.testing.assert_allclose(case.step(C).reshape(shape), linalg.polar(-C)[0], atol=1e-14)
    assert case.feasible(case.step(0 * C))
    with pytest.raises(ArithmeticError, match="needs n"):
        Case(problem, {"U": shape[::-1]})


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("kernel", ["-sum(log(x))", "sum(x * log(x))"])
def test_a_kernel_on_the_simplex(kernel, scale):
    problem = problem_of(kernel, constraints=["sum(x) == 2"], domain=["x > 0"])
    C = scale * np.random.default_rng(0).random(50)
    x = Case(problem, {"x": (50,)}).step(C)
    kept = x > 1e-300
    multiplier = C[kept] - C.min() + (-1 / x[kept] if kernel[0] == "-" else np.log(x[kept]))
    assert x.sum() == pytest.approx(2, rel=1e-14)
    assert np.ptp(multiplier) <= 1e-12 * (1 + scale + 1 / x[kept].min())
