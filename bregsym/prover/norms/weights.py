"""The least weights, as formulas in the data, that make `margin + sum(weight * column) >= 0`."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import sympy
from sympy import Expr

from bregsym.checker.norms import algebra
from bregsym.checker.norms.algebra import nonnegative, positive
from bregsym.checker.norms.curvature import Margins
from bregsym.checker.norms.reader import Reader
from bregsym.prover.interface import Budget
from bregsym.prover.norms.inequalities import Inequalities, largest, round_up

Row = tuple[Expr, ...]
"""A margin, and what one unit of each weight adds to it."""

_MAX_DIVISORS = 16
_MAX_COMPARED = 6


def rows(margins: Sequence[Margins], columns: Sequence[Margins]) -> list[Row]:
    found = ((side[key], *(column[key] for column in columns)) for side in margins for key in side)
    return list(dict.fromkeys(found))


class Weights:
    """Proposes weights. They are not proved yet."""

    def __init__(self, reader: Reader, budget: Budget) -> None:
        self.reader = reader
        self.inequalities = Inequalities(reader, budget)

    def number(self, table: list[Row]) -> Expr | None:
        """The least number that serves as the only weight."""
        numbers = []
        for margin, column in table:
            if (number := self.inequalities.least(margin, column)) is None:
                return None
            numbers.append(number)
        return sympy.S.Zero if (number := largest(numbers)).is_infinite else number

    def in_order(self, table: list[Row]) -> list[Expr] | None:
        """Nonnegative weights, each the least that leaves the later ones a solution."""
        weights, table = [], [self._bridged(*row) for row in table]
        while len(table[0]) > 1:
            own = [self._own_part(*row) for row in table]
            plain = all(x.free_symbols <= self.reader.radial.keys() for row in own for x in row)
            if (weight := self.number(own) if plain else self.formula(own)) is None:
                return None
            weights.append(weight := self.largest([weight, sympy.S.Zero]))
            table = [(sympy.expand(m + weight * column), *later) for m, column, *later in table]
        return weights

    def _bridged(self, margin: Expr, *columns: Expr) -> Row:
        """Bounds each power of the radius that no weight multiplies by its two neighbours."""
        by_radii = self.reader.by_radii
        owner = {level: k for k, column in enumerate(columns) for level in by_radii(column)}
        for level, need in by_radii(margin).items():
            shares = [] if level in owner or nonnegative(need) else _shares(level, set(owner))
            if len({owner[end] for end, _ in shares}) > 1:
                margin += need * (sympy.Add(*(share * end for end, share in shares)) - level)
        return sympy.expand(margin), *columns

    def _own_part(self, margin: Expr, column: Expr, *later: Expr) -> Row:
        """The powers of the radius that no later weight multiplies."""
        if not later:
            return margin, column
        by_radii = self.reader.by_radii
        ours = by_radii(column).keys() - {level for other in later for level in by_radii(other)}
        return tuple(
            sympy.expand(
                sympy.Add(*(level * c for level, c in by_radii(x).items() if level in ours))
            )
            for x in (margin, column)
        )

    def formula(self, table: list[Row]) -> Expr | None:
        """The largest ratio at any power of the radius, plus enough for the powers in between."""
        weights = []
        for margin, column in table:
            needs, available = self.reader.by_radii(-margin), self.reader.by_radii(column)
            ratios = [
                self._ratio(needs.pop(level, sympy.S.Zero), c) for level, c in available.items()
            ]
            unmet = (
                level * need for level, need in needs.items() if not self.inequalities.prove(-need)
            )
            rest = sympy.expand(sympy.Add(*unmet))
            if None in ratios or (extra := self._termwise(rest, column)) is None:
                return None
            weights += [ratio + extra for ratio in ratios]
        return self.largest(weights or [sympy.S.Zero])

    def largest(self, values: list[Expr]) -> Expr:
        """The maximum, without the values that are provably below another."""
        kept = list(dict.fromkeys(values))
        for value in kept[::-1] if len(kept) <= _MAX_COMPARED else ():
            if any(other != value and self.inequalities.prove(other - value) for other in kept):
                kept.remove(value)
        return self.reader.quantities.maximum(kept)

    def _ratio(self, need: Expr, column: Expr) -> Expr | None:
        if not positive(column):
            return self._termwise(need, column)
        if column.is_Add and (quotient := sympy.cancel(need / column)).is_polynomial():
            return sympy.expand(quotient)
        return algebra.times(need, self.reader.quantities.power(column, sympy.S.NegativeOne))

    def _termwise(self, need: Expr, column: Expr) -> Expr | None:
        """A weight with `weight * column >= need` that divides by nothing."""
        weight = sympy.S.Zero
        for product, number in algebra.terms(need).items():
            if nonnegative(-number * product):
                continue
            data, level = algebra.separate(number * product, self.reader.radial)
            size = self.reader.quantities.absolute(data)
            for divisor in _divisors(algebra.separate(size, size.free_symbols)[1]):
                multiple = self.inequalities.least(-size * level, divisor * column)
                if multiple is not None and multiple.is_finite:
                    short = len(str(multiple)) < 8 or not multiple.is_Rational
                    weight += divisor * (multiple if short else round_up(multiple, digits=2))
                    break
            else:
                return None
        return weight


def _divisors(product: Expr) -> Iterator[Expr]:
    """What may be left of `product` once a column has cancelled part of it, the least first."""
    factors = [
        factor
        for atom, k in sorted(algebra.powers(product).items(), key=str)
        for factor in ([atom] * int(k) if k.is_Integer and k > 0 else [atom**k])
    ]
    seen: set[Expr] = set()
    for count in range(len(factors) + 1):
        for divisor in (sympy.Mul(*chosen) for chosen in combinations(factors[:8], count)):
            if divisor not in seen and len(seen) < _MAX_DIVISORS:
                seen.add(divisor)
                yield divisor
    if product not in seen:
        yield product


def _shares(level: Expr, levels: set[Expr]) -> list[tuple[Expr, Expr]]:
    """The nearest powers on either side of `level`, with weights whose sum is at least `level`."""
    degree = {x: sum(algebra.powers(x).values(), sympy.S.Zero) for x in (level, *levels)}
    below = sorted((x for x in levels if degree[x] < degree[level]), key=lambda x: -degree[x])
    above = sorted((x for x in levels if degree[x] > degree[level]), key=lambda x: degree[x])
    if not (below and above):
        return []
    share = (degree[level] - degree[below[0]]) / (degree[above[0]] - degree[below[0]])
    return [(above[0], share), (below[0], 1 - share)]
