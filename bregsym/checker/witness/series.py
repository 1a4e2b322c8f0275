"""Exact real numbers that may depend on a parameter t, as t grows without bound.

A `Series` is a sum of terms `c * sqrt(d) * t**e`, plus an error `O(t**order)`. A coefficient is a
rational, or else a ball that encloses it. Whatever is said of a series holds for all large t.
"""

import math
import re
from collections.abc import Iterable
from fractions import Fraction
from operator import methodcaller
from typing import Any

from flint import arb, fmpq, fmpz

from bregsym.checker.claim import InvalidProofError
from bregsym.language.fold import ARITHMETIC, Rules, fold_formula
from bregsym.language.operations import FUNCTIONS, UnknownOperationError, operation

PRECISION = 320
Exponent = Fraction | float
"""The only float is minus infinity."""
_Key = tuple[Any, int]
_EXACT = -math.inf
_TERMS, _BITS, _POWER, _RADICAND, _BINOMIAL = 40, 20_000, 512, 2**60, 4
_SLOW = Fraction(1, 64)
_TERM = re.compile(
    r"(-?[0-9]{1,400})(?:/([1-9][0-9]{0,400}))?(?:\*sqrt\(([1-9][0-9]{0,5})\))?(?:\*t\^(-?[0-9]))?"
)


class ImpreciseError(InvalidProofError):
    """A sign or a value cannot be told from what is known."""

    def __init__(self) -> None:
        super().__init__("a value at the witness cannot be enclosed closely enough")


class Series:
    def __init__(self, terms: Iterable[tuple[_Key, Any]], order: Exponent = _EXACT) -> None:
        merged: dict[_Key, Any] = {}
        for key, c in terms:
            merged[key] = merged[key] + c if key in merged else c
        kept = [key for key, c in merged.items() if key[0] > order and not _is_zero(c)]
        kept.sort(reverse=True)
        self.order = kept[_TERMS][0] if len(kept) > _TERMS else order
        self.terms = {key: _bounded(merged[key]) for key in kept if key[0] > self.order}

    @staticmethod
    def of(value: Any) -> "Series":
        """An integer, a Fraction, an `fmpq` or a ball."""
        if isinstance(value, Series):
            return value
        exact = value if isinstance(value, arb | fmpq) else fmpq(*value.as_integer_ratio())
        return Series([((0, 1), exact)])

    @staticmethod
    def read(text: Any) -> "Series":
        """A sum of at most three terms, such as `1 + -3/4*sqrt(2)*t^-1`."""
        parts = text.split(" + ") if isinstance(text, str) else []
        matches = [match for part in parts[:3] if (match := _TERM.fullmatch(part))]
        if not parts or len(matches) < len(parts):
            raise InvalidProofError(f"{text!r:.60} is not an exact number")
        return Series(
            ((int(power or 0), int(radicand or 1)), fmpq(int(top), int(bottom or 1)))
            for top, bottom, radicand, power in (match.groups() for match in matches)
        )

    @property
    def top(self) -> Exponent:
        """The series is `O(t**top)`."""
        return next(iter(self.terms))[0] if self.terms else self.order

    @property
    def is_fixed(self) -> bool:
        return self.order == _EXACT and all(power == 0 for power, _ in self.terms)

    @property
    def rational(self) -> Fraction | None:
        c = self.coefficient(0)
        return to_fraction(c) if self.is_fixed and isinstance(c, fmpq) else None

    def coefficient(self, power: Exponent) -> Any:
        if power <= self.order:
            raise ImpreciseError
        parts = [
            c if d == 1 else c * arb(d).sqrt() for (e, d), c in self.terms.items() if e == power
        ]
        return sum(parts, fmpq(0))

    def sign(self) -> int:
        if self.top == _EXACT:
            return 0
        lead = self.coefficient(self.top)
        if not (lead > 0 or lead < 0):
            raise ImpreciseError
        return 1 if lead > 0 else -1

    def __add__(self, other: Any) -> "Series":
        other = Series.of(other)
        return Series([*self.terms.items(), *other.terms.items()], max(self.order, other.order))

    def __mul__(self, other: Any) -> "Series":
        other = Series.of(other)
        terms = [
            ((e + f, p * q // math.gcd(p, q) ** 2), a * b * math.gcd(p, q))
            for (e, p), a in self.terms.items()
            for (f, q), b in other.terms.items()
        ]
        return Series(terms, max(self.order + other.top, other.order + self.top))

    def __neg__(self) -> "Series":
        return self * -1

    def __sub__(self, other: Any) -> "Series":
        return self + -other

    def __rsub__(self, other: Any) -> "Series":
        return -self + other

    def __truediv__(self, other: Any) -> "Series":
        return self * Series.of(other) ** -1

    __radd__ = __add__
    __rmul__ = __mul__

    def __pow__(self, exponent: Any) -> "Series":
        """The base must be positive, unless the exponent is whole."""
        p = Series.of(exponent).rational
        if p is None or abs(p) > _POWER:
            return (self.apply("log") * exponent).apply("exp")
        if p.denominator == 1 and p >= 0:
            half = self ** (p // 2) if p > 1 else Series.of(1)
            return half * half * self if p % 2 else half * half
        if self.sign() == 0 or (self.sign() < 0 and p.denominator > 1):
            raise ImpreciseError
        # (lead + tail)**p = lead**p (1 + ratio)**p, by the binomial series.
        tail = Series(((k, c) for k, c in self.terms.items() if k[0] < self.top), self.order)
        ratio = tail * self._lead_power(Fraction(-1))
        total = term = Series.of(1)
        for k in range(_BINOMIAL):
            term = term * ratio * ((p - k) / (k + 1))
            total += term
        return self._lead_power(p) * (total + Series([], (_BINOMIAL + 1) * ratio.top))

    def _lead_power(self, p: Fraction) -> "Series":
        lead = Series(((0, d), c) for (e, d), c in self.terms.items() if e == self.top)
        shift = Series([((self.top * p, 1), fmpq(self.sign() if p.numerator % 2 else 1))])
        if square := (lead * lead).rational:
            root = _root(square, p / 2) if lead.rational is None else _root(abs(lead.rational), p)
            return shift * root
        return shift * abs(arb(lead.coefficient(0))) ** fmpq(p.numerator, p.denominator)

    def apply(self, name: str) -> "Series":
        """A smooth function of the language. Only exp and log have rules for their growth."""
        record = operation(name)
        if not (record.smooth and (record.ball or record.definition)):
            raise UnknownOperationError(name)
        if not record.ball:
            return fold_formula(record.definition, _RULES, self)
        if name == "log" and self.sign() <= 0:
            raise ImpreciseError
        if name == "log" and self.top != 0:
            return Series([], _SLOW)
        if self.top > 0 or self.order >= 0:
            if name == "exp" and self.sign() < 0:
                return Series([], -1 / _SLOW)
            if not all(map(math.isfinite, record.bounds)):
                raise ImpreciseError
            return Series([], Fraction(0))
        image = getattr(arb(self.coefficient(0)), record.ball)()
        whole = image.unique_fmpz() if image.is_exact() else None
        rest = max([self.order, *(power for power, _ in self.terms if power < 0)])
        return Series([((0, 1), image if whole is None else fmpq(whole))], rest)


_RULES: Rules[Series] = {
    **ARITHMETIC,
    **{name: methodcaller("apply", name) for name in FUNCTIONS},
    "number": Series.of,
}


def to_fraction(value: Any) -> Fraction:
    """An `fmpq`, or a ball of radius 0."""
    if isinstance(value, fmpq):
        return Fraction(int(value.p), int(value.q))
    if not value.is_finite() or abs(value.man_exp()[1]) > _BITS:
        raise ImpreciseError
    mantissa, exponent = map(int, value.man_exp())
    return mantissa * Fraction(2) ** exponent


def _root(base: Fraction, p: Fraction) -> Series:
    """`base**p` for a positive base: exact if it is rational, or the square root of a small one."""
    top, bottom = base.numerator, base.denominator
    if p.denominator <= _POWER:
        roots = [fmpz(n).root(p.denominator) for n in (top, bottom)]
        if [root**p.denominator for root in roots] == [top, bottom]:
            return Series.of(fmpq(*roots)) ** p.numerator if p >= 0 else _root(1 / base, -p)
    if p.denominator == 2 and top * bottom < _RADICAND:
        free = math.prod(int(prime) for prime, count in fmpz(top * bottom).factor() if count % 2)
        surd = Series([((0, free), fmpq(math.isqrt(top * bottom // free), bottom))])
        return surd * _root(base, p - Fraction(1, 2))
    return Series.of(arb(fmpq(top, bottom)) ** fmpq(p.numerator, p.denominator))


def _is_zero(c: Any) -> bool:
    return bool(c == 0)  # A ball equals 0 only if its radius is 0 too.


def _bounded(c: Any) -> Any:
    if isinstance(c, fmpq):
        return arb(c) if c.height_bits() > _BITS else c
    if not c.is_finite():
        raise ImpreciseError
    return c
