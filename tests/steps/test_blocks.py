"""Constraints, groups, singular values and their sums, against searches and other spellings."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

from bregsym.errors import InputError
from bregsym.steps.derive import derive_step
from tests.steps.harness import Case, problem_of

SHAPE = (3, 2)
DATA = {"lam": 0.4, "mu": 0.3, "k": 2.0, "w": np.array([0.2, 1.0, 0.5]), "c": -0.3}
DATA["W"] = np.linspace(0.1, 1.1, 6).reshape(SHAPE)
HUBER = "sum(where(abs(U) <= 0.3, U**2 / 2, 0.3 * (abs(U) - 0.15)))"


def case_of(regularizer=None, constraints=(), kernel=None, domain=()):
    return Case(problem_of(kernel, regularizer, constraints, domain), {"U": SHAPE}, DATA)


def anything(rng):
    return rng.standard_normal(SHAPE) * rng.integers(2, size=SHAPE)


def scaled(size, signed=True):
    """Points at which `size` is 1, with or without negative entries."""

    def draw(rng):
        x = rng.standard_normal(SHAPE) ** 5
        x = x if signed else abs(x)
        return x / size(x)

    return draw


def nuclear(x):
    return np.linalg.norm(x, "nuc")


ROW_SIMPLEX = scaled(lambda x: x.sum(1, keepdims=True), signed=False)
CONVEX = [
    ("lam * sum(abs(U)) + mu * sum(rownorms(U)) + norm(U)**2", [], anything),
    ("lam * norm(U) + mu * sum(colnorms(U)) + sum(abs(U)) / 9", [], anything),
    ("sum(w * rownorms(U)) + sum(W * abs(U))", ["U >= 0"], lambda rng: abs(anything(rng))),
    ("norm(U - W)**2 + sum(abs(U - W))", [], anything),
    ("c * sum(U) + lam * sum(max(U, 0))", [], anything),
    ("sum(svals(U)**1.5) + norm(U)**2", ["opnorm(U) <= 1"], scaled(lambda x: np.linalg.norm(x, 2))),
    (None, ["U <= W", "-W <= U"], lambda rng: DATA["W"] * rng.choice([-1, 1], SHAPE)),
    (HUBER, ["U >= c", "U <= 0.5"], lambda rng: rng.choice([-0.3, 0.5], SHAPE)),
    (HUBER, ["U >= 0", "rowsums(U) == 1"], ROW_SIMPLEX),
    ("sum(U * log(U))", ["U >= 0", "rowsums(U) == 1"], ROW_SIMPLEX),
    ("lam * sum(abs(U))", ["colsums(U) == 1"], scaled(lambda x: x.sum(0))),
    ("lam * sum(abs(U))", ["sum(abs(U)) <= 1"], scaled(lambda x: abs(x).sum())),
    (HUBER, ["colsums(abs(U)) <= 1"], scaled(lambda x: abs(x).sum(0))),
    (None, ["U >= 0", "sum(U) <= 1"], scaled(np.sum, signed=False)),
    (None, ["U <= 0", "mean(U) == -1"], scaled(lambda x: -x.mean(), signed=False)),
    (None, ["sum(svals(U)) <= 1"], scaled(nuclear)),
    (None, ["sum(rownorms(U)) <= 1"], scaled(lambda x: np.linalg.norm(x, axis=1).sum())),
    ("lam * sum(abs(U))", ["norm(U)**2 <= 1", "U >= 0"], scaled(np.linalg.norm, signed=False)),
    (None, ["rowsums(U**2) <= 1"], scaled(lambda x: np.linalg.norm(x, axis=1, keepdims=True))),
]


@pytest.mark.parametrize(("regularizer", "constraints", "draw"), CONVEX)
def test_no_feasible_direction_descends(regularizer, constraints, draw):
    case, rng = case_of(regularizer, constraints), np.random.default_rng(0)
    for size in (0, 1e-8, 0.5, 3, 1e8):
        linear = size * rng.standard_normal(6)
        x = case.step(linear, 0.7)
        own = case.objective(x, linear, 0.7)
        assert case.feasible(x)
        penalty = case.value(case.problem.regularizer, x)
        assert [case.reported, case.geometry.regularizer(x)] == pytest.approx([penalty] * 2)
        for y in [draw(rng).ravel() for _ in range(25)]:
            for share in (1e-4, 0.1):
                other = case.objective(x + share * (y - x), linear, 0.7)
                assert own <= other + 1e-12 * (1 + abs(own) + size)


@pytest.mark.parametrize(
    ("regularizer", "constraints"),
    [
        ("lam * sum(abs(U))", ["nnz(U) <= k"]),
        ("sum(W * abs(U)) + norm(U)**2", ["nnz(U) <= k"]),
        ("sum((abs(U) - 1)**2)", ["nnz(U) <= k"]),
        ("lam * sum(log(1 + abs(U)))", ["rownnz(U) <= 1"]),
        ("lam * sum(colnorms(U))", ["colnnz(U) <= 1"]),
        (None, ["U <= 0", "nnz(U) <= k"]),
        (None, ["nnz(rownorms(U)) <= 1", "U >= 0"]),
        (None, ["U >= 0", "nnz(U) <= k", "sum(U) == 1"]),
    ],
)
def test_no_other_support_is_better(regularizer, constraints):
    case, rng = case_of(regularizer, constraints), np.random.default_rng(1)
    linear = 2 * rng.standard_normal(6)
    x = case.step(linear)
    assert case.feasible(x)
    assert case.reported == pytest.approx(case.value(case.problem.regularizer, x))

    def on(values, support):
        y = np.zeros(6)
        y[list(support)] = values / np.sum(values) if "sum(U) == 1" in constraints else values
        return case.objective(y, linear, 1.0) if case.feasible(y) else 1e9

    for support in combinations(range(6), 2):
        for start in (-linear[list(support)] / 3, [0.3, 0.3]):
            found = minimize(on, start, (support,), "Nelder-Mead", options={"maxfev": 40})
            assert case.objective(x, linear, 1.0) <= found.fun + 1e-12


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("norm(U)**2", "trace(U.T @ U)"),
        ("norm(U)**2", "sum(U * U)"),
        ("norm(U)**2", "sum(svals(U)^2)"),
        ("norm(U.T @ U)**2", "trace(U @ U.T @ U @ U.T)"),
        ("sum(rownorms(U))", "sum(colnorms(U.T))"),
        ("sum(rownorms(U))", "sum(sqrt(rowsums(U**2)))"),
        ("sum(W * abs(U))", "sum(abs(U.T * W.T))"),
        ("w @ rownorms(U)", "sum(rownorms(U) * w)"),
        ("sum(abs(U))", "6 * mean(sqrt(U**2))"),
        ("sum(abs(U))", "sum(rowsums(max(U, -U)))"),
        ("nnz(U)", "sum(where(U == 0, 0, 1))"),
        ("2 * rank(U)", "2 * nnz(svals(-3 * U.T))"),
    ],
)
def test_spellings_give_one_step(first, second):
    linear = np.array([3.0, -1.0, 0.2, 4.0, -2.5, 0.1])
    assert case_of(first).step(linear) == pytest.approx(case_of(second).step(linear), rel=1e-12)


def test_unit_columns_from_a_zero_column():
    x = case_of(None, ["colnorms(U) == 1"]).step([0, 3, 0, -4, 0, 0]).reshape(SHAPE)
    assert np.linalg.norm(x[:, 0]) == 1
    assert x[:, 1] == pytest.approx([-0.6, 0.8, 0])


@pytest.mark.parametrize("k", [0.0, 6.0, 1e30])
def test_any_count(k):
    problem, linear = problem_of("norm(U)**2 / 2", None, ["nnz(U) <= k"]), np.arange(1.0, 7)
    assert Case(problem, {"U": SHAPE}, {"k": k}).step(linear).tolist() == list(-linear * (k > 0))


@pytest.mark.parametrize(
    ("regularizer", "constraints"),
    [
        (None, ["U >= lam", "U <= mu"]),
        (None, ["norm(U) <= c"]),
        (None, ["U >= 0", "sum(U) == c"]),
        (None, ["U >= 0", "U <= 0.1", "sum(U) == 1"]),
        ("-sum(U**6)", []),
        ("sum(abs(U)**lam)", ["sum(U) == 1"]),
    ],
)
def test_weights_that_leave_no_step(regularizer, constraints):
    with pytest.raises(ArithmeticError):
        case_of(regularizer, constraints).step(np.ones(6))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"regularizer": "sum(abs(U)) + sum(svals(U))"}, "both the entries and the singular"),
        ({"regularizer": "sum(rownorms(U)) + sum(colnorms(U))"}, "both the row norms"),
        ({"regularizer": "nnz(U) + sum(rownorms(U))"}, "not convex"),
        ({"regularizer": "nnz(U) + nnz(rownorms(U))"}, "multiples of their size"),
        ({"regularizer": "sum(rownorms(U))", "constraints": ["nnz(U) <= k"]}, "both the entries"),
        ({"regularizer": "norm(U) * norm(Z)"}, "joins several blocks"),
        ({"regularizer": "sqrt(norm(U, Z))"}, "powers from 1 up"),
        ({"regularizer": "norm(U, Z) + nnz(U)"}, "not convex"),
        ({"regularizer": "sum(abs(U))**2"}, "nonlinear function of a sum"),
        ({"regularizer": "sum(abs(W @ U))"}, "no exact step"),
        ({"regularizer": "sum(abs(U - U.T))"}, "no exact step"),
        ({"regularizer": "sum(1 - cos(U))"}, "infinitely many"),
        ({"regularizer": "sum(W * sqrt(abs(U)))"}, "do not share"),
        ({"regularizer": "trace(U @ U) + 1"}, "no exact step"),
        ({"regularizer": "nnz(U)", "constraints": ["sum(U) == 1"]}, "not convex"),
        ({"regularizer": "nnz(U)", "kernel": "sqrt(1 + norm(U)**2)"}, "convex in the squared norm"),
        ({"constraints": ["rowsums(U) == 1", "colsums(U) == 1"]}, "two kinds of bound"),
        ({"constraints": ["U >= 1", "U <= 0"]}, "no feasible point"),
        ({"constraints": ["U > 0"]}, "open set"),
        ({"constraints": ["abs(U) >= 1"]}, "no exact step"),
        ({"constraints": ["nnz(U) <= k", "U >= -1", "U <= 2"]}, "count of nonzeros"),
        ({"kernel": "norm(U)**4 - norm(U)**2"}, "not convex"),
        ({"kernel": "log(1 + norm(U)**2)"}, "not convex"),
        ({"kernel": "sum(U**3)"}, "not convex"),
        ({"kernel": "-norm(U)**2"}, "not convex"),
        ({"kernel": "norm(U) + norm(U)**2"}, "no derivative"),
        ({"kernel": "sum(abs(U) + U**2)"}, "kink"),
        ({"kernel": "sum(U * log(U))"}, "Give a domain"),
        ({"kernel": "norm(U)**2", "regularizer": "norm(Z)"}, "does not depend on Z"),
        ({"kernel": "norm(U, Z)**4 + norm(U)**4"}, "more than one weighted norm"),
    ],
)
def test_refusals_give_the_reason(keys, reason):
    with pytest.raises(InputError, match=reason):
        derive_step(problem_of(**keys))
