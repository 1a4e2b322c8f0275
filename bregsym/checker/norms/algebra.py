"""Expanded SymPy sums of number * product of powers of symbols, and their evident signs.

Numbers are rationals and their roots. SymPy only adds, multiplies and expands here: a sign comes
from ball arithmetic, and from how each symbol was declared.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import sympy
from flint import arb, ctx
from sympy import Expr, Rational, Symbol

from bregsym.model.traces import NotPolynomialError

MAX_TERMS = 2_000
MAX_BITS = 20_000
MAX_ROOT = 1_000


class OutsideRulesError(NotPolynomialError):
    """The norm rules do not apply to this formula. The message says why."""


def rational(value: Fraction) -> Rational:
    return Rational(value.numerator, value.denominator)


def terms(expression: Expr) -> dict[Expr, Expr]:
    """The number in front of each product of symbols."""
    found: dict[Expr, Expr] = {}
    for term in sympy.Add.make_args(expression):
        number, product = separate(term, term.free_symbols)
        found[product] = found.get(product, sympy.S.Zero) + number
    return {product: number for product, number in found.items() if number != 0}


def separate(term: Expr, symbols: Iterable[Symbol]) -> tuple[Expr, Expr]:
    """The factors of `term` without and with `symbols`."""
    factors = sympy.Mul.make_args(term)
    inside = [factor for factor in factors if not factor.free_symbols.isdisjoint(symbols)]
    return sympy.Mul(*(factor for factor in factors if factor not in inside)), sympy.Mul(*inside)


def powers(term: Expr) -> dict[Symbol, Rational]:
    """The exponent of each symbol in one term."""
    return dict(factor.as_base_exp() for factor in sympy.Mul.make_args(term) if factor.free_symbols)


def common_factor(values: Iterable[Expr]) -> Expr:
    """A positive rational times nonnegative atoms, which divides every term of `values`."""
    listed = [term for value in values if value != 0 for term in sympy.Add.make_args(value)]
    numbers = [term.as_coeff_Mul()[0] for term in listed]
    factor = Rational(math.gcd(*(n.p for n in numbers)), math.gcd(*(n.q for n in numbers)))
    exponents = [powers(term) for term in listed]
    for atom in exponents[0]:
        if atom.is_nonnegative:
            factor *= atom ** max(0, min(exponent.get(atom, 0) for exponent in exponents))
    return factor


def times(left: Expr, right: Expr) -> Expr:
    if len(sympy.Add.make_args(left)) * len(sympy.Add.make_args(right)) > MAX_TERMS:
        raise OutsideRulesError(f"a coefficient has more than {MAX_TERMS} terms")
    return sympy.expand(left * right)


def raised(base: Expr, exponent: Rational) -> Expr:
    """`base**exponent` expanded, if that is little work."""
    count, whole = len(sympy.Add.make_args(base)), math.ceil(abs(exponent))
    bits = max((max(abs(n.p), n.q).bit_length() for n in base.atoms(Rational)), default=1)
    if exponent.q > MAX_ROOT or bits * max(whole, exponent.q) > MAX_BITS:
        raise OutsideRulesError("a power is too large to work with exactly")
    if math.comb(count + whole - 1, whole) > MAX_TERMS:
        raise OutsideRulesError(f"a coefficient has more than {MAX_TERMS} terms")
    return sympy.expand(base**exponent)


def sign(number: Expr) -> int:
    if number.is_Rational:
        return int(number.p > 0) - int(number.p < 0)
    for precision in (64, 1024, MAX_BITS):
        with ctx.workprec(precision):
            ball = _ball(number)
            if ball > 0 or ball < 0:
                return 1 if ball > 0 else -1
    raise OutsideRulesError("a sum of roots is too close to 0 to tell its sign")


def _ball(number: Expr) -> arb:
    if number.is_Rational:
        return arb(number.p) / number.q
    if number.is_Pow and number.exp.is_Rational:
        return _ball(number.base) ** _ball(number.exp)
    if number.is_Add:
        return sum(map(_ball, number.args), arb(0))
    if number.is_Mul:
        return math.prod(map(_ball, number.args), start=arb(1))
    raise OutsideRulesError(f"{number} is not a real number")


def unsigned(product: Expr) -> bool:
    """Whether a product of symbols is never negative."""
    return all(atom.is_nonnegative or k % 2 == 0 for atom, k in powers(product).items())


def nonnegative(expression: Expr) -> bool:
    """Whether no term can be negative."""
    return all(unsigned(product) and sign(c) > 0 for product, c in terms(expression).items())


def positive(expression: Expr) -> bool:
    """Whether no term can be negative, and one cannot be 0."""
    strict = (all(atom.is_positive for atom in powers(product)) for product in terms(expression))
    return nonnegative(expression) and any(strict)
