"""Reads a scalar formula as a weighted sum of totals and of sums of squares, in any spelling."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bregsym.language.problem import Problem
from bregsym.language.tree import Mask, Node
from bregsym.model.spelling import (
    ONE,
    TWO,
    ZERO,
    blocks_in,
    entrywise,
    factors,
    matmul,
    product,
    respell,
    transpose,
    with_operand,
)

SAME_NORM = ("norm", "abs", "rownorms", "colnorms", "svals")
"""The functions that keep the sum of the squares of their operands."""


@dataclass(frozen=True)
class Term:
    """weight * sum(entries), or weight * sum(entries**2). The weight is a scalar in the data."""

    weight: Node
    entries: Node
    squared: bool = False

    @property
    def summand(self) -> Node:
        return entrywise("**", self.entries, TWO) if self.squared else self.entries

    @property
    def total(self) -> Node:
        """The term without its weight."""
        return Node("sum", (self.summand,)) if self.entries.shape else self.summand


def read_terms(
    problem: Problem, node: Node, whole: Callable[[Node], bool] = lambda _: False
) -> Iterator[Term]:
    """Terms that add up to sum(node). An array for which `whole` holds is not split."""
    return _Reader(problem, whole).terms(respell(problem, node), ONE)


def read_written_terms(
    problem: Problem, node: Node, whole: Callable[[Node], bool]
) -> Iterator[Term]:
    """The same, but a summand for which `whole` holds stays as it is written."""
    return _Reader(problem, whole, written=True).terms(node, ONE)


@dataclass(frozen=True)
class _Reader:
    problem: Problem
    whole: Callable[[Node], bool]
    written: bool = False

    def terms(self, node: Node, weight: Node) -> Iterator[Term]:
        fixed = [not arg.shape and not self._varies(arg) for arg in node.args]
        match node.op, node.args:
            case _ if not self._varies(node):
                yield Term(weight, node)
            case "neg", [a]:
                yield from self.terms(a, Node("neg", (weight,)))
            case "*", [a, b] if any(fixed):
                factor, other = (a, b) if fixed[0] else (b, a)
                yield from self.terms(other, product(weight, factor))
            case "/", [a, b] if fixed[1]:
                yield from self.terms(a, Node("/", (weight, b)))
            case op, _ if self.written and op not in ("+", "-") and self.whole(node):
                yield Term(weight, node)
            case "sum" | "rowsums" | "colsums", [a]:
                yield from self.terms(a, weight)
            case "mean", [a]:
                yield from self.terms(a, Node("/", (weight, Node("size", (a,)))))
            case "**", [a, b] if b.rational == 2:
                yield from self._squares(a, weight)
            case "trace", [a] if entries := self._diagonal(a):
                yield from self.terms(entries, weight)
            case "@", [a, b] if not node.shape and (entries := self._inner(a, b)):
                yield from self.terms(entries, weight)
            case _ if (parts := self._parts(node)) and not (node.shape and self.whole(node)):
                for part, negative in parts:
                    signed = Node("neg", (weight,)) if negative else weight
                    yield from self.terms(self._spread(part, node), signed)
            case _:
                yield Term(weight, node)

    def _varies(self, node: Node) -> bool:
        return bool(blocks_in(self.problem, node))

    def _parts(self, node: Node) -> list[tuple[Node, bool]]:
        """Both sides of a sum, with its factors in the data, and whether each is subtracted."""
        if node.op in ("+", "-"):
            return [(node.args[0], False), (node.args[1], node.op == "-")]
        varying = [k for k, arg in enumerate(node.args) if self._varies(arg)]
        if (node.op, varying) not in (("neg", [0]), ("*", [0]), ("*", [1]), ("/", [0])):
            return []
        parts = self._parts(node.args[varying[0]])
        return [(with_operand(node, varying[0], part), negative) for part, negative in parts]

    def _spread(self, part: Node, node: Node) -> Node:
        """A scalar or a complete array that is added to another runs over the other's entries."""
        if node.mask and not part.mask:
            name = node.mask.name
            datum = Node("name", name=name, shape=self.problem.shapes[name], mask=Mask(name))
            datum = transpose(self.problem, datum) if node.mask.transposed else datum
            return product(part, entrywise("+", ONE, entrywise("*", ZERO, datum)))
        if node.shape and not part.shape:
            return product(part, Node("ones", (node,), shape=node.shape))
        return part

    def _squares(self, base: Node, weight: Node) -> Iterator[Term]:
        fixed = [not arg.shape and not self._varies(arg) for arg in base.args]
        if base.op in SAME_NORM:
            for arg in base.args:
                yield from self._squares(arg, weight)
        elif (base.op, fixed) in _SCALED:
            scale = with_operand(base, fixed.index(False), ONE)
            squared = product(weight, entrywise("**", scale, TWO))
            yield from self._squares(base.args[fixed.index(False)], squared)
        else:
            yield Term(weight, base, squared=True)

    def _diagonal(self, matrix: Node) -> Node | None:
        """A formula whose sum is the trace of `matrix`."""
        if matrix.op == "@":
            return self._inner(*matrix.args)
        arrays = [k for k, arg in enumerate(matrix.args) if arg.shape]
        if (matrix.op, arrays) in _LINEAR and all(arg.mask == matrix.mask for arg in matrix.args):
            traces = (Node("trace", (arg,)) if arg.shape else arg for arg in matrix.args)
            return entrywise(matrix.op, *traces)
        return product(Node("eye", (matrix,), shape=matrix.shape), matrix)

    def _inner(self, left: Node, right: Node) -> Node | None:
        """A formula whose sum is trace(left @ right), or the inner product of two vectors."""
        first = transpose(self.problem, left)
        if factors(first) == factors(right):
            return entrywise("**", right, TWO)
        movable = left.op == "@" and len(left.args[1].shape) == 2
        blocks = [factor.node for factor in factors(right) if self._varies(factor.node)]
        if movable and self._varies(left) and {block.op for block in blocks} == {"name"}:
            return self._inner(left.args[0], matmul(left.args[1], right))
        clash = first.mask and right.mask and first.mask != right.mask
        return None if clash else product(first, right)


_SCALED = (("*", [True, False]), ("*", [False, True]), ("/", [False, True]))
_LINEAR = (("+", [0, 1]), ("-", [0, 1]), ("neg", [0]), ("*", [0]), ("*", [1]), ("/", [0]))
