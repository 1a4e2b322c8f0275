"""Reads f as sums over the rows of linear maps, and h as a sum of radial and entrywise units."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

from bregsym.checker.univariate.parameters import along_a_ray
from bregsym.checker.univariate.terms import UndecidedError
from bregsym.language.problem import Problem
from bregsym.language.tree import ENTRYWISE, Node, Shape
from bregsym.model.spelling import ONE, ZERO

T = Node("name", name="<entry>")
"""One entry of a map's value, or in a radial unit the norm of the variable."""
TWO = Node("number", value=Fraction(2))
MINUS = Node("neg", (ONE,))
Factors = tuple[Node, ...]


@dataclass(frozen=True)
class Map:
    """`matrix @ x`, or `matrix.T @ x`; with no matrix, x itself. `shape` is that of its value.

    A matrix variable is taken column by column, or in `x @ matrix` row by row.
    """

    shape: Shape
    matrix: Node | None = None
    transposed: bool = False
    on_the_right: bool = False

    def along_rows(self, what: str) -> Node:
        """The "norms" or "sums" of the map's rows."""
        assert self.matrix
        shape = (self.matrix.shape[self.transposed],)
        return Node(("col" if self.transposed else "row") + what, (self.matrix,), shape=shape)

    def along_columns(self, what: str) -> Node:
        assert self.matrix
        shape = (self.matrix.shape[not self.transposed],)
        return Node(("row" if self.transposed else "col") + what, (self.matrix,), shape=shape)


@dataclass(frozen=True)
class Unit:
    """`weight * profile(norm(x))`, or `weight * sum(profile(x))`. The weight holds the arrays."""

    weight: Node
    profile: Node
    radial: bool

    @property
    def is_plain(self) -> bool:
        return self.weight == ONE and not self.radial


def product(factors: Factors) -> Node:
    factors = tuple(factor for factor in factors if factor != ONE)
    return reduce(lambda a, b: Node("*", (a, b)), factors) if factors else ONE


def _flatten(node: Node) -> Factors:
    """The factors of a product, with each minus sign as one of them."""
    if node.op == "*":
        return (*_flatten(node.args[0]), *_flatten(node.args[1]))
    if node.op == "neg" and node != MINUS:
        return (MINUS, *_flatten(node.args[0]))
    return (node,)


def unnamed_size(shape: Shape) -> Node:
    """The number of entries of a shape that no datum has. Each shape has its own."""
    return Node("size", (Node("name", name=f"<{' by '.join(shape)}>"),))


def has_arrays(node: Node) -> bool:
    return any(part.shape for part in node.walk())


def untransposed(matrix: Node) -> tuple[Node, bool]:
    if matrix.op != "T":
        return matrix, False
    inner, flipped = untransposed(matrix.args[0])
    return inner, not flipped


class Structure:
    """`sums` holds, for each map, the function g of T such that f is the sum of all sum(g)."""

    def __init__(self, problem: Problem) -> None:
        (name, kind), *others = problem.variables.items()
        if others or not kind.ndim or problem.smooth is None:
            raise UndecidedError("this rule needs one vector or matrix variable")
        if any(kind.incomplete for kind in problem.data.values()):
            raise UndecidedError("this rule does not read incomplete data")
        self.problem, self.name = problem, name
        self.identity = Map(problem.shapes[name])
        self.sums: dict[Map, Node] = {}
        for factors, term in self._summands(problem.smooth):
            for place, entry in self._entries(term):
                entry = product((*factors, entry))
                self.sums[place] = (
                    Node("+", (self.sums[place], entry)) if place in self.sums else entry
                )
        self.sums.setdefault(self.identity, ZERO)

    def units(self) -> list[Unit]:
        if self.problem.kernel is None:
            raise UndecidedError("there is no kernel")
        units = []
        for grouped, term in self._summands(self.problem.kernel):
            factors = tuple(part for factor in grouped for part in _flatten(factor))
            weight = product(tuple(filter(has_arrays, factors)))
            scalars = tuple(factor for factor in factors if not has_arrays(factor))
            try:
                entries, radial = list(self._entries(term)), False
            except UndecidedError:
                entries, radial = [(self.identity, self._in_radius(term))], True
            if any(place != self.identity for place, _ in entries):
                raise UndecidedError("the kernel is neither radial nor entrywise")
            units += [Unit(weight, product((*scalars, entry)), radial) for _, entry in entries]
        return units

    def domain(self, place: Map) -> list[Node]:
        """The conditions of the domain that speak of this map's entries alone, in T."""
        found = []
        for condition in self.problem.domain:
            places: set[Map | None] = set()
            tree = self._in_t(condition, places)
            if places == {place}:
                found.append(tree)
        return found

    def ball(self) -> list[Node]:
        """The conditions of the domain that speak of the variable's norm alone, in T."""
        found = []
        for condition in self.problem.domain:
            with suppress(UndecidedError):
                found.append(self._in_radius(condition))
        return found

    def _in_radius(self, node: Node) -> Node:
        return along_a_ray(self.problem, node).substitute({Node("name", name=self.name): T})

    def _varies(self, node: Node) -> bool:
        return self.name in node.names

    def _is_data_matrix(self, node: Node) -> bool:
        return len(node.shape) == 2 and not self._varies(node)

    def _summands(self, node: Node, factors: Factors = ()) -> Iterator[tuple[Factors, Node]]:
        """The terms of a linear combination that vary, each with its constant factors."""
        varying = [self._varies(arg) for arg in node.args]
        minus = (*factors, MINUS)
        match node.op, node.args, varying:
            case _ if not self._varies(node):
                return
            case "+" | "-", (left, right), _:
                yield from self._summands(left, factors)
                yield from self._summands(right, factors if node.op == "+" else minus)
            case "neg", (inner,), _:
                yield from self._summands(inner, minus)
            case ("*", (inner, factor), [True, False]) | ("*", (factor, inner), [False, True]):
                yield from self._summands(inner, (*factors, factor))
            case "/", (inner, divisor), [True, False]:
                yield from self._summands(inner, (*factors, Node("/", (ONE, divisor))))
            case _:
                yield factors, node

    def _entries(self, term: Node) -> Iterator[tuple[Map, Node]]:
        """A sum, a mean, an inner product or a squared norm, as functions of T."""
        for array, scale in self._summed(term):
            for factors, entry in self._summands(array):
                places: set[Map | None] = set()
                tree = self._in_t(entry, places)
                place = places.pop()
                if places or place is None or place.shape != array.shape:
                    raise UndecidedError(f"{term!s:.200} is not a sum over the rows of one map")
                yield place, product((*scale, *factors, tree))

    def _summed(self, term: Node) -> list[tuple[Node, Factors]]:
        first = term.args[0] if term.args else term
        if term.op == "sum" and first.shape:
            return [(first, ())]
        if term.op == "mean" and first.shape:
            return [(first, (Node("/", (ONE, self.count(first.shape))),))]
        if term.op == "@" and not term.shape:
            return [(Node("*", term.args, shape=first.shape), ())]
        if term.op == "**" and first.op == "norm" and term.args[1].rational == 2:
            return [(Node("**", (arg, TWO), shape=arg.shape), ()) for arg in first.args]
        raise UndecidedError(f"{term!s:.200} is not a sum over data")

    def count(self, shape: Shape) -> Node:
        """The number of entries of this shape, as a formula in the data if it can be."""
        for name in self.problem.data:
            datum = Node("name", name=name, shape=self.problem.shapes[name])
            if datum.shape == shape:
                return Node("size", (datum,))
            if len(shape) == 1 and shape[0] in datum.shape:
                return Node("nrows" if datum.shape[0] == shape[0] else "ncols", (datum,))
        return unnamed_size(shape)

    def _in_t(self, node: Node, places: set[Map | None]) -> Node:
        """The tree with T for each map's value. `places` gathers the maps, and None for others."""
        if not self._varies(node):
            return node
        if node.op in ENTRYWISE:
            return replace(node, args=tuple(self._in_t(arg, places) for arg in node.args))
        if node.op == "name":
            places.add(self.identity)
            return T
        if node.op == "@" and len(self.identity.shape) == len(node.shape):
            for side in (0, 1):
                if node.args[1 - side].name == self.name and self._is_data_matrix(node.args[side]):
                    factors, scaled = _peel(node.args[side])
                    matrix, flipped = untransposed(scaled)
                    right = bool(side) and len(node.shape) == 2
                    places.add(Map(node.shape, matrix, flipped != bool(side), right))
                    return product((*factors, T))
        places.add(None)
        return node


def _peel(matrix: Node) -> tuple[Factors, Node]:
    """The scalar factors of a matrix: `2 * A @ x` and `-A @ x` scale A before the product."""
    match matrix.op, matrix.args:
        case "neg", (inner,):
            factor = MINUS
        case "*", (left, right) if not (left.shape and right.shape):
            inner, factor = (left, right) if left.shape else (right, left)
        case "/", (inner, divisor) if not divisor.shape:
            factor = Node("/", (ONE, divisor))
        case _:
            return (), matrix
    factors, inner = _peel(inner)
    return (factor, *factors), inner
