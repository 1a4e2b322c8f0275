"""An anchored statement as a fixed one, in which the anchor and the other blocks are data."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import count

from bregsym.checker.anchored.defined import holds_if
from bregsym.checker.claim import InvalidProofError
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.signs import sign_of
from bregsym.model.spelling import ZERO


class Frozen:
    """`anchors` gives the name of each moving block at the anchor."""

    def __init__(self, problem: Problem, blocks: Collection[str]) -> None:
        self.problem, self.blocks = problem, blocks
        suffixes = (f"_at{k or ''}" for k in count())
        suffix = next(s for s in suffixes if not any(n.endswith(s) for n in problem.declared))
        self.anchors = {block: block + suffix for block in blocks}

    def tree(self, node: Node, at: bool = False) -> Node:
        """The tree without `at`. All of it is read at the anchor if `at` is true."""
        if node.op == "at":
            return self.tree(node.args[0], True)
        name = self.anchors.get(node.name, node.name) if at else node.name
        return replace(node, name=name, args=tuple(self.tree(arg, at) for arg in node.args))

    def _moving(self, node: Node) -> Node:
        """Without the summands that do not move."""
        if node.op not in ("+", "-") or node.moving.isdisjoint(self.blocks):
            return ZERO if node.moving.isdisjoint(self.blocks) else node
        left, right = map(self._moving, node.args)
        if left == ZERO:
            return right if node.op == "+" else Node("neg", (right,))
        return left if right == ZERO else Node(node.op, (left, right))

    def statement(self, smooth: Node, kernel: Node, keep: Iterable[str] = ()) -> Problem:
        """Its claims are about all anchors in the domain, and perhaps about more."""
        problem, keys = self.problem, self.problem.to_dict()
        if len(self.blocks) == len(problem.variables) and not (smooth.anchored or kernel.anchored):
            return problem.replace(smooth=smooth, kernel=kernel, update=None)
        smooth, kernel = (self.tree(self._moving(node)) for node in (smooth, kernel))
        data, used = keys.get("data", {}), smooth.names | kernel.names
        for name, kind in keys["variables"].items():
            quality = "positive " * sign_of(problem, problem.parse(name)).positive
            data[self.anchors.get(name, name)] = quality + kind
        domain = [c for c in problem.domain if not c.names.isdisjoint(self.blocks)]
        known = [self.tree(condition, at=True) for condition in problem.domain]
        return Problem(
            smooth=smooth,
            kernel=kernel,
            domain=domain,
            assume=[*problem.assume, *(c for c in known if c.names - problem.data.keys() <= used)],
            variables={name: keys["variables"][name] for name in self.blocks},
            data=data,
        ).statement(keep)

    def on_data(self, statement: Problem, conditions: Iterable[str]) -> list[str]:
        """Conditions on the true data, under which these hold at every anchor."""
        names = {Node("name", name=new): old for old, new in self.anchors.items()}

        def thawed(node: Node) -> Node:
            if old := names.get(Node("name", name=node.name)):
                return Node("at", (Node("name", name=old),))
            return replace(node, args=tuple(map(thawed, node.args)))

        found = []
        for tree in (tree for text in conditions for tree in statement.parse_conditions(text)):
            if tree.names <= self.problem.data.keys():
                found.append(str(tree))
            elif tree.op in (">", ">=", "!=") and tree.args[1].rational == 0:
                found += holds_if(self.problem, self.problem.parse(thawed(tree.args[0])), tree.op)
            else:
                raise InvalidProofError(f"{tree!s:.200} is not seen to hold at every anchor")
        return found
