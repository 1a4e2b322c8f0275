"""A function of one variable, with data as parameters. Every answer False means "not proved"."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from bregsym.checker.claim import InvalidProofError
from bregsym.checker.univariate.expansions import Approach, limit
from bregsym.checker.univariate.functions import substitute
from bregsym.checker.univariate.library import is_nonnegative
from bregsym.checker.univariate.parameters import Parameters
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.scalar import Line
from bregsym.checker.univariate.terms import Term
from bregsym.language.problem import Problem
from bregsym.language.tree import Node

ENDS = (0, -1)
"""The lower and the upper end, as indices of a list of pieces and of a piece's `ends`."""


@dataclass(frozen=True)
class Profile:
    """`formula` on `domain`, in a scalar named as the first variable of `source`."""

    source: Problem
    formula: Node
    domain: tuple[Node, ...]

    def posed(self, formula: object) -> tuple[Problem, Node]:
        """The formula is read again with the rest, so that all name their dimensions alike."""
        keys = {key: self.source.to_dict().get(key) for key in ("data", "assume")}
        problem = Problem(
            variables={self.name: "scalar"}, domain=self.domain, model=formula, **keys
        )
        assert problem.model
        return problem, problem.model

    @property
    def name(self) -> str:
        return next(iter(self.source.variables))

    @cached_property
    def is_convex(self) -> bool:
        """Convex, and continuously differentiable."""
        return bool(self._reading) and is_nonnegative(*self.posed(self.formula), order=2)

    def has_modulus(self, modulus: str, points: Sequence[str]) -> bool:
        rest = f"{self.formula} - ({modulus}) * {self.name}**2 / 2"
        return is_nonnegative(*self.posed(rest), order=2, points=points)

    @cached_property
    def is_strict(self) -> bool:
        """For a convex profile: its second derivative is positive somewhere on each piece."""

        def is_curved(line: Line, piece: Piece) -> bool:
            (curvature,) = piece.curvatures()
            values = (substitute(curvature, {piece.symbol: x}) for x in _samples(piece))
            return any(line.signs.holds(value, piece.region, strict=True) for value in values)

        return self._always(lambda line, pieces: all(is_curved(line, piece) for piece in pieces))

    def is_steep(self, end: int) -> bool:
        """For a convex profile: this end of its domain is infinite, or its derivative is there."""

        def steep(line: Line, pieces: list[Piece]) -> bool:
            if (piece := pieces[end]).ends[end] is None:
                return True
            derivative = piece.derivative(piece.values[0])
            for factor, count in derivative.factors[1]:
                fixed = piece.symbol not in factor.symbols
                if fixed and line.signs.sign(factor, piece.region, strict=True):
                    derivative /= factor**count
            return derivative.symbols <= {piece.symbol} and is_infinite(derivative, piece, end)

        return self._always(steep)

    @cached_property
    def _reading(self) -> tuple[Line, list[list[Piece]]] | None:
        """The pieces in each case of the data, if the profile is defined for all of them.

        Its domain may be larger than the kernel's, so no data may be excluded on its account.
        """
        with suppress(InvalidProofError):
            problem, tree = self.posed(self.formula)
            line = Line(problem, [tree])
            cases = line.cases(line.curves.pieces)
            return None if line.conditions or not all(cases) else (line, cases)
        return None

    def _always(self, test: Callable[[Line, list[Piece]], bool]) -> bool:
        with suppress(InvalidProofError):
            if self._reading:
                line, cases = self._reading
                return all(test(line, pieces) for pieces in cases)
        return False


def is_infinite(term: Term, piece: Piece, end: int) -> bool:
    """Whether its limit at that end is infinite. Raises if the limit is not known."""
    approach = Approach(piece.symbol, piece.ends[end], -1 if end else 1)
    return limit(term, approach) in (math.inf, -math.inf)


def _samples(piece: Piece) -> list[Term]:
    """Points inside the piece."""
    low, high = piece.ends
    if low is not None and high is not None:
        return [low + (high - low) / k for k in (2, 7)]
    if high is not None:
        return [high - k for k in (1, 7)]
    return [(piece.x * 0 if low is None else low) + k for k in (1, 7)]


def is_positive(problem: Problem, formula: Node) -> bool:
    """Whether a formula in the data is defined and positive wherever `assume` holds."""
    data = Parameters(problem)
    with suppress(InvalidProofError):
        data.introduce(formula)
        data.assume()
        value = data.read(formula)
        return not data.conditions and data.signs.holds(value, data.region, strict=True)
    return False
