"""Changes of variable on a piece, under which an inequality may be easier to prove."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from bregsym.checker.univariate import functions
from bregsym.checker.univariate.cases import cases_of
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.reading import SplitError
from bregsym.checker.univariate.regions import Interval, Region
from bregsym.checker.univariate.signs import Signs
from bregsym.checker.univariate.terms import Term


def substitutions(
    signs: Signs, piece: Piece, scales: Sequence[Term] = ()
) -> Iterator[tuple[Term, Region]]:
    """Changes of variable, each with a region whose image contains the piece.

    After such a change of variable, parameters often stand apart from the variable.
    """
    y, interval = signs.field.term(piece.symbol), piece.region[piece.symbol]
    fixed = interval.low or interval.high
    yield from ((y * scale, piece.region) for scale in scales if not fixed)
    yield y, piece.region
    whole = piece.region.within(piece.symbol, Interval())
    if piece.x != y and not fixed:
        yield from ((y * scale + y - piece.x, whole) for scale in [*scales, y**0])
    if not fixed:
        yield from _straightened(signs, piece, piece.region)
    if interval != Interval() and any(len(u.symbols) > 1 for u in piece.inner):
        # Only the whole line can be shifted. The ends are kept as facts.
        for change, region in _straightened(signs, piece, whole):
            for end, side in ((interval.low, 1), (interval.high, -1)):
                region = region if end is None else region.given((change - end) * side, True)
            yield change, region


def _straightened(signs: Signs, piece: Piece, region: Region) -> Iterator[tuple[Term, Region]]:
    """Shifts and stretches, one after another, that take parameters out of inner polynomials."""
    change = y = signs.field.term(piece.symbol)
    for inner in piece.inner:
        for step in (_shift, _stretch):
            u = functions.substitute(inner, {piece.symbol: change})
            varying = [atom for atom in u.atoms if piece.symbol in atom.symbols]
            if varying != [piece.symbol] or piece.symbol in u.denominator.symbols:
                break
            c = [x / u.denominator for x in u.coefficients(piece.symbol)]
            if (new := step(signs, c, y, region)) is None:
                continue
            if signs.sign(new.partial(piece.symbol), region, strict=True) == -1:
                region = region.within(piece.symbol, _mirror(region[piece.symbol]))
            change = functions.substitute(change, {piece.symbol: new})
            yield change, region


def _mirror(interval: Interval) -> Interval:
    low, high = (None if end is None else -end for end in (interval.high, interval.low))
    return Interval(low, high)


def _shift(signs: Signs, c: list[Term], y: Term, region: Region) -> Term | None:
    """Removes the second highest power of a polynomial with these coefficients."""
    shift = -c[-2] / (c[-1] * (len(c) - 1))
    if region[y.atom] != Interval() or not shift.symbols:
        return None
    return y + shift if _usable(signs, shift.denominator, region) else None


def _stretch(signs: Signs, c: list[Term], y: Term, region: Region) -> Term | None:
    """Makes the highest coefficient as large as the constant one, or else 1."""
    ratio = (c[0] or y.field.number(1)) / c[-1]
    if ratio.rational or not (_usable(signs, ratio, region) and _usable(signs, ratio**-1, region)):
        return None
    if len(c) == 2:
        return y * ratio
    for factor, count in ratio.factors[1]:
        if not (sign := _usable(signs, factor, region)):
            return None
        y *= functions.power(factor * sign, Fraction(count, len(c) - 1))
    return y


def _usable(signs: Signs, u: Term, region: Region) -> int | None:
    """The strict sign of a term in the parameters, which is split into cases if that helps."""
    sign = signs.sign(u, region, strict=True)
    if not sign and cases_of(u, region):
        raise SplitError(u)
    return sign


def nonnegative(
    signs: Signs, term: Term, piece: Piece, scales: Sequence[Term] = (), strict: bool = False
) -> bool:
    """Whether `term >= 0`, or `term > 0`, is proved on the piece, after some change of variable."""
    entangled = []
    for change, region in substitutions(signs, piece, scales):
        moved = signs.moved(term, piece.symbol, change, region)
        # A function of the variable and a parameter together is costly, so these go last.
        if any(len(atom.symbols) > 1 and atom.kind != "abs" for atom in moved.atoms):
            entangled.append((moved, region))
        elif signs.holds(moved, region, strict):
            return True
    return any(signs.holds(moved, region, strict) for moved, region in entangled)
