"""Shows that a term is positive on a closed, bounded interval, cell by cell."""

from collections.abc import Mapping
from fractions import Fraction

from flint import arb, arb_series

from bregsym.checker.univariate.balls import apply_ball, ball, enclose
from bregsym.checker.univariate.terms import Atom, Term
from bregsym.language.operations import operation

_ORDER = 5
_CELLS = 4_000
_FINEST = Fraction(1, 2**200)
Range = tuple[arb, arb]
"""Two exact ends. A ball from 1 to exp(100) would reach below 0 by rounding; this does not."""


def doubtful_point(term: Term, symbol: Atom, low: Fraction, high: Fraction) -> Fraction | None:
    """None if `term > 0` on [low, high]; otherwise a point near which that was not shown."""
    cells = [(low, high)]
    for _ in range(_CELLS):
        if not cells:
            return None
        low, high = cells.pop()
        middle = (low + high) / 2
        centre = enclose(term, {symbol: arb_series([ball(middle), 1], prec=_ORDER)})
        if not centre[0] > 0 or high - low < _FINEST:
            return middle
        if not (_by_taylor(term, symbol, low, high, centre) or _by_ranges(term, symbol, low, high)):
            cells += [(low, middle), (middle, high)]
    return middle


def _by_taylor(term: Term, symbol: Atom, low: Fraction, high: Fraction, centre: arb_series) -> bool:
    """Taylor's theorem at the middle, with the last derivative enclosed on the whole cell."""
    cell, radius = ball(low).union(ball(high)), ball((high - low) / 2)
    whole = enclose(term, {symbol: arb_series([cell, 1], prec=_ORDER + 1)})
    derivatives = [*(centre[k] for k in range(1, _ORDER)), whole[_ORDER]]
    change = sum(abs(derivative).upper() * radius**k for k, derivative in enumerate(derivatives, 1))
    return bool(whole[0].is_finite() and centre[0] > change)


def _by_ranges(term: Term, symbol: Atom, low: Fraction, high: Fraction) -> bool:
    ranges = {symbol: _hull(ball(low), ball(high))}
    for atom in term.tower:
        if not atom.symbols:
            ranges[atom] = _hull(enclose(term.field.term(atom)))
        elif atom.argument:
            a, b = _range(atom.argument, ranges)
            monotone = atom.kind == "root" or operation(atom.kind).monotone == "increasing"
            inputs = (a, b) if monotone else (a.union(b),)
            ranges[atom] = _hull(*(apply_ball(atom.kind, atom.exponent, x) for x in inputs))
    return bool(_range(term, ranges)[0] > 0)


def _hull(*balls: arb) -> Range:
    if not all(x.is_finite() for x in balls):
        return arb.nan(), arb.nan()
    return min(x.lower() for x in balls), max(x.upper() for x in balls)


def _range(term: Term, ranges: Mapping[Atom, Range]) -> Range:
    low, high = _polynomial(term.denominator, ranges)
    if not (low > 0 or high < 0):
        return _hull(arb.nan())
    return _hull(*(x / y for x in _polynomial(term, ranges) for y in (low, high)))


def _polynomial(term: Term, ranges: Mapping[Atom, Range]) -> Range:
    low = high = arb(0)
    for number, powers in term.monomials:
        product = _hull(ball(number))
        for atom, power in powers.items():
            a, b = ranges[atom]
            values = [a**power, b**power, *([arb(0)] if a < 0 < b else [])]
            product = _hull(*(x * y for x in product for y in values))
        low, high = low + product[0], high + product[1]
    return _hull(low, high)
