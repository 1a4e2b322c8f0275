"""Reads the smooth part as a least squares problem in each block, while the others are fixed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.terms import ONE, ZERO, Term, blocks_in, is_nonnegative, product, read_terms


class Factor(NamedTuple):
    """An array as a matrix. A vector is a column, unless it is transposed."""

    node: Node
    transposed: bool = False

    def flipped(self) -> "Factor":
        return Factor(self.node, not self.transposed)


@dataclass(frozen=True)
class Square:
    """weight * |scale * L @ X @ R.T + rest|^2 in the block X, on the mask of `rest` if it has one.

    `left` lists the factors of L from X outwards, and `right` those of R.
    """

    weight: Node
    scale: Node
    left: tuple[Factor, ...]
    right: tuple[Factor, ...]
    rest: Factor | None


def read_squares(problem: Problem, block: str) -> tuple[list[Square], bool]:
    """The terms that hold `block`, and whether they are the whole smooth part.

    Raises InputError if one of them is no such square.
    """
    terms = list(read_terms(problem, problem.smooth)) if problem.smooth else []
    own = [term for term in terms if block in blocks_in(problem, term.entries)]
    return [_square(problem, term, block) for term in own], len(own) == len(terms)


def _square(problem: Problem, term: Term, block: str) -> Square:
    residual, found = term.entries, None
    if term.squared and blocks_in(problem, residual).count(block) == 1:
        found = _locate(problem, residual, block)
    if not found:
        raise InputError(
            f"{term.total!s:.200} is not a least squares term in {block}. That is a sum of squares "
            f"of L @ {block} @ R + C, where L, R and C do not hold {block}."
        )
    if not is_nonnegative(problem, term.weight):
        raise InputError(f"the weight {term.weight} may be negative. Declare it nonnegative.")
    if residual.mask and len(residual.shape) == 1:
        raise InputError(f"{residual.mask.name} is an incomplete vector. Drop its missing entries.")
    scale, model, factors = found
    [position] = [k for k, factor in enumerate(factors) if factor.node.name == block]
    left = tuple(factors[:position][::-1])
    right = tuple(factor.flipped() for factor in factors[position + 1 :])
    rest = None
    if model != residual:
        rest = Factor(residual.substitute({model: replace(ZERO, shape=model.shape)}))
    if factors[position].transposed:
        return Square(term.weight, scale, right, left, rest and rest.flipped())
    return Square(term.weight, scale, left, right, rest)


def _locate(problem: Problem, residual: Node, block: str) -> tuple[Node, Node, list[Factor]] | None:
    """The scale, the node and the factors of the one product in `residual` that holds `block`."""
    node, scale, transposed = residual, ONE, False
    while node.op not in ("name", "@", "outer"):
        position = [block in blocks_in(problem, arg) for arg in node.args].index(True)
        other = node.args[position - 1]
        if node.op == "neg" or (node.op, position) == ("-", 1):
            scale = Node("neg", (scale,))
        elif node.op == "*" and not other.shape:
            scale = product(scale, other)
        elif (node.op, position) == ("/", 0) and not other.shape:
            scale = Node("/", (scale, other))
        elif node.op == "T":
            transposed = not transposed
        elif node.op not in ("+", "-"):
            return None
        node = node.args[position]
    scale, plain = _unscaled(scale, node)
    factors = _factors(plain, transposed)
    if not node.shape:  # A scalar is added to every entry.
        ones = [Factor(replace(ONE, shape=(dimension,))) for dimension in residual.shape]
        factors = [*ones[:1], *_factors(plain, False), *(one.flipped() for one in ones[1:])]
    return (scale, node, factors) if any(f.node.name == block for f in factors) else None


def _unscaled(scale: Node, node: Node) -> tuple[Node, Node]:
    """Moves scalars from a product's factors to `scale`: `2 * U @ Z` is `(2 * U) @ Z`."""
    match node.op, node.args:
        case "neg", [array]:
            return _unscaled(Node("neg", (scale,)), array)
        case "*", [scalar, array] if not scalar.shape:
            return _unscaled(product(scale, scalar), array)
        case "*", [array, scalar] if not scalar.shape:
            return _unscaled(product(scale, scalar), array)
        case "/", [array, scalar] if not scalar.shape:
            return _unscaled(Node("/", (scale, scalar)), array)
        case "@" | "outer" | "T", args:
            plain = []
            for arg in args:
                scale, factor = _unscaled(scale, arg)
                plain.append(factor)
            return scale, replace(node, args=tuple(plain))
    return scale, node


def _factors(node: Node, transposed: bool) -> list[Factor]:
    if node.op == "T":
        return _factors(node.args[0], not transposed)
    if node.op not in ("@", "outer"):
        return [Factor(node, transposed)]
    left, right = node.args
    if node.op == "@" and len(left.shape) == 1:  # v @ M is the column M.T @ v.
        factors = _factors(right, True) + _factors(left, False)
    else:
        factors = _factors(left, False) + _factors(right, node.op == "outer")
    return [factor.flipped() for factor in factors[::-1]] if transposed else factors
