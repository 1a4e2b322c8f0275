"""Reads a scalar formula as a weighted sum of totals and of sums of squares, in any spelling."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from bregsym.language.problem import Problem
from bregsym.language.tree import Node

ZERO, ONE, TWO = (Node("number", value=Fraction(n)) for n in range(3))

_SHAPE_ONLY = ("size", "nrows", "ncols", "ones", "eye")
_LENGTHS = ("norm", "abs", "rownorms", "colnorms")


@dataclass(frozen=True)
class Term:
    """weight * sum(entries), or weight * sum(entries**2). The weight is a scalar in the data."""

    weight: Node
    entries: Node
    squared: bool = False

    @property
    def total(self) -> Node:
        """The term without its weight."""
        node = self.entries
        if self.squared:
            node = Node("**", (node, TWO), shape=node.shape, mask=node.mask)
        return Node("sum", (node,)) if node.shape else node


def blocks_in(problem: Problem, node: Node) -> list[str]:
    """The variables whose values `node` reads, as often as it reads each."""
    if node.name in problem.variables:
        return [node.name]
    args = () if node.op in _SHAPE_ONLY else node.args
    return [name for arg in args for name in blocks_in(problem, arg)]


def product(weight: Node, factor: Node) -> Node:
    return factor if weight == ONE else Node("*", (weight, factor))


def is_nonnegative(problem: Problem, weight: Node) -> bool:
    """Whether the declarations alone show that `weight` is not negative."""
    if weight.rational is not None:
        return weight.rational >= 0
    if weight.op == "name":
        return problem.declared[weight.name].nonnegative
    if weight.op == "**":
        return weight.args[1].rational == 2 or is_nonnegative(problem, weight.args[0])
    if weight.op in ("+", "*", "/", "sum", "mean", "max"):
        return all(is_nonnegative(problem, arg) for arg in weight.args)
    return weight.op in (*_LENGTHS, "pi", "sqrt", "exp", "opnorm", "nnz", "size", "nrows", "ncols")


def read_terms(problem: Problem, node: Node, weight: Node = ONE) -> Iterator[Term]:
    """Terms that add up to weight * sum(node)."""
    args = node.args
    fixed = [not arg.shape and not blocks_in(problem, arg) for arg in args]
    # A scalar or a complete array that is added to another runs over the other's entries.
    alike = all((arg.shape, arg.mask) == (node.shape, node.mask) for arg in args)
    if not blocks_in(problem, node):
        yield Term(weight, node)
    elif node.op in ("+", "-", "neg") and alike:
        for position, arg in enumerate(args, 1):
            negative = node.op != "+" and position == len(args)
            yield from read_terms(problem, arg, Node("neg", (weight,)) if negative else weight)
    elif node.op == "*" and any(fixed):
        factor, other = args if fixed[0] else args[::-1]
        yield from read_terms(problem, other, product(weight, factor))
    elif node.op == "/" and fixed[1]:
        yield from read_terms(problem, args[0], Node("/", (weight, args[1])))
    elif node.op in ("sum", "rowsums", "colsums"):
        yield from read_terms(problem, args[0], weight)
    elif node.op == "mean":
        yield from read_terms(problem, args[0], Node("/", (weight, Node("size", args))))
    elif node.op == "*" and args[0].op == "*" and _scales(problem, args[0], args[1]):
        yield from _squares(product(weight, args[0].args[0]), args[1])
    elif base := _base(node):
        yield from _squares(weight, base)
    else:
        yield Term(weight, node)


def _scales(problem: Problem, scaled: Node, array: Node) -> bool:
    """Whether `scaled` is a constant times `array`, as in `0.5 * R * R`."""
    factor, other = scaled.args
    return other == array and not factor.shape and not blocks_in(problem, factor)


def _base(node: Node) -> Node | None:
    """The array whose squares `node` holds or adds up."""
    if node.op == "**" and node.args[1].rational == 2:
        return node.args[0]
    if (node.op == "*" or (node.op == "@" and not node.shape)) and node.args[0] == node.args[1]:
        return node.args[0]
    if node.op == "trace" and node.args[0].op == "@":
        for plain, other in (node.args[0].args, node.args[0].args[::-1]):
            if other.op == "T" and other.args[0] == plain:
                return plain
    return None


def _squares(weight: Node, base: Node) -> Iterator[Term]:
    if base.op in _LENGTHS:
        for arg in base.args:
            yield from _squares(weight, arg)
    else:
        yield Term(weight, base, squared=True)
