"""Rigorous enclosures of terms, by Arb's ball arithmetic."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from flint import arb, ctx, fmpq

from bregsym.checker.univariate.terms import Atom, Term, UndecidedError
from bregsym.language.operations import operation


@contextmanager
def precise() -> Iterator[None]:
    """Arb's settings are global, so each entry point sets them and puts them back."""
    saved = ctx.prec, ctx.cap
    ctx.prec, ctx.cap = 320, 16
    try:
        yield
    finally:
        ctx.prec, ctx.cap = saved


def ball(value: Fraction) -> arb:
    return arb(fmpq(value.numerator, value.denominator))


def fraction(point: arb) -> Fraction:
    """The midpoint of a ball."""
    if not abs(point) < 2**4000:
        raise UndecidedError("a number is too large, or not defined")
    mantissa, exponent = map(int, point.mid().man_exp())
    if exponent < -8000:
        raise UndecidedError("a number is too small")
    return mantissa * Fraction(2) ** exponent


def apply_ball(kind: str, exponent: Fraction, value: Any) -> Any:
    """An atom's function of a ball, or of a series of balls."""
    if kind == "root":
        return (value.log() * ball(exponent)).exp()
    if kind != "abs":
        return getattr(value, operation(kind).ball)()
    if isinstance(value, arb):
        return abs(value)
    return value * (1 if value[0] > 0 else -1 if value[0] < 0 else arb.nan())


def enclose(term: Term, point: Mapping[Atom, Any] | None = None) -> Any:
    """The value of `term` where its symbols are these balls, or series. NaN if that is in doubt."""
    values = dict(point or {})
    for atom in term.tower:
        if atom.kind == "pi":
            values[atom] = arb.pi()
        elif atom.argument is not None:
            values[atom] = apply_ball(atom.kind, atom.exponent, _quotient(atom.argument, values))
    return _quotient(term, values)


def _quotient(term: Term, values: Mapping[Atom, Any]) -> Any:
    top = _polynomial(term, values)
    if term.bottom.is_one():
        return top
    bottom = _polynomial(term.denominator, values)
    constant = bottom if isinstance(bottom, arb) else bottom[0]
    return top / bottom if constant > 0 or constant < 0 else (top + bottom) * arb.nan()


def _polynomial(term: Term, values: Mapping[Atom, Any]) -> Any:
    term.field.spend(1 + len(term.top) // 4)
    total: Any = arb(0)
    for number, powers in term.monomials:
        product = ball(number)
        for atom, power in powers.items():
            product = _power(values[atom], power) * product
        total = product + total
    return total


def _power(value: Any, power: int) -> Any:
    """By products, since Arb's own power of a ball round 0 may be NaN."""
    if power == 1:
        return value
    half = _power(value, power // 2)
    return half * half * value if power % 2 else half * half


def sign_of(constant: Term) -> int:
    if not constant:
        return 0
    value = enclose(constant)
    if value > 0 or value < 0:
        return 1 if value > 0 else -1
    raise UndecidedError(f"the sign of {constant!s:.200} is not known")
