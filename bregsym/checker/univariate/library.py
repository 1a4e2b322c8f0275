"""Signs of formulas in one variable, on a problem's domain.

>>> problem = Problem(variables={"x": "scalar"}, domain=["x > 0"])
>>> is_nonnegative(problem, problem.parse("x - 1 - log(x)"))
True
"""

from collections.abc import Sequence

from bregsym.checker.claim import InvalidProofError
from bregsym.checker.univariate.balls import precise
from bregsym.checker.univariate.pieces import Piece
from bregsym.checker.univariate.regions import Region
from bregsym.checker.univariate.scalar import Line
from bregsym.checker.univariate.substitutions import nonnegative
from bregsym.checker.univariate.terms import Term
from bregsym.language.problem import Problem
from bregsym.language.tree import Node


def _derivative(piece: Piece, order: int) -> Term:
    term = piece.values[0]
    for _ in range(order):
        term = piece.derivative(term)
    return term


@precise()
def is_nonnegative(
    problem: Problem, tree: Node, order: int = 0, strict: bool = False, points: Sequence[str] = ()
) -> bool:
    """Whether it is proved that a derivative of `tree` is >= 0, or > 0, on the domain.

    `order` is 0, 1 or 2. From order 1, `tree` must have a continuous derivative, and the finitely
    many cuts at which its formula changes are left out. `points` are formulas for zeros that are
    not found unaided. False means "not proved".
    """

    def task(region: Region) -> bool:
        pieces = (line.curves.smooth_pieces if order else line.curves.pieces)(region)
        cuts = [] if order else [piece.low or piece.x * 0 for piece in pieces[1:]]
        values = (line.curves.reader(region, cut).read(line.curves.trees[0]) for cut in cuts)
        return all(line.signs.holds(value, region, strict) for value in values) and all(
            nonnegative(line.signs, _derivative(piece, order), piece, strict=strict)
            for piece in pieces
        )

    try:
        line = Line(problem, [tree])
        line.expect_zeros(list(points))
        return all(line.cases(task))
    except InvalidProofError:
        return False
