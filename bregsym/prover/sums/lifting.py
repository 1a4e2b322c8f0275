"""Derives the kernel weights that each row of a sum needs, and bounds them by a formula."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bregsym.checker.sums.rows import Rows
from bregsym.checker.sums.structure import Map, unnamed_size
from bregsym.checker.univariate.cases import by_cases
from bregsym.checker.univariate.functions import substitute
from bregsym.checker.univariate.regions import Region
from bregsym.checker.univariate.terms import Term
from bregsym.language.problem import Problem
from bregsym.model.spelling import ONE
from bregsym.prover.univariate.constants import spell
from bregsym.prover.univariate.formulas import Allocator, Demand, largest, totals


class RowWeights(Rows):
    """The least row weights found, by map and term, for these signs of f'' together."""

    def __init__(self, problem: Problem, signs: Sequence[int], floor: str | None = None) -> None:
        super().__init__(problem, floor)
        allocator = Allocator(self, finely=True)
        self.rows: list[dict[Map, Term]] = [{} for _ in self.kernel_terms]
        for place in self.structure.sums:
            for (index, _), need in totals(self._covers(place, signs, allocator)).items():
                self.rows[index][place] = need + self.rows[index].get(place, 0)
        self.hints = {"points": spell(allocator.points)} | ({"floor": floor} if floor else {})

    def _covers(
        self, place: Map, signs: Sequence[int], allocator: Allocator
    ) -> list[list[Demand[int]]]:
        curves = self.row_curves(place)
        scales = [self.row_norm(place)] if place.matrix else []

        def case(region: Region) -> list[list[Demand[int]]]:
            covers = []
            for piece in curves.smooth_pieces(region):
                bounds = {k: self.curvature(k, place, piece) for k in range(len(self.kernel_terms))}
                g = piece.curvatures()[0]
                covers += [allocator.cover(piece, g * sign, bounds, scales) for sign in signs]
            return covers

        # One row weight multiplies every part of a term, so the parts are not told apart.
        covers = [c for covers in by_cases(case, self.row_region(place), []) for c in covers]
        return [[replace(demand, part=None) for demand in cover] for cover in covers]

    def multiple(self, index: int, scale: Term | int = 1) -> str | None:
        """How many times f needs this term, without its weight. None if not at all."""
        lifted = [self._lift(index, place, row * scale) for place, row in self.rows[index].items()]
        return " + ".join(lifted) or None

    def constant(self) -> str:
        return self._largest(range(len(self.kernel_terms)), 1)

    def weight_for(self, name: str) -> str:
        """The value of a factor of some terms that makes the constant 1 enough for them."""
        indices = [
            index for index, term in enumerate(self.kernel_terms) if name in term.profile.names
        ]
        return self._largest(indices, self.field.symbol(name))

    def _largest(self, indices: Sequence[int], scale: Term | int) -> str:
        pairs = (
            (self.multiple(index, scale), self.kernel_terms[index].weight) for index in indices
        )
        return largest([m if w == ONE else f"({m}) / ({w})" for m, w in pairs if m])

    def _lift(self, index: int, place: Map, row: Term) -> str:
        """A formula in the data that gives every row at least the weight `row`."""
        # A mean is at most the sum.
        row = substitute(row, {self.read(unnamed_size(place.shape)).atom: row**0})
        factors = row.factors[1]
        varying = math.prod((p**e for p, e in factors if self._is_array(p)), start=row**0)
        if not self.signs.holds(varying, self.region):
            varying = -varying
        kernel = self.kernel_bounds[index]
        if not place.matrix or kernel is None:
            text = f"max({varying})" if self._is_array(varying) else "1"
        elif kernel.kind == "burg" and not self._is_array(varying):
            return str(row * self.read(self.structure.count(place.shape)))
        elif kernel.kind == "burg":
            text = f"sum({varying})"
        elif kernel.kind == "shannon":
            weights = varying / self.read(place.along_rows("sums"))
            product = (
                f"({place.matrix}) @ ({weights})"
                if place.transposed
                else f"({weights}) @ ({place.matrix})"
            )
            text = f"max({product if self._is_array(weights) else place.along_columns('sums')})"
        elif len(place.shape) == 2:
            text = self._spectral(place, varying)
        else:
            weights, text = varying / self.row_norm(place) ** 2, f"opnorm({place.matrix})**2"
            if self._is_array(weights):
                text = f"min(sum({varying}), {text} * max({weights}))"
        return _times(row / varying, text)

    def _spectral(self, place: Map, row: Term) -> str:
        """Row norms are a vector and the other data matrices, so each is bounded by itself."""
        terms = []
        norms = self.field.symbol(str(place.along_rows("norms")))
        for (power,), rest in row.collect([norms.atom]).items():
            rest /= row.denominator
            bound = f"max({rest})" if self._is_array(rest) else f"({rest})"
            terms.append(f"opnorm({place.matrix})**{power}" + f" * {bound}" * (rest.rational != 1))
        return f"({' + '.join(terms)})"

    def _is_array(self, term: Term) -> bool:
        return any(self.problem.parse(symbol.name).shape for symbol in term.symbols)


def _times(scalar: Term, text: str) -> str:
    if text == "1":
        return f"({scalar})"
    above, below = (scalar.numerator, scalar.denominator)
    count = math.lcm(*(number.denominator for number, _ in above.monomials))
    above, below = above * count, below * count
    text = text if above.rational == 1 else f"({above}) * {text}"
    return text if below.rational == 1 else f"{text} / ({below})"
