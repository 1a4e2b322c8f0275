"""The lemmas behind the rule, each against mpmath."""

from fractions import Fraction

import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from bregsym.checker.claim import InvalidProofError
from bregsym.checker.univariate.balls import ball, enclose, precise
from bregsym.checker.univariate.cells import doubtful_point
from bregsym.checker.univariate.expansions import Approach, eventual_sign
from bregsym.checker.univariate.library import is_nonnegative
from bregsym.checker.univariate.scalar import Line
from bregsym.errors import InputError
from tests.checker.univariate.tools import derivative, formulas, mp, scalar, value


def read(text, domain):
    try:
        problem = scalar(text, domain=domain)
        line = Line(problem, [problem.smooth])
        return problem.smooth, line.curves.pieces(line.region)
    except (InvalidProofError, InputError):
        assume(False)


@given(formulas(), st.sampled_from(["0.3", "1.7", "2.9"]), st.sampled_from([0, 2]))
@settings(max_examples=30)
@precise()
def test_a_term_has_the_value_and_the_derivatives_of_its_tree(text, x, order):
    tree, pieces = read(text, [f"abs(x - {x}) < 0.01"])
    (piece,) = (p for p in pieces if enclose(p.low) < float(x) < enclose(p.high))
    term = piece.curvatures()[0] if order else piece.values[0]
    found = mp.mpf(enclose(term, {piece.symbol: ball(Fraction(x))}).str(60, radius=False))
    assert mp.almosteq(found, derivative(tree, mp.mpf(x), order), 1e-30, 1e-30)


@given(formulas(), st.sampled_from(["0", "1", "x", "x**2 / 2"]), st.booleans())
@settings(max_examples=30)
@precise()
def test_an_expansion_has_its_sign_from_the_start_on(text, rival, far):
    """An example that checks no point is discarded, and Hypothesis fails if all of them are."""
    tree, pieces = read(f"{text} - {rival}", ["x > 3"] if far else ["0 < x < 1/2"])
    piece = pieces[-1 if far else 0]
    approach = Approach(piece.symbol, None, -1) if far else Approach(piece.symbol, piece.low, 1)
    try:
        sign, start = eventual_sign(piece.values[0], approach)
    except InvalidProofError:
        reject()
    points = [(start * mp.mpf(k)) ** (1 if far else -1) for k in (1, 1.3, 2, 7) if start < 100]
    low, high = float(enclose(piece.low)), mp.inf if far else float(enclose(piece.high))
    values = [value(tree, x=x) for x in points if low < x < high]
    assume(any(abs(found) > 1e-100 for found in values))
    assert all(sign * found > -1e-100 for found in values)


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("x**9 - exp(x)", -1),
        ("log(x) - 40", 1),
        ("atan(x) - pi / 2 + 1 / x", 1),
        ("sin(x) - x", -1),
    ],
)
@precise()
def test_the_sign_at_infinity(text, sign):
    tree, (piece,) = read(text, ["x > 3"])
    found, start = eventual_sign(piece.values[0], Approach(piece.symbol, None, -1))
    assert found == sign == mp.sign(value(tree, x=start))


@pytest.mark.parametrize("depth", ["1e-3", "1e-20"])
@pytest.mark.parametrize("shape", ["(x - 1/3)**2", "1 - exp(-10**6 * (x - 1/3)**2)"])
@precise()
def test_cells_miss_no_narrow_dip(shape, depth):
    for sign, positive in (("+", True), ("-", False)):
        _, (piece,) = read(f"{shape} {sign} {depth}", [])
        doubt = doubtful_point(piece.values[0].numerator, piece.symbol, Fraction(-2), Fraction(5))
        assert (doubt is None) == positive


@given(st.lists(st.integers(-3, 4), min_size=7, max_size=7), st.sampled_from(["", "0 < a < 2"]))
@settings(max_examples=40)
def test_signs_with_parameters_hold_on_a_grid(c, condition):
    monomials = ("1", "x**2", "a * x", "a**2", "abs(b - x)", "b * a", "max(a, 1) * x**2")
    text = " + ".join(f"({k}) * {m}" for k, m in zip(c, monomials, strict=True))
    problem = scalar(text, assume=filter(None, [condition]), a="scalar", b="nonnegative")
    grid = [-50, -2, -0.4, 0, 0.01, 0.7, 1.9, 40]
    points = [(x, a, b) for x in grid for a in grid for b in (0, 0.5, 30)]
    points = [(x, a, b) for x, a, b in points if not condition or 0 < a < 2]
    if is_nonnegative(problem, problem.smooth):
        assert min(value(problem.smooth, x=x, a=a, b=b) for x, a, b in points) >= 0
    else:  # Nonnegative multiples of nonnegative terms must be proved.
        assert min(c) < 0 or c[2] or c[5]


@pytest.mark.parametrize(
    ("text", "domain", "weakly", "strictly"),
    [
        ("x - 1 - log(x)", ["x > 0"], True, False),
        ("x - 1 - log(x)", ["x > 1"], True, True),
        ("exp(x) - 1 - x - x**2 / 2", ["x > 0"], True, True),
        ("exp(x) - 1 - x - x**2 / 2", [], False, False),
        ("x - sin(x)", ["x > 0"], True, True),
        ("1 - cos(x)", [], True, False),
        ("pi / 2 - atan(x)", [], True, True),
        ("pi / 2 - atan(x) - 1e-30", [], False, False),
        ("sqrt(1 + x**2) - x", [], True, True),
        ("where(x == 2, -1, 1)", [], False, False),
        ("abs(x)", [], True, False),
        ("1 / x**2", [], False, False),
    ],
)
def test_the_library_decides_signs(text, domain, weakly, strictly):
    problem = scalar(text, domain=domain)
    assert is_nonnegative(problem, problem.smooth) == weakly
    assert is_nonnegative(problem, problem.smooth, strict=True) == strictly


def test_the_library_sees_convexity():
    kinked = scalar("-abs(x)")
    assert not is_nonnegative(kinked, kinked.smooth, order=2)
    entropy = scalar("x * log(x) + (1 - x) * log(1 - x)", domain=["0 < x < 1"])
    assert is_nonnegative(entropy, entropy.smooth, order=2, strict=True)
