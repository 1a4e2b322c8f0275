"""Splits a kernel into summands, and reads each as a function of one variable where it is one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from bregsym.checker.kernels.profiles import Profile
from bregsym.language.problem import Problem
from bregsym.language.tree import ENTRYWISE, Node
from bregsym.model.terms import ONE, TWO, ZERO, Term, product, read_terms


class Argument(NamedTuple):
    """Each entry of one block or, if `radial`, `sqrt(sum(weight * norm(block)**2))`."""

    weights: tuple[tuple[str, Node], ...]
    radial: bool = False


@dataclass(frozen=True)
class Part:
    """A summand. With a profile, it is the sum of the profile's values at its argument.

    `domain` has the conditions that speak of that argument alone, and so bound the profile.
    """

    tree: Node
    argument: Argument | None = None
    profile: Profile | None = None
    domain: tuple[Node, ...] = ()


def splittings(problem: Problem) -> Iterator[list[Part]]:
    """Ways to write the kernel as a sum, up to a constant, from the coarsest to the finest."""
    assert problem.kernel
    reader = _Reader(problem)
    if whole := reader.radial(problem.kernel):
        yield [reader.part(problem.kernel, *whole)]
    singles: list[Part] = []
    groups: dict[Argument, list[tuple[Node, Node]]] = defaultdict(list)
    for term in read_terms(problem, problem.kernel):
        if not reader.moves(term.entries):
            continue
        total = Node("**", (Node("norm", (term.entries,)), TWO)) if term.squared else term.total
        tree = product(term.weight, total)
        if found := reader.term(term):
            groups[found[0]].append((tree, product(term.weight, found[1])))
            singles.append(reader.part(tree, found[0], product(term.weight, found[1])))
        else:
            singles.append(Part(tree))
    if any(len(group) > 1 for group in groups.values()):
        yield [
            *(part for part in singles if not part.profile),
            *(
                reader.part(_add([tree for tree, _ in group]), key, _add([g for _, g in group]))
                for key, group in groups.items()
            ),
        ]
    yield singles


def _add(nodes: list[Node]) -> Node:
    return reduce(lambda total, node: Node("+", (total, node)), nodes) if nodes else ZERO


Reading = tuple[Argument, Node]


class _Reader:
    """A reading gives an argument, and a formula in `t`, which takes the first block's name."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.t = Node("name", name=next(iter(problem.variables)))

    def moves(self, node: Node) -> bool:
        return not node.names.isdisjoint(self.problem.variables)

    def part(self, tree: Node, argument: Argument, formula: Node) -> Part:
        read = self.radial if argument.radial else self.entrywise
        readings = {condition: read(condition) for condition in self.problem.domain}
        own = {c: found[1] for c, found in readings.items() if found and found[0] == argument}
        profile = Profile(self.problem, formula, tuple(own.values()))
        return Part(tree, argument, profile, tuple(own))

    def term(self, term: Term) -> Reading | None:
        if self.moves(term.weight):  # It depends on a size, which a profile does not have.
            return None
        entries = term.total.args[0] if term.entries.shape else term.total
        if entries.op == "@" and not entries.shape:
            entries = replace(entries, op="*", shape=entries.args[0].shape)
        return self.entrywise(entries) or self.radial(term.total)

    def entrywise(self, node: Node) -> Reading | None:
        inner = [part for part in node.walk() if self.moves(part)]
        blocks = {part for part in inner if part.op == "name"}
        if len(blocks) != 1 or any(part.op not in (*ENTRYWISE, "name") for part in inner):
            return None
        (block,) = blocks
        if block.shape != node.shape or any(part.mask for part in (*inner, *node.args)):
            return None
        return Argument(((block.name, ONE),)), node.substitute({block: self.t})

    def radial(self, node: Node) -> Reading | None:
        arguments: set[Argument | None] = set()

        def read(node: Node) -> Node:
            if not self.moves(node):
                return node
            is_norm = node.op == "norm"
            if found := self._quadratic(Node("**", (node, TWO)) if is_norm else node):
                arguments.add(found[0])
                return self._root(found[1]) if is_norm else found[1]
            if node.op not in ENTRYWISE or node.shape:
                arguments.add(None)
                return node
            args = tuple(map(read, node.args))
            if node.op == "**" and args[0].op == "abs" and (args[1].rational or 1) % 2 == 0:
                args = (*args[0].args, args[1])  # An even power needs no cut at 0.
            return replace(node, args=args)

        formula = read(node)
        argument = arguments.pop() if len(arguments) == 1 else None
        return (argument, formula) if argument else None

    def _root(self, square: Node) -> Node:
        plain = square == Node("**", (self.t, TWO))
        return Node("abs", (self.t,)) if plain else Node("sqrt", (square,))

    def _quadratic(self, node: Node) -> Reading | None:
        """A scalar `constant + sum(weight * norm(block)**2)`. A common weight goes to `t**2`."""
        if node.shape:
            return None
        constants: list[Node] = []
        weights: dict[str, list[Node]] = defaultdict(list)
        for term in read_terms(self.problem, node):
            if not self.moves(term.entries) and not self.moves(term.weight):
                constants.append(product(term.weight, term.total))
            elif term.squared and (found := self._multiple(term.entries, term.weight)):
                weights[found[0]].append(found[1])
            else:
                return None
        table = {name: _add(weights[name]) for name in sorted(weights)}
        common = ONE
        if len({w if w.rational is None else w.rational for w in table.values()}) == 1:
            common, table = next(iter(table.values())), dict.fromkeys(table, ONE)
        common = ONE if common.rational == 1 else common
        formula = _add([product(common, Node("**", (self.t, TWO))), *constants])
        return Argument(tuple(table.items()), radial=True), formula

    def _multiple(self, node: Node, weight: Node) -> tuple[str, Node] | None:
        """`weight * norm(node)**2` as a block's name and the weight of its squared norm."""
        if node.name in self.problem.variables:
            return None if self.moves(weight) else (node.name, weight)
        if node.op in ("T", "neg"):
            return self._multiple(node.args[0], weight)
        if node.op in ("*", "/"):
            block, factor = node.args[:: 1 if node.op == "/" or self.moves(node.args[0]) else -1]
            if not factor.shape:
                return self._multiple(block, Node(node.op, (weight, Node("**", (factor, TWO)))))
        return None
