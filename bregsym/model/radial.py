"""Reads a formula as a function of one weighted norm of the blocks, in any spelling."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from bregsym.language.problem import Problem
from bregsym.language.tree import ENTRYWISE, Node, entrywise
from bregsym.model.spelling import ONE, TWO, added, product
from bregsym.model.terms import read_terms

Weights = tuple[tuple[str, Node], ...]


class Radial(NamedTuple):
    """An even `formula` in t, at `t = sqrt(sum(weight * norm(block)**2))`."""

    weights: Weights
    formula: Node


def read_radial(problem: Problem, node: Node, t: Node) -> Radial | None:
    """The reading, if a scalar tree reads the blocks and does so through one norm only."""
    norms: set[Weights | None] = set()

    def read(node: Node) -> Node:
        if not _moves(problem, node):
            return node
        is_norm = node.op == "norm"
        if found := _quadratic(problem, entrywise("**", node, TWO) if is_norm else node, t):
            norms.add(found.weights)
            if not is_norm:
                return found.formula
            plain = found.formula == entrywise("**", t, TWO)
            return entrywise("abs", t) if plain else entrywise("sqrt", found.formula)
        if node.op not in ENTRYWISE or node.shape:
            norms.add(None)
            return node
        args = tuple(map(read, node.args))
        if node.op == "**" and args[0].op == "abs" and (args[1].rational or 1) % 2 == 0:
            args = (*args[0].args, args[1])  # An even power has no kink at 0.
        return replace(node, args=args)

    formula = read(node)
    weights = norms.pop() if len(norms) == 1 else None
    return Radial(weights, formula) if weights else None


def _moves(problem: Problem, node: Node) -> bool:
    """A formula in the size of a block is no constant here, since t has no size."""
    return not node.names.isdisjoint(problem.variables)


def _quadratic(problem: Problem, node: Node, t: Node) -> Radial | None:
    """A scalar `constant + sum(weight * norm(block)**2)`. A common weight goes to `t**2`."""
    if node.shape:
        return None
    constants: list[Node] = []
    weights: dict[str, list[Node]] = defaultdict(list)
    for term in read_terms(problem, node):
        block = term.entries
        while block.op in ("T", "neg"):
            block = block.args[0]
        if _moves(problem, term.weight):
            return None
        if not _moves(problem, block):
            constants.append(product(term.weight, term.total))
        elif term.squared and block.op == "name":
            weights[block.name].append(term.weight)
        else:
            return None
    table = {name: added(*weights[name]) for name in sorted(weights)}
    common = ONE
    if len({w if w.rational is None else w.rational for w in table.values()}) == 1:
        common, table = next(iter(table.values())), dict.fromkeys(table, ONE)
    square = product(ONE if common.rational == 1 else common, entrywise("**", t, TWO))
    return Radial(tuple(table.items()), added(square, *constants))
