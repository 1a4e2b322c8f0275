"""The terms of a model that are least squares in a block, while the others are frozen."""

from typing import NamedTuple

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.freezing import LinearMap, read_affine
from bregsym.model.signs import sign_of
from bregsym.model.spelling import Factor, blocks_in
from bregsym.model.terms import Term, read_terms


class Square(NamedTuple):
    """weight * |scale * L @ X @ R.T + rest|^2, on the mask of `rest` if it has one."""

    weight: Node
    map: LinearMap
    rest: Factor | None


def read_squares(problem: Problem, block: str) -> tuple[list[Square], bool]:
    """The terms that hold `block`, and whether they are the whole smooth part.

    Raises InputError if one of them is no such square.
    """
    terms = list(read_terms(problem, problem.smooth)) if problem.smooth else []
    own = [term for term in terms if block in blocks_in(problem, term.entries)]
    return [read_square(problem, term, block) for term in own], len(own) == len(terms)


def read_square(problem: Problem, term: Term, block: str) -> Square:
    residual = term.entries
    affine = read_affine(problem, residual, block) if term.squared else None
    if not affine or len(affine.maps) != 1:
        raise InputError(
            f"{term.total!s:.200} is not a least squares term in {block}. That is a sum of squares "
            f"of L @ {block} @ R + C, where L, R and C do not hold {block}."
        )
    if not sign_of(problem, term.weight).nonnegative:
        raise InputError(f"the weight {term.weight} may be negative. Declare it nonnegative.")
    if residual.mask and len(residual.shape) == 1:
        raise InputError(f"{residual.mask.name} is an incomplete vector. Drop its missing entries.")
    [linear] = affine.maps
    return Square(
        term.weight, linear, Factor(affine.offset, linear.transposed) if affine.offset else None
    )
