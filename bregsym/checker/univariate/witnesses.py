"""Witnesses in one variable: a point, a family that tends to a limit, or a kink."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from itertools import pairwise

from bregsym.checker.claim import Claim, InvalidProofError, Proof
from bregsym.checker.univariate import functions
from bregsym.checker.univariate.balls import enclose, sign_of
from bregsym.checker.univariate.expansions import Approach, eventual_sign, limit
from bregsym.checker.univariate.parameters import Parameters, collapse, require_keys
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.reading import Reader
from bregsym.checker.univariate.scalar import Line
from bregsym.checker.univariate.terms import Term, UndecidedError
from bregsym.language.problem import Problem

_SIDES = {"above": 1, "below": -1}


class Instance(Line):
    """A problem at admissible data, with every size 1. It is defined on its whole domain."""

    def __init__(self, problem: Problem, data: object) -> None:
        super().__init__(problem, [problem.smooth, problem.kernel], _values(problem, data))
        reader = Reader(self.signs, self.region, self.leaf)
        for condition in problem.assume:
            if not reader.test(collapse(condition, arrays=True)):
                raise InvalidProofError(f"the data do not satisfy {condition}")
        self.pieces = self.curves.pieces(self.region)

    def check(self, claim: Claim, proof: Proof) -> None:
        L = self.read(collapse(claim.constant, arrays=True)) if claim.constant else None
        if (L is None) != (claim.kind == "unbounded"):
            raise InvalidProofError("only 'unbounded' comes without a constant")
        if "point" in proof:
            require_keys(proof, ["data", "point"])
            shown = self._at_point(claim, L, self.number(proof["point"]))
        elif "kink" in proof:
            require_keys(proof, ["data", "kink"])
            shown = self._at_kink(claim, self.number(proof["kink"]))
        else:
            require_keys(proof, ["data", "toward", "from", "phase"])
            shown = self._in_the_limit(claim, L, proof)
        if not shown:
            raise InvalidProofError(f"the witness does not show '{claim.kind}'")

    def piece_at(self, point: Term) -> Piece:
        for piece in self.pieces:
            if piece.region[piece.symbol].surrounds(point):
                return piece
        raise InvalidProofError("the point is not in the domain, or the formula changes there")

    def _at_point(self, claim: Claim, L: Term | None, point: Term) -> bool:
        piece = self.piece_at(point)

        def sign(term: Term) -> int:
            value = enclose(term, {piece.symbol: enclose(point)})
            if value > 0 or value < 0:
                return 1 if value > 0 else -1
            return sign_of(functions.substitute(term, {piece.symbol: point}))

        f, h = piece.curvatures()
        if L is None:
            return sign(h) == 0 and sign(f) == claim.sign
        excess = sign(f * claim.sign - L * h)
        return excess > 0 if claim.kind == "fails" else excess >= 0 and sign(h) > 0

    def _at_kink(self, claim: Claim, point: Term) -> bool:
        """Across a kink D_f is of the order of the distance, across a jump larger; D_h is less."""
        for left, right in pairwise(self.pieces):
            if left.high == point and not any(self.curves.jumps(self.region, left, right, 1)):
                before, after, kink = self.curves.jumps(self.region, left, right, 0)
                if before or after:
                    return sign_of(before + after) != 0
                return sign_of(kink) == claim.sign
        return False

    def _in_the_limit(self, claim: Claim, L: Term | None, proof: Proof) -> bool:
        f, h, approach = self.family(proof)
        if L is not None and claim.kind == "fails":
            return eventual_sign(f * claim.sign - L * h, approach)[0] > 0
        if eventual_sign(h, approach)[0] < 0:
            return False
        ratio = limit(f * claim.sign / h, approach)
        if isinstance(ratio, float):
            return ratio > 0
        return L is not None and sign_of(ratio - L) >= 0

    def family(self, proof: Proof) -> tuple[Term, Term, Approach]:
        """f'' and h'' along the proof's family of points."""
        toward, side = proof.get("toward"), _SIDES.get(str(proof.get("from")))
        if side is None:
            raise InvalidProofError("a family comes from 'above' or from 'below'")
        point = None if toward == ("-inf" if side > 0 else "inf") else self.number(toward)
        piece = next((p for p in self.pieces if _reaches(p, point, side)), None)
        if piece is None:
            raise InvalidProofError("the family is not in the domain")
        f, h = piece.curvatures()
        approach = Approach(piece.symbol, point, side)
        if "phase" in proof:
            f, h = freeze([f, h], approach, self.number(proof["phase"]))
        return f, h, approach


def _reaches(piece: Piece, point: Term | None, side: int) -> bool:
    if point == (piece.low if side > 0 else piece.high):
        return True
    return point is not None and piece.region[piece.symbol].surrounds(point)


def freeze(terms: list[Term], approach: Approach, phase: Term) -> list[Term]:
    """The terms at those points at which an angle that grows without bound is `phase` mod 2 pi."""
    waves = {
        a: a.argument for t in terms for a in t.tower if a.kind in ("sin", "cos") and a.argument
    }
    angle = next((u for u in waves.values() if limit(u, approach) in (math.inf, -math.inf)), None)
    if angle is None:
        raise UndecidedError("a phase needs a sine or cosine of an unbounded angle")
    ratios = {a: ratio for a, u in waves.items() if (ratio := (u / angle).rational)}
    unit = reduce(functions.common_measure, ratios.values())
    values = {a: functions.apply(a.kind, unit, phase * (k / unit)) for a, k in ratios.items()}
    return [functions.substitute(term, values) for term in terms]


def _values(problem: Problem, data: object) -> dict[str, Fraction]:
    if not isinstance(data, Mapping) or data.keys() != problem.data.keys():
        raise InvalidProofError("`data` must give one number for each datum")
    numbers, values = Parameters(problem), {}
    for name, kind in problem.data.items():
        value = numbers.number(data[name]).rational
        if (
            value is None
            or (value < 0 and (kind.nonnegative or kind.psd))
            or (value == 0 and (kind.positive or kind.posdef))
            or (value.denominator > 1 and kind.count)
        ):
            raise InvalidProofError(f"{name} is not a rational number of the kind '{kind}'")
        values[name] = value
    return values
