"""Splits a kernel into summands, and reads each as a function of one variable where it is one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bregsym.checker.kernels.profiles import Profile
from bregsym.language.problem import Problem
from bregsym.language.tree import ENTRYWISE, Node
from bregsym.model.radial import Weights, read_radial
from bregsym.model.spelling import ONE, TWO, added, product
from bregsym.model.terms import Term, read_terms


class Argument(NamedTuple):
    """Each entry of one block or, if `radial`, `sqrt(sum(weight * norm(block)**2))`."""

    weights: Weights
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
                reader.part(added(*(tree for tree, _ in group)), key, added(*(g for _, g in group)))
                for key, group in groups.items()
            ),
        ]
    yield singles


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
        return self.entrywise(term.summand) or self.radial(term.total)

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
        found = read_radial(self.problem, node, self.t)
        return (Argument(found.weights, radial=True), found.formula) if found else None
