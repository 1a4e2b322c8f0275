"""The supremum of a ratio on an interval: in closed form if one is found, else in a bracket.

Nothing here is trusted. The checker has the last word on every number.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from flint import arb, fmpq, fmpq_poly

from bregsym.checker.univariate import functions, line
from bregsym.checker.univariate.balls import enclose, fraction
from bregsym.checker.univariate.expansions import Approach, limit
from bregsym.checker.univariate.regions import Interval
from bregsym.checker.univariate.terms import Atom, Term, UndecidedError
from bregsym.checker.univariate.witnesses import freeze
from bregsym.checker.univariate.zeros import zeros
from bregsym.language.tree import Node

_PLACES = sorted({*(2.0 ** (k / 2) for k in range(-40, 60)), *(k / 8 for k in range(1, 80))})
_GOLDEN = (3 - math.sqrt(5)) / 2
_LONGEST = 160
"""A closed form of more characters says less than a decimal."""
DIGITS = 12


@dataclass(frozen=True)
class Peak:
    """A value that the ratio takes or tends to, and the part of a proof that says where.

    `exact` is its closed form, and `touches` are the places of the local maxima that have one.
    """

    value: arb
    witness: dict[str, Any] = field(default_factory=dict)
    exact: Term | None = None
    touches: tuple[Term, ...] = ()

    @property
    def infinite(self) -> bool:
        return not self.value.is_finite() and self.value > 0

    def rounded(self, side: int, digits: int = DIGITS) -> Fraction:
        """A decimal strictly above (side +1) or below the value."""
        value = fraction(self.value) if abs(self.value) > 1e-200 else Fraction(0)
        unit = Fraction(10) ** (_magnitude(value) - digits)
        return (round(value / unit) + side) * unit


def _magnitude(value: Fraction) -> int:
    return len(str(abs(value.numerator))) - len(str(value.denominator)) + 1 if value else 0


def highest(peaks: Sequence[Peak]) -> Peak:
    """The highest peak. Among equals, the first that has a closed form."""
    if not peaks:
        raise UndecidedError("the ratio of second derivatives has no value that could be found")
    best = max(peaks, key=lambda peak: peak.value.mid())
    level = [
        p
        for p in peaks
        if p.exact is not None and not best.value - p.value > abs(best.value) * 1e-60 + 1e-80
    ]
    touches = tuple(dict.fromkeys(point for peak in peaks for point in peak.touches))
    return replace(level[0] if level and not best.infinite else best, touches=touches)


def supremum(
    top: Term, bottom: Term, symbol: Atom, interval: Interval, seeds: Sequence[float] = ()
) -> Peak:
    """Of `top / bottom`, where `bottom > 0`. `seeds` are more places at which to look."""
    if not bottom:
        return _against_zero(top, symbol, interval)
    window = line.one_period(top + bottom * functions.pi(top.field), symbol, interval)
    parts = line.split(window, vanishing(bottom, symbol))
    peaks = []
    for part in parts:
        if not enclose(bottom, {symbol: part.at(Fraction(83, 100))}) < 0:
            peaks += _Ratio(top, bottom, symbol, part).peaks(seeds)
    best = highest(peaks)
    return best if window == interval else _into(interval, window, best)


def vanishing(term: Term, symbol: Atom) -> list[Term]:
    kinks = [
        z for a in term.tower if a.kind == "abs" and a.argument for z in zeros(a.argument, symbol)
    ]
    return [p for p in [*line.landmarks(term, symbol), *kinks] if line.may_vanish(term, symbol, p)]


def _against_zero(top: Term, symbol: Atom, interval: Interval) -> Peak:
    for x in _grid(interval):
        if enclose(top, {symbol: arb(x)}) > 0:
            return Peak(arb.pos_inf(), {"point": repr(x)})
    return Peak(arb.neg_inf())


def _into(interval: Interval, window: Interval, peak: Peak) -> Peak:
    """Moves a witness by whole periods into a half-line."""
    key = "point" if "point" in peak.witness else "toward"
    end, side = (interval.low, 1) if interval.low is not None else (interval.high, -1)
    if end is None or window.high is None:
        return peak
    turns = round(float(enclose(end / window.high))) + 2 * side
    return replace(
        peak, witness={**peak.witness, key: f"{peak.witness[key]} + {turns} * ({window.high})"}
    )


def _grid(interval: Interval) -> list[float]:
    """Points inside, those of a plain size first."""
    sides = (1, -1) if interval == Interval() else (1,)
    places = sorted(_PLACES, key=lambda place: abs(math.log(place)))
    return [float(interval.at(Fraction(place), side)) for place in places for side in sides]


def tidy(constant: Term) -> Term:
    """The constant with no square root of a number in its denominator."""
    for atom in reversed(constant.denominator.atoms):
        if atom.exponent == Fraction(1, 2) and atom.argument and atom.argument.rational:
            conjugate = functions.substitute(
                constant.denominator, {atom: -constant.field.term(atom)}
            )
            constant = (constant.numerator * conjugate) / (constant.denominator * conjugate)
    return constant


class _Ratio:
    def __init__(self, top: Term, bottom: Term, symbol: Atom, interval: Interval) -> None:
        self.ratio, self.symbol, self.interval = top / bottom, symbol, interval

    def peaks(self, seeds: Sequence[float]) -> list[Peak]:
        if not self.ratio.symbols:
            witness = {"point": repr(_grid(self.interval)[0])}
            return [Peak(enclose(self.ratio), witness, tidy(self.ratio))]
        ends = [*self._limits(self.interval.low, 1), *self._limits(self.interval.high, -1)]
        if any(peak.infinite for peak in ends):
            return ends
        derivative = functions.derivative(self.ratio, self.symbol)
        found = list(self._summits([*seeds, *_real_roots(derivative, self.symbol)]))
        places = [
            *line.landmarks(derivative, self.symbol),
            *(p for x, _ in found if abs(x) < 1e3 for p in self._guesses(x)),
        ]
        numerical = [Peak(value, {"point": repr(x)}) for x, value in found]
        return [*self._stationary(derivative, places), *ends, *numerical]

    def _limits(self, point: Term | None, side: int) -> Iterator[Peak]:
        toward = ("-inf" if side > 0 else "inf") if point is None else str(point)
        witness = {"toward": toward, "from": "above" if side > 0 else "below"}
        approach, pi = Approach(self.symbol, point, side), functions.pi(self.ratio.field)
        for phase in (None, *(pi * Fraction(k, 4) for k in (0, 2, 4, 6, 1, 3, 5, 7))):
            with suppress(UndecidedError):
                (term,) = [self.ratio] if phase is None else freeze([self.ratio], approach, phase)
                value = limit(term, approach)
                where = witness if phase is None else {**witness, "phase": str(phase)}
                if isinstance(value, float):
                    yield Peak(arb(value), where)
                else:
                    yield Peak(enclose(value), where, tidy(value))
                if phase is None:
                    return

    def _stationary(self, derivative: Term, places: list[Term]) -> Iterator[Peak]:
        for point in dict.fromkeys(places):
            with suppress(UndecidedError):
                if self.interval.surrounds(point) and line.may_vanish(
                    derivative, self.symbol, point
                ):
                    exact = tidy(functions.substitute(self.ratio, {self.symbol: point}))
                    if len(f"{exact}{point}") <= _LONGEST and enclose(exact).is_finite():
                        yield Peak(enclose(exact), {"point": str(tidy(point))}, exact, (point,))

    def _guesses(self, x: float) -> Iterator[Term]:
        for unit, size in (
            (self.ratio.field.number(1), 1.0),
            (functions.pi(self.ratio.field), math.pi),
        ):
            yield unit * Fraction(x / size).limit_denominator(100)

    def _at(self, x: float) -> arb:
        value = enclose(self.ratio, {self.symbol: arb(x)})
        accurate = value.is_finite() and value.rad() < abs(value.mid()) * 1e-30 + 1e-60
        return value.mid() if accurate else arb.neg_inf()

    def _summits(self, seeds: Sequence[float]) -> Iterator[tuple[float, arb]]:
        """The highest few local maxima of a grid, each refined by golden sections."""
        low, high = (
            side * math.inf if end is None else float(enclose(end))
            for end, side in ((self.interval.low, -1), (self.interval.high, 1))
        )
        near = [x + (abs(x) + 1e-9) * step for x in seeds for step in (-1e-3, -1e-7, 0, 1e-7, 1e-3)]
        xs = sorted(x for x in {*_grid(self.interval), *near} if low < x < high)
        ys = [self._at(x) for x in xs]
        last = len(xs) - 1
        tops = [
            k
            for k, y in enumerate(ys)
            if y.is_finite() and all(y >= z for z in ys[max(k - 1, 0) : k + 2])
        ]
        for k in sorted(tops, key=lambda k: -ys[k])[:4]:
            yield self._refine(xs[max(k - 1, 0)], xs[k], xs[min(k + 1, last)], ys[k])

    def _refine(self, low: float, x: float, high: float, best: arb) -> tuple[float, arb]:
        for _ in range(60):
            trial = x + _GOLDEN * ((high if high - x > x - low else low) - x)
            if (value := self._at(trial)) > best:
                low, high = (x, high) if trial > x else (low, x)
                x, best = trial, value
            else:
                low, high = (low, trial) if trial > x else (trial, high)
        return x, best


def _real_roots(term: Term, symbol: Atom) -> Iterator[float]:
    """The isolated real roots of those factors that are polynomials over Q."""
    for factor, count in term.factors[1] if term else []:
        if count > 0 and factor.atoms == (symbol,):
            numbers = [c.rational or Fraction(0) for c in factor.coefficients(symbol)]
            roots: Any = fmpq_poly(
                [fmpq(c.numerator, c.denominator) for c in numbers]
            ).complex_roots()
            yield from (float(root.real) for root, _ in roots if root.imag == 0)


def decimal(value: Fraction) -> str:
    """A terminating decimal as a formula."""
    return ("-" if value < 0 else "") + str(Node("number", value=abs(value)))
