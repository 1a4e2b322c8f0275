"""Finds the sum of squares that shows one function of the blocks to be concave."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import Any

from flint import fmpq

from bregsym.checker.contractions.bounds import Bound, Bounds, Exact
from bregsym.checker.contractions.features import pairing, project, squared_norm
from bregsym.checker.contractions.mapped import is_plain
from bregsym.checker.contractions.split import cut_dimensions
from bregsym.checker.semidefinite import ORDER, Sparse, combine
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.words import Letter, Monomial
from bregsym.prover.contractions.formulas import spell_feature, spell_function
from bregsym.prover.contractions.groups import Group, groups, length_groups
from bregsym.prover.contractions.parts import order
from bregsym.prover.contractions.symmetry import Mirror, find_mirror
from bregsym.prover.interface import Budget
from bregsym.prover.semidefinite.arrays import TooLargeError
from bregsym.prover.semidefinite.program import Block, Program
from bregsym.prover.semidefinite.solve import Square

_SMALL = 2_000
_CHOICES = 700
"""The most ways to choose the letters of a feature. Depth 5 has 350, and depth 6 has 1512."""


@dataclass(frozen=True)
class Effort:
    """How hard to try: the bound for terms with data, and the repeats beyond the fewest."""

    bound: Bound = "norms"
    repeats: int = 0


@dataclass(frozen=True)
class Goal:
    """`weight * (function - sum(y[k] * shapes[k]))` is to be concave."""

    problem: Problem
    weight: Node
    function: Exact
    shapes: Sequence[Exact] = ()

    def at(self, values: Sequence[fmpq]) -> "Goal":
        terms = ((-y, shape) for y, shape in zip(values, self.shapes, strict=True))
        return Goal(self.problem, self.weight, combine([(1, self.function), *terms]))

    @property
    def degree(self) -> int:
        return max((order(m) for terms in (self.function, *self.shapes) for m in terms), default=0)

    @property
    def has_data(self) -> bool:
        return not all(map(is_plain, self.function))

    def harder(self) -> Effort | None:
        """An effort that may do better than the first, at a cost that is in reach."""
        if cut_dimensions(self.problem, self.function):
            return Effort("split")
        if self.has_data:
            return Effort("means", 1) if self.degree == 4 else None
        return Effort(repeats=1) if self.degree == 6 else None

    def program(self, effort: Effort, budget: Budget) -> Program:
        """Raises TooLargeError before any costly work, if the search cannot finish in time."""
        terms = [m for polynomial in (self.function, *self.shapes) for m in polynomial]
        bounds = Bounds(self.problem, terms, effort.bound)
        blocks, factors = bounds.blocks, max(self.degree // 2 - 1, 0)
        if len(blocks) * comb(max(len(blocks) - 1, 0) + factors, factors) > _CHOICES:
            raise TooLargeError(f"degree {self.degree} in {len(blocks)} blocks is out of its reach")
        sides = [bounds.slack(self.function)]
        sides += [bounds.slack(combine([(-1, shape)])) for shape in self.shapes]
        if not (support := sorted(set().union(*sides))):
            return Program([], {}, sides[1:])
        found = groups(blocks, support, _fewest_repeats(blocks, support) + effort.repeats)
        if effort.bound == "norms" and self.has_data:
            found += length_groups(blocks, support)
        # A small search gains nothing by a mirror, and its proof is easier to read without one.
        if mirror := find_mirror(blocks, sides) if _entries(found) > _SMALL else None:
            found = list(filter(mirror.leads, found))
            sides = [combine([(fmpq(1, 2), side)]) for side in sides]
        _afford(found, budget)
        numbering = _Numbering(bounds, mirror)
        target, *columns = map(numbering.of, sides)
        return Program([_block(group, numbering) for group in found], target, columns)

    def lemma(self, effort: Effort, squares: Sequence[Square] = ()) -> dict[str, Any]:
        """The lemma as a proof holds it, for a goal that has no unknowns."""
        written = [
            {
                "norms": [block.name for block in group.norms],
                "swaps": [list(swap) for swap in group.swaps],
                "features": [spell_feature(group.features[k]) for k in used],
                "gram": gram,
            }
            for (found, mirror), used, gram in squares
            for group in ([found, mirror.group(found)] if mirror else [found])
        ]
        function = spell_function(self.problem, self.function)
        return {
            "weight": str(self.weight),
            "function": function,
            "bound": effort.bound,
            "groups": written,
        }


def _fewest_repeats(blocks: Sequence[Letter], support: Sequence[Monomial]) -> int:
    """Half of the most times that a block occurs in a monomial, besides its squared norm."""
    norms = {word for block in blocks for word in squared_norm(block) if len(word) > 1}
    counts = (
        Counter(
            x.name
            for word in monomial
            if word not in norms
            for x in word
            if x in blocks or x.flip() in blocks
        )
        for monomial in support
    )
    return max(((n + 1) // 2 for count in counts for n in count.values()), default=1)


def _entries(found: Sequence[Group]) -> int:
    return sum(len(group.features) ** 2 for group in found) // 2


def _afford(found: Sequence[Group], budget: Budget) -> None:
    entries, sizes = _entries(found), [len(group.features) for group in found]
    # A fit to the time of whole searches, with 6,000 to 80,000 entries.
    if (seconds := (entries / 2200) ** 1.6) > budget.left or max(sizes, default=0) > ORDER:
        raise TooLargeError(f"its {entries} Gram entries need about {seconds:.0f} s")


class _Numbering:
    """Numbers monomials, which the solver handles many times. Mirror images share a number."""

    def __init__(self, bounds: Bounds, mirror: Mirror | None) -> None:
        self.bounds, self.mirror = bounds, mirror
        self._numbers: dict[Monomial, int] = {}

    def of(self, polynomial: Sparse, factor: Monomial = ()) -> Sparse:
        # In order, so that the search does not depend on how monomials hash.
        return combine((c, {self._number(m + factor): 1}) for m, c in sorted(polynomial.items()))

    def _number(self, traces: Monomial) -> int:
        if traces not in self._numbers:
            monomial = self.bounds.normal(traces)
            least = min(monomial, self.mirror.monomial(monomial)) if self.mirror else monomial
            self._numbers[traces] = self._numbers.setdefault(least, len(self._numbers))
        return self._numbers[traces]


def _block(group: Group, numbering: _Numbering) -> Block:
    factor = tuple(word for block in group.norms for word in squared_norm(block))
    images = [project(feature, group.swaps) for feature in group.features]
    products = [
        [numbering.of(pairing(feature, image), factor) for image in images[: i + 1]]
        for i, feature in enumerate(group.features)
    ]
    return Block.of((group, numbering.mirror), products)
