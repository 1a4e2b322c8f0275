"""Asymptotic expansions with exact coefficients and a proved remainder.

Near an end of an interval the variable is `end +- 1/s`, or `+-s`, for all `s >= start`. A scale is
`exp(c4 s**4 + c3 s**3 + c2 s**2 + c1 s + c0 sqrt(s)) * s**a * log(s)**b`. It is kept as the tuple
of those seven rationals, so tuples compare as scales grow.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeVar

from flint import arb, arb_series, fmpq

from bregsym.checker.univariate import functions
from bregsym.checker.univariate.balls import apply_ball, ball, enclose, fraction, sign_of
from bregsym.checker.univariate.terms import Atom, Term, UndecidedError

Scale = tuple[Any, ...]
RATES = (fmpq(4), fmpq(3), fmpq(2), fmpq(1), fmpq(1, 2))
_LENGTHS = (2, 4, 7, 11)
_STARTS = tuple(2**k for k in (2, 3, 4, 6, 8, 11, 14, 18, 24, 32, 44, 64, 96, 128, 180))
T = TypeVar("T")


def _plain(power: Any, logs: int = 0) -> Scale:
    return (*[fmpq(0)] * len(RATES), fmpq(power), fmpq(logs))


ONE = _plain(0)
_LOGARITHMS = (*map(_plain, RATES), _plain(0, 1))
"""The logarithm of each factor of a scale but the last."""


def _times(first: Scale, second: Scale, power: Any = 1) -> Scale:
    return tuple(a + power * b for a, b in zip(first, second, strict=True))


def _fmpq(value: Fraction) -> fmpq:
    return fmpq(value.numerator, value.denominator)


class _TooShortError(UndecidedError):
    """Every term that was kept has cancelled."""


class _TooWideError(UndecidedError):
    """The remainder is too large from this start."""


class _TooFastError(UndecidedError):
    """The exponential `atom` grows, and is not a scale."""

    atom: Atom | None = None


@dataclass(frozen=True)
class Series:
    """The sum of `coefficient * scale`, largest first, and an error of at most `size * scale`."""

    terms: Mapping[Scale, Term]
    errors: tuple[tuple[Scale, arb], ...] = ()

    def bounds(self) -> list[tuple[Scale, arb]]:
        return [*((s, abs(enclose(c))) for s, c in self.terms.items()), *self.errors]


@dataclass(frozen=True)
class Approach:
    """`symbol` tends to `point` from above (side +1) or below; with no point, to -side * inf."""

    symbol: Atom
    point: Term | None
    side: int


class _Expander:
    def __init__(self, term: Term, approach: Approach, length: int, start: int) -> None:
        self.field, self.length, self.start = term.field, length, arb(start)
        side = self.field.number(approach.side)
        if approach.point is None:
            variable = self.series([(_plain(1), -side)])
        else:
            variable = self.series([(ONE, approach.point), (_plain(-1), side)])
        self.known = {approach.symbol: variable}

    def largest(self, scale: Scale) -> arb:
        """The supremum of a bounded scale: its value at the start, once it is seen to fall."""
        if scale == ONE:
            return arb(1)
        log = self.start.log()
        logs = [*(self.start ** arb(rate) for rate in RATES), log, log.log()]
        derivatives = [*(x * rate for x, rate in zip(logs, RATES, strict=False)), arb(1), 1 / log]
        lead, *rest = [x * c for x, c in zip(derivatives, scale, strict=True) if c]
        if not sum((x for x in rest if not x < 0), lead) < 0:
            raise _TooWideError("a scale does not fall yet")
        return sum((x * c for x, c in zip(logs, scale, strict=True)), arb(0)).exp()

    def size(self, bounds: Iterable[tuple[Scale, arb]], unit: Scale) -> arb:
        return sum((x * self.largest(_times(s, unit, -1)) for s, x in bounds), arb(0)).upper()

    def series(
        self, terms: Iterable[tuple[Scale, Term]], errors: Iterable[tuple[Scale, arb]] = ()
    ) -> Series:
        """Adds like terms, keeps the largest, and bounds all the rest by one error."""
        total: dict[Scale, Term] = {}
        for scale, coefficient in terms:
            total[scale] = total[scale] + coefficient if scale in total else coefficient
        errors = list(errors)
        floor = max((scale for scale, _ in errors), default=())
        scales = sorted((s for s in total if total[s]), reverse=True)
        kept = {s: total[s] for s in scales[: self.length] if s >= floor}
        errors += [(s, abs(enclose(total[s]))) for s in scales if s not in kept]
        if not errors:
            return Series(kept)
        top = max(scale for scale, _ in errors)
        return Series(kept, ((top, self.size(errors, top)),))

    def add(self, parts: list[Series]) -> Series:
        terms = (term for part in parts for term in part.terms.items())
        return self.series(terms, (error for part in parts for error in part.errors))

    def multiply(self, u: Series, v: Series) -> Series:
        terms = [(_times(s, t), a * b) for s, a in u.terms.items() for t, b in v.terms.items()]
        errors = [(_times(s, t), a * b) for s, a in u.errors for t, b in v.bounds()]
        errors += [(_times(s, t), a * b) for s, a in v.errors for t, b in Series(u.terms).bounds()]
        return self.series(terms, errors)

    def single(self, coefficient: Term, scale: Scale = ONE) -> Series:
        return self.series([(scale, coefficient)])

    def lead(self, u: Series) -> tuple[Scale, Term, Series]:
        """u as `scale * coefficient * (1 + rest)`, where |rest| < 1."""
        if not u.terms:
            raise _TooShortError("an expansion cancels")
        (scale, coefficient), *others = u.terms.items()
        sign_of(coefficient)
        inverse = self.single(coefficient**-1, _times(ONE, scale, -1))
        rest = self.multiply(Series(dict(others), u.errors), inverse)
        if not self.size(rest.bounds(), ONE) < 1:
            vague = any(s == scale and not x < abs(enclose(coefficient)) for s, x in u.errors)
            raise (_TooShortError if vague else _TooWideError)("the leading term does not dominate")
        return scale, coefficient, rest

    def taylor(self, kind: str, exponent: Fraction, centre: Term, v: Series) -> Series:
        """kind(centre + v) for a bounded v, with Lagrange's remainder."""
        reach = enclose(centre) + self.size(v.bounds(), ONE) * arb(0, 1)
        order = 1 if v.errors and v.errors[0][0] == ONE else self.length
        last = apply_ball(kind, exponent, arb_series([reach, 1], prec=order + 1))[order]
        if not last.is_finite():
            raise _TooWideError("a remainder is not bounded")
        parts, monomial = [], self.single(self.field.number(1))
        for coefficient in _taylor_coefficients(kind, exponent, centre, order):
            parts.append(self.multiply(monomial, self.single(coefficient)))
            monomial = self.multiply(monomial, v)
        return self.add(
            [*parts, Series({}, tuple((s, x * abs(last)) for s, x in monomial.bounds()))]
        )

    def power(self, u: Series, exponent: Fraction) -> Series:
        scale, coefficient, rest = self.lead(u)
        lead = self.single(
            functions.power(coefficient, exponent), _times(ONE, scale, _fmpq(exponent))
        )
        return self.multiply(lead, self.taylor("root", exponent, self.field.number(1), rest))

    def log(self, u: Series) -> Series:
        scale, coefficient, rest = self.lead(u)
        if scale[-1]:
            raise UndecidedError("log(log(x)) is beyond the scales of growth that are known")
        rates = [self.field.number(Fraction(int(c.p), int(c.q))) for c in scale]
        lead = self.series(
            [*zip(_LOGARITHMS, rates, strict=False), (ONE, functions.log(coefficient))]
        )
        return self.add([lead, self.taylor("log", Fraction(1), self.field.number(1), rest)])

    def function(self, kind: str, exponent: Fraction, u: Series) -> Series:
        if kind == "root":
            return self.power(u, exponent)
        if kind == "log":
            return self.log(u)
        if kind == "abs":
            return self.multiply(u, self.single(self.field.number(sign_of(self.lead(u)[1]))))
        large = {s: c for s, c in u.terms.items() if s > ONE}
        if large and kind in ("sin", "cos"):
            return Series({}, ((ONE, arb(1)),))
        if large and kind == "atan":
            inverse = self.multiply(self.power(u, Fraction(-1)), self.single(self.field.number(-1)))
            angle = functions.pi(self.field) * Fraction(sign_of(self.lead(u)[1]), 2)
            return self.add([self.single(angle), self.function(kind, exponent, inverse)])
        if large and kind != "exp":
            raise UndecidedError(f"there is no rule for {kind} at infinity")
        if large and _exponential(large) is None:
            return self.vanishing(u)
        if u.errors and u.errors[0][0] > ONE:
            raise _TooShortError("an argument is not known closely enough")
        small = Series({s: c for s, c in u.terms.items() if s < ONE}, u.errors)
        bounded = self.taylor(kind, exponent, u.terms.get(ONE, self.field.number(0)), small)
        return self.multiply(bounded, self.single(self.field.number(1), _exponential(large) or ONE))

    def vanishing(self, u: Series) -> Series:
        """exp(u) as a mere error, where u tends to -inf and exp(u) is not a scale."""
        scale, coefficient, rest = self.lead(u)
        below = next((basis for basis in _LOGARITHMS if basis <= scale), None)
        if below is None or sign_of(coefficient) > 0:
            raise _TooFastError("an exponential is beyond the scales of growth that are known")
        speed = -enclose(coefficient)
        rate = fraction(speed * 0.9).limit_denominator(1000) if below == scale else Fraction(16)
        least = speed * (1 - self.size(rest.bounds(), ONE)) / self.largest(_times(below, scale, -1))
        if not least > ball(rate):
            raise _TooWideError("an exponential does not fall fast enough yet")
        return Series({}, ((_exponential({below: self.field.number(-rate)}) or ONE, arb(1)),))

    def atom(self, atom: Atom) -> Series:
        if atom not in self.known:
            if atom.argument is None or not atom.symbols:
                return self.single(self.field.term(atom))
            try:
                self.known[atom] = self.function(
                    atom.kind, atom.exponent, self.expand(atom.argument)
                )
            except _TooFastError as error:
                error.atom = error.atom or atom
                raise
        return self.known[atom]

    def expand(self, term: Term) -> Series:
        varying = [atom for atom in term.atoms if atom.symbols]
        powers = {atom: [self.single(self.field.number(1))] for atom in varying}
        parts = []
        for counts, coefficient in term.collect(varying).items():
            part = self.single(coefficient)
            for atom, count in zip(varying, counts, strict=True):
                while len(powers[atom]) <= count:
                    powers[atom].append(self.multiply(powers[atom][-1], self.atom(atom)))
                part = self.multiply(part, powers[atom][count])
            parts.append(part)
        if term.bottom.is_one():
            return self.add(parts)
        return self.multiply(
            self.add(parts), self.power(self.expand(term.denominator), Fraction(-1))
        )


def _exponential(large: Mapping[Scale, Term]) -> Scale | None:
    """The scale that is the exponential of these unbounded terms, if there is one."""
    rates = {scale: c.rational for scale, c in large.items() if c.rational is not None}
    if len(rates) < len(large) or not rates.keys() <= set(_LOGARITHMS):
        return None
    return (*(_fmpq(rates.get(scale, Fraction(0))) for scale in _LOGARITHMS), fmpq(0))


def _taylor_coefficients(kind: str, exponent: Fraction, centre: Term, count: int) -> list[Term]:
    field, key = centre.field, ("taylor", kind, exponent, centre, count)
    if kind == "root":
        ratios = [(exponent - k) / (k + 1) for k in range(count)]
        return [field.number(math.prod(ratios[:k])) for k in range(count)]
    if key not in field.memo:
        z = field.symbol("(z)")
        function, coefficients = functions.apply(kind, exponent, z), []
        for k in range(1, count + 1):
            coefficients.append(functions.substitute(function, {z.atom: centre}))
            function = functions.derivative(function, z.atom) / k
        field.memo[key] = coefficients  # Only when whole: the remainder counts on every one.
    return list(field.memo[key])


def _attempt(
    term: Term, approach: Approach, read: Callable[[_Expander, Series], T], sign_only: bool = False
) -> tuple[T, int]:
    """What `read` makes of the first expansion that is long and close enough, and its start."""
    if not term.symbols <= {approach.symbol} or (approach.point and approach.point.symbols):
        raise UndecidedError("a limit depends on the parameters")
    lengths, starts = list(_LENGTHS), list(_STARTS)
    while lengths and starts:
        expander = _Expander(term, approach, lengths[0], starts[0])
        try:
            return read(expander, expander.expand(term)), starts[0]
        except _TooShortError:
            del lengths[0]
        except _TooWideError:
            del starts[0]
        except _TooFastError as error:
            if not (error.atom and (u := error.atom.argument)):
                raise
            # As 1 / exp(-u), it leaves a quotient of polynomials in something that vanishes.
            term = functions.substitute(term, {error.atom: term.field.atom("exp", -u) ** -1})
            if sign_only and len(term.bottom) == 1:
                positive = all(atom.kind == "exp" for atom in term.denominator.atoms)
                term = term.numerator if positive else term
            del starts[0]
    raise UndecidedError("an expansion has no leading term that dominates")


def eventual_sign(term: Term, approach: Approach) -> tuple[int, int]:
    """The strict sign that `term` has for all s >= start, and that start."""
    return _attempt(term, approach, lambda expander, u: sign_of(expander.lead(u)[1]), True)


def growth(term: Term, approach: Approach) -> tuple[Scale, Term]:
    """A scale and a number: `term` over their product stays between two positive constants."""
    return _attempt(term, approach, lambda expander, u: expander.lead(u)[:2])[0]


def limit(term: Term, approach: Approach) -> Term | float:
    """The exact limit, or an infinite float."""

    def read(expander: _Expander, u: Series) -> Term | float:
        if any(scale > ONE for scale in u.terms):
            return math.inf * sign_of(expander.lead(u)[1])
        if u.errors and u.errors[0][0] >= ONE:
            raise _TooShortError("there may be no limit")
        return u.terms.get(ONE, term.field.number(0))

    return _attempt(term, approach, read)[0]
