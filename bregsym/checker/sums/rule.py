"""The rule "sums": a claim about `sum(g(A @ x))` for every size, from one about a single row.

`constant * h` is multiplied out, and each monomial goes to one map. There it pays for a certain
curvature at every row, and what is paid must be at least `sign * g''`. See docs/proofs/sums.md.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, product

from bregsym.checker.claim import Claim, InvalidProofError, Proof
from bregsym.checker.sums import supply
from bregsym.checker.sums.rows import Rows
from bregsym.checker.sums.spelling import respell
from bregsym.checker.sums.structure import Map, has_arrays
from bregsym.checker.univariate import functions
from bregsym.checker.univariate.balls import precise
from bregsym.checker.univariate.cases import by_cases
from bregsym.checker.univariate.parameters import require_keys
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.regions import Region
from bregsym.checker.univariate.substitutions import nonnegative
from bregsym.checker.univariate.terms import Term, UndecidedError
from bregsym.language.fold import requirement
from bregsym.language.operations import SIZES
from bregsym.language.tree import Node
from bregsym.model.spelling import ONE, ZERO

_CHOICES = 64
Payments = dict[Map, tuple[Term, ...]]
"""For each map, the row quantity that it gets through each unit of the kernel."""


@precise()
def check(claim: Claim, proof: Proof) -> list[str]:
    ledger = Ledger(claim, proof)
    ledger.settle()
    zero_rows = (c for place in ledger.structure.sums for c in ledger.zero_row_conditions(place))
    return list(dict.fromkeys([*zero_rows, *ledger.conditions]))


class Ledger(Rows):
    """What a constant pays to each sum of a problem."""

    def __init__(self, claim: Claim, proof: Proof) -> None:
        if claim.kind != "holds" or claim.constant is None:
            raise InvalidProofError("this rule only proves that a constant holds")
        require_keys(proof, ["points", "floor", "bound"])
        super().__init__(claim.problem, proof.get("floor"))
        self.sign, self.constant = claim.sign, claim.constant
        self.expect_zeros(proof.get("points"))
        if "bound" in proof:
            self._lower_to(self.formula(proof["bound"]))
        self._covered: dict[tuple[Map, tuple[Term, ...]], bool] = {}

    def _lower_to(self, bound: Node) -> None:
        """Against a convex kernel, a smaller constant is enough."""
        if not all(map(_is_total, bound.walk())):
            raise UndecidedError("`bound` is not seen to be defined for all data")
        if not self.nonnegative(Node("-", (self.constant, bound))):
            raise UndecidedError(f"{self.constant} is not seen to be at least {bound}")
        if None in self.offers or not all(self.nonnegative(unit.weight) for unit in self.units):
            raise UndecidedError("the kernel is not seen to be convex")
        self.constant = bound

    def settle(self) -> list[Payments]:
        """Payments that cover every sum, for each value that the minima in the claim may have."""
        weights = [Node("*", (self.constant, unit.weight)) for unit in self.units]
        settled = []
        for trees in supply.resolutions([respell(tree, self.nonnegative) for tree in weights]):
            paid = next(
                (p for p in self._payments(trees) if all(map(self._covers, p.items()))), None
            )
            if paid is None:
                raise UndecidedError("the constant is not seen to cover the curvature of each row")
            settled.append(paid)
        return settled

    def _payments(self, weights: list[Node]) -> Iterator[Payments]:
        """One for each choice among the maxima, which each unit makes for itself."""
        options = []
        for index, weight in enumerate(weights):
            # Unopened, a unit's own weight can cancel a divisor in the constant.
            constant, own = weight.args
            readings = (
                [weight] if own == ONE else [weight, Node("*", (constant, Node("-", (own, ZERO))))]
            )
            options.append(list(self._options(index, readings)))
        for choice in islice(product(*options), _CHOICES):
            yield {place: tuple(paid[place] for paid in choice) for place in self.structure.sums}

    def _options(self, index: int, readings: list[Node]) -> Iterator[dict[Map, Term]]:
        for total in (total for tree in readings for total in supply.expansions(tree)):
            with suppress(UndecidedError):
                yield self._pay(index, total)

    def _pay(self, index: int, total: list[supply.Monomial]) -> dict[Map, Term]:
        sums, identity = self.structure.sums, self.structure.identity
        paid = dict.fromkeys(sums, self.field.number(0))
        for monomial in total:
            place = max(sums, key=partial(self._claim_on, monomial))
            plain = not any(has_arrays(node) or node == supply.BRANCH for node, _ in monomial)
            if plain and place == identity and not self.units[index].radial:
                # The sum of these curvatures is exact, so nothing need be nonnegative.
                amount = self.field.number(1)
                for node, _ in monomial:
                    amount *= self.read(node)
            else:
                amount = self._amount(index, place, monomial)
            paid[place] += amount
        return paid

    def _claim_on(self, monomial: supply.Monomial, place: Map) -> tuple[int, int, bool, bool]:
        g = self.structure.sums[place]
        return *supply.relevance(monomial, place, g, self), g != ZERO, not place.matrix

    def _amount(self, index: int, place: Map, monomial: supply.Monomial) -> Term:
        offer = self.offers[index]
        if offer is None:
            raise UndecidedError("a term of the kernel is not seen to be convex")
        share = supply.share(monomial, place, self, columns=offer.kind == "shannon")
        spectral = offer.kind == "euclid" and share.spectral >= 2
        if not place.matrix or share.summed >= 1 or share.columnar or spectral:
            return share.row
        count = self.read(self.structure.count(place.shape))
        return share.row * functions.power(count, share.summed - 1)

    def paid(self, place: Map, amounts: tuple[Term, ...], piece: Piece) -> Term:
        """The curvature that these row quantities pay for, on a piece."""
        parts = (x * self.curvature(index, place, piece) for index, x in enumerate(amounts) if x)
        return piece.region.fix(sum(parts, self.t * 0))

    def _covers(self, payment: tuple[Map, tuple[Term, ...]]) -> bool:
        place, amounts = payment
        curves = self.row_curves(place)
        scales = [self.row_norm(place)] if place.matrix else []

        def covered(piece: Piece) -> bool:
            slack = self.paid(place, amounts, piece) - piece.curvatures()[0] * self.sign
            return nonnegative(self.signs, slack, piece, scales)

        def case(region: Region) -> bool:
            return all(map(covered, curves.smooth_pieces(region)))

        if payment not in self._covered:
            self._covered[payment] = all(by_cases(case, self.row_region(place), self.conditions))
        return self._covered[payment]


def _is_total(node: Node) -> bool:
    """Whether the operation has a value wherever its operands do, so that it rules out no data."""
    if node.op == "/":
        divisor = node.args[1]
        factors = divisor.args if divisor.op == "*" else [divisor]
        return all(factor.rational or factor.op in SIZES for factor in factors)
    if node.op == "**":
        power = node.args[1].rational
        return power is not None and power.denominator == 1 and power >= 0
    needed = requirement(node)
    return needed is None or (needed.operand.rational or 0) > 0
