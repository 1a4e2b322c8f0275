"""Values against `language.numeric`, and gradients against finite differences."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from bregsym.errors import InputError
from tests.codegen.objective.harness import check, interpreted, problem_of

FORMULAS = [
    "norm(A - U @ Z)**2 / 2 + mu / 2 * trace(U.T @ G @ U)",
    "norm(A - U @ Z)**2 / 2 + lam / 2 * norm(Z @ Z.T - eye(Z @ Z.T))**2",
    "norm(U @ Z)**2 / 2 - sum(A * (U @ Z))",
    "norm(B * (A - U @ Z))**2 + norm(A - U @ Z - V)**2",
    "norm(A - U @ V @ W @ Z @ X)**2 + norm(U @ V)**3",
    "norm(A @ W - B)**2 + norm(W @ X)",
    "mean((lam * (U @ Z) - A)**2) + sum((U @ Z - 1)**2) / size(U)",
    "norm(A - s * (U @ Z) - t * (P @ Q))**2",
    "sum(tanh(U @ Z) * (P @ Q))",
    "sum(tanh(M - U @ Z) * (P @ Q))",
    "norm(M - U @ V.T - outer(x, ones(y)) - outer(ones(x), y) - s)**2",
    "norm(M.T - U @ U.T @ Z)**2 + norm(K - Z.T @ Z)**2",
    "sum((H - U @ Z).T * (H - P @ Q))",
    "trace((M - U @ Z).T @ (K - U @ Z))",
    "norm((M - U @ Z) @ V @ W)**2 + norm(x @ (M - U @ Z))**2",
    "norm((M - U @ Z).T @ (M - U @ Z))**2",
    "sum(rownorms(M - U @ Z)**3) + colsums((M * V).T) @ x",
    "sum(where(abs(M - U @ Z) <= lam, (M - U @ Z)**2 / 2, lam * abs(M - U @ Z) - lam**2 / 2))",
    "sum(log(1 + exp(-M * (U @ Z)))) + mean(M * V) + max(M - U @ Z)",
    "norm(M - W @ X)**2 + sum(M * A * (W @ X)) + sum(M * outer(b, c) * s)",
    "norm(m - A @ x)**2 + mean(m * u) + m @ u + norm(outer(m * u, x))**2",
    "sum(log(1 + exp(-b * (A @ x + s)))) + x @ G @ x",
    "sum((A @ x + B @ y - b)**4) + norm(x @ X @ X.T - c)**2",
    "sum((N @ x**2 + 1) - n * log(N @ x**2 + 1))",
    "log(sum(exp(A @ x))) + sqrt(1 + norm(x, s)**2) + sin(s * t) * pi",
    "sum(abs(x)**(2 + lam)) + sum(max(x, 0)**2) + sum(min(x, c)**2) + sum(cbrt(1 + x**2))",
    "sum(svals(U)**3) + opnorm(U @ Z) + min(x) + rank(A) * s + opnorm(A) * s**2",
    "trace(U @ Z - A) + trace(U @ Z @ A.T) + trace(U @ Z)**2 + sum(outer(x, y) @ u)",
    "sum(x - x + s) + nnz(x) * s + nrows(U) * ncols(U) * s + sum(s) + mean(t) + norm(s)**2",
    "2**70 * s / 10**21 + (10**30 + 1) / 10**30 * t + lam**s + sum(ones(x) * t)",
    "lam + size(x)",
    "sum(lam * (U @ Z + s)**2 - N * tanh(U @ Z + s)) + sum(P @ Q)",
    "sum(N * log(1 + exp(-A * (U @ Z)))) + sum(A * B * (P @ Q) + (A + B) * sin(P @ Q) - P @ Q)",
]


@pytest.mark.parametrize("smooth", FORMULAS)
@settings(max_examples=6)
@given(seed=st.integers(0, 2**16), stored=st.booleans())
def test_formula(smooth, seed, stored):
    problem = problem_of(smooth)
    check(problem, interpreted(problem), seed, stored)


def _fill(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


_UNARY = ["tanh({})", "({})**2", "atan({})", "-({})", "sqrt(1 + ({})**2)", "abs({})**3"]
_UNARY += ["cos({}) / 2", "log(1 + exp({}))", "max({}, 0)**2", "where({0} > 0, {0}, 0)**3"]
_BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} / (2 + sin({})))"]


def _entrywise(array, scalar):
    return _fill(_UNARY, array) | _fill(_BINARY, array, array | scalar)


def _formulas(depth):
    """Strategies for a scalar, a vector and a matrix."""
    scalar = st.sampled_from(["s", "lam", "3"])
    vector = st.sampled_from(["x", "y", "b", "m", "(A @ x)"])
    matrix = st.sampled_from(["U", "Z", "A", "G", "M", "M.T", "H", "(U @ Z)", "(M - U @ Z)"])
    if not depth:
        return scalar, vector, matrix
    s, v, m = _formulas(depth - 1)
    lines = ["rowsums({})", "colsums({})", "rownorms({})**2", "colnorms({})**4"]
    return (
        scalar | _fill(["sum({})", "mean({})", "norm({})**2"], v | m) | _fill(["trace({})"], m),
        vector
        | _entrywise(v, s)
        | _fill(lines, m)
        | _fill(["(({0}) @ ({1}))", "(({1}) @ ({0}))"], m, v),
        matrix
        | _entrywise(m, s)
        | _fill(["({}).T"], m)
        | _fill(["(({}) @ ({}))"], m, m)
        | _fill(["outer({}, {})"], v, v),
    )


_, _VECTORS, _MATRICES = _formulas(3)
_TERMS = (
    _fill(["sum({})", "mean({})", "norm({})**2 / 2", "sqrt(1 + norm({})**2)"], _VECTORS | _MATRICES)
    | _fill(["trace({})"], _MATRICES)
    | _fill(["(({}) @ ({}))"], _VECTORS, _VECTORS)
)
SMOOTH = _TERMS | _fill(_BINARY[:3], _TERMS, _TERMS)


@settings(max_examples=200)
@given(smooth=SMOOTH, seed=st.integers(0, 2**16))
def test_grammar(smooth, seed):
    try:
        problem = problem_of(smooth)
    except InputError:  # Two masks meet, or there is no variable.
        assume(False)
    for stored in (False, True):
        check(problem, interpreted(problem), seed, stored)
