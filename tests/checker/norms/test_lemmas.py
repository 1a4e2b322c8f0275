"""Each lemma that the rule trusts, as the checker applies it, at random values."""

import itertools
from contextlib import suppress

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from bregsym.checker.norms import algebra, inequality
from bregsym.checker.norms.curvature import Curvature
from bregsym.checker.norms.magnitudes import degrees
from bregsym.checker.norms.reader import Reader
from bregsym.checker.norms.rule import is_convex
from bregsym.errors import InputError
from bregsym.language.numeric import evaluate
from bregsym.model.traces import Expander
from tests.checker.norms import tools

seeds = given(st.integers(0, 10**6))


@seeds
def test_each_monomial_has_its_size_sign_and_convexity(seed):
    rng = np.random.default_rng(seed)
    with suppress(InputError):  # The grammar may let two masks meet.
        problem = tools.pose(tools.random_objective(rng))
        reader, values = Reader(problem), tools.draw(problem, rng)
        moves = tools.direction(problem, values, rng)
        ends = [values | {n: values[n] + s * h for n, h in moves.items()} for s in (0, 1, -1)]
        for monomial in filter(None, reader.function(problem.smooth)):
            here, ahead, behind = (
                tools.polynomial_value({monomial: sympy.S.One}, problem, v) for v in ends
            )
            size = sympy.Mul(*map(reader.magnitudes.trace_bound, monomial))
            norms = [np.linalg.norm(values[n]) ** k for n, k in degrees(monomial).items()]
            bound = tools.value_of(size, problem, values) * np.prod(norms)
            slack = 1e-9 * (1 + bound)
            assert abs(here) <= bound + slack
            assert here >= -slack or not reader.monomials.nonnegative(monomial)
            assert ahead + behind >= 2 * here - slack or not reader.monomials.convex(monomial)


@pytest.mark.parametrize(
    ("formula", "nonnegative", "convex"),
    [
        ("norm(A @ U @ B)**4", True, True),
        ("trace(U.T @ G @ U @ U.T @ G @ U)", True, True),
        ("sum(P * (A @ U)**4)", True, True),
        ("(b @ x)**4", True, True),
        ("norm(U @ Z)**2", True, False),
        ("norm(U @ U)**2", True, False),
        ("sum(U**2 * Z**2)", True, False),
        ("trace(U.T @ K @ U)", False, False),
        ("x @ N @ x", False, False),
        ("x @ P @ x", False, False),
        ("sum(A * U**2)", False, False),
        ("trace(U @ U)", False, False),
        ("(b @ x)**3", False, False),
    ],
)
def test_signs_of_known_monomials(formula, nonnegative, convex):
    problem = tools.pose(formula)
    reader = Reader(problem)
    (monomial,) = reader.function(problem.smooth)
    assert reader.monomials.nonnegative(monomial) == nonnegative
    assert reader.monomials.convex(monomial) == convex


@pytest.mark.parametrize(
    ("formula", "convex"),
    [
        *[(f, True) for f in ("sum(P * exp(A @ U))", "norm(M - U)**3", "mean((A @ x - b)**4 / 2)")],
        *[(f, False) for f in ("sum(A * exp(U))", "sum(x**3)", "norm(x)", "norm(U @ Z)**2")],
        *[(f, True) for f in ("sum(softplus(A @ x)) / lam", "sum(cosh(U) - Z)", "x @ x")],
        *[(f, False) for f in ("sum(abs(x))", "sum(x * log(x))", "-log(t)", "norm(x)**1.5")],
        *[(f, False) for f in ("exp(-t**2)", "sum(2 / x**2)", "(t**2 - 1)**2", "sum(x - x**2)")],
    ],
)
def test_convex_trees(formula, convex):
    problem = tools.pose(formula)
    assert is_convex(problem, problem.smooth) == convex


CONSTANTS = [
    "opnorm(A @ B.T @ A) + norm(A @ b) + opnorm(A.T @ A) + max(svals(B))",
    "opnorm(mu * A - 2 * lam * B.T) + norm(lam * A + lam * eye(A)) + norm(A, b, mu)",
    "norm(M * A * A) + max(abs(A * M)) + opnorm(outer(b, c)) + max(P) + opnorm(M @ M.T - A)",
    "trace(G) + trace(N) + sum(P) + sum(abs(A)) + sum(A**2) + mean(c) + b @ K @ b + sum(A @ b)",
    "max(mu, 2 * lam) - min(1, mu * norm(A)) + abs(mu - lam) + abs(-3 * mu**3) + max(mu, -mu)",
    "sqrt(mu**2) + (1 + norm(A))**-1.5 + 1 / (lam + sqrt(2)) + sqrt(8 * lam) + size(A) * size(M)",
    "norm(sqrt(P) * (M > 0)) + max(M**2) + sum(svals(A)) + norm(A @ A.T) + sum(colnorms(M - A))",
]


@pytest.mark.parametrize("formula", CONSTANTS)
def test_constants_keep_their_value_and_every_fact_and_case_holds(formula):
    problem = tools.pose(f"t * ({formula})")
    reader, tree = Reader(problem), problem.parse(formula)
    read, rng = reader.constant(tree), np.random.default_rng(0)
    assert reader.quantities.facts
    for values in (tools.draw(problem, rng) for _ in range(8)):
        at = {s: evaluate(problem.parse(s.name), values) for s in reader.quantities.atoms.values()}
        assert float(read.xreplace(at)) == pytest.approx(evaluate(tree, values))
        assert all(fact.xreplace(at) >= -1e-9 for fact in reader.quantities.facts)
        assert all(x >= -1e-12 for atom, x in at.items() if atom.is_nonnegative)
        for atom, cases in reader.quantities.cases.items():
            assert pytest.approx(at[atom]) in [float(case.xreplace(at)) for case in cases]


def test_adopted_coefficients_keep_their_brackets():
    problem = tools.pose("(b @ b)**2 * trace(U @ U) + (lam**0.5)**2 * trace(U) + sum(U) / (b @ b)")
    reader, plain = Reader(problem), Expander(problem).polynomial(problem.smooth)
    assert reader.adopt(plain) == reader.function(problem.smooth)


@given(st.integers(2, 8), st.integers(0, 10**6))
def test_the_range_of_a_form_bounds_its_hessian(degree, seed):
    # A point and a direction span a plane, so forms in two variables are the general case.
    x, y = sympy.symbols("x y")
    numbers = np.random.default_rng(seed).integers(-3, 4, degree + 1)
    form = sympy.Poly(sum(c * x**k * y ** (degree - k) for k, c in enumerate(numbers)), x, y)
    angles = np.linspace(0, 2 * np.pi, 20_001)
    circle = sum(
        c * np.cos(angles) ** k * np.sin(angles) ** (degree - k) for k, c in enumerate(numbers)
    )
    low, high = circle.min(), circle.max()
    hessian = np.array([[float(form.diff(a, b)(1, 0)) for a in (x, y)] for b in (x, y)])
    along = degree * (degree - 1) * high
    across = (degree**2 * high - degree * (degree - 2) * low) / 2
    assert np.linalg.eigvalsh(np.diag([along, across]) - hessian)[0] >= -1e-4


@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("norm(M - U @ Z)**2", (1, 4)),
        ("mu * norm(U.T @ U)**2 - lam * norm(U @ Z)**2 + trace(A @ U @ Z - B @ U @ Z)", (1, 1)),
        ("norm(U, Z)**2 * (sum(U) - norm(Z)**2) + norm(U)**2 * norm(Z)**4", (1, 1)),
        ("norm(U, 2 * Z)**4 - norm(U)**3 - norm(Z)**4", (1, sympy.S.Half)),
        ("-norm(U)**4 - 3 * norm(U)**2 * norm(Z)**2 - norm(Z)**4", (1, 1)),
        ("exp(-norm(U, Z)**2) + log(1 + norm(U, Z)**2) - (lam + norm(U, Z)**2)**0.5", (1, 1)),
    ],
)
def test_margins_bound_the_second_derivative(formula, weights):
    problem, rng = tools.pose(formula), np.random.default_rng(0)
    reader, weight = Reader(problem), dict(zip("UZ", map(sympy.S, weights), strict=True))
    margins = Curvature(reader, reader.function(problem.smooth), [reader.radius(weight)]).margins()
    for values in (tools.draw(problem, rng, largest=2) for _ in range(25)):
        if not all(values[name].any() for name in weight):
            continue
        heading = tools.direction(problem, values, rng)

        def inner(a, b, names=weight):
            return sum(float(weight[n]) * np.vdot(a[n], b[n]) for n in names)

        factor = {key: -tools.value_of(x, problem, values) for key, x in margins.items()}
        along = inner(values, heading) ** 2 / inner(values, values)
        bound = sum(factor[n, "across"] * inner(heading, heading, [n]) for n in weight)
        bound += (factor["U", "along"] - factor["U", "across"]) * along
        second = tools.curvature(problem.smooth, values, heading, step=1e-3)
        assert second <= bound + 1e-5 * (1 + abs(bound))


def test_means_are_nonnegative():
    x, y = sympy.symbols("x y", nonnegative=True)
    for a, b in itertools.product([sympy.Rational(1, 2), sympy.S.One, sympy.Integer(3)], repeat=2):
        mean = inequality.mean(2 * x, y, a, b)
        assert min(mean.subs({x: u, y: v}) for u in range(4) for v in range(4)) == 0


def test_the_sign_of_roots_is_exact():
    below = sympy.Rational(sympy.integer_nthroot(2 * 10**200, 2)[0], 10**100)
    assert algebra.sign(sympy.sqrt(2) - below) == 1
    assert algebra.sign(sympy.sqrt(2) - below - sympy.Rational(1, 10**100)) == -1
    assert algebra.sign(2 / sympy.sqrt(27) - 2 * sympy.sqrt(3) / 9) == 0
