"""Positive maps: matrices and vectors that are built from positive ones so as to stay positive."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bregsym.checker.claim import InvalidProofError
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.signs import Signs
from bregsym.model.spelling import ONE, blocks_in, factors, transpose, unscaled
from bregsym.model.symmetry import chain_product, read_congruence

Sources = list[tuple[Node, Node]]
"""Pairs (k, N) such that Q of the map is at most the sum of `k * Q(N)`."""


def normal(problem: Problem, node: Node) -> Node:
    """An equal tree, which is the same however products are bracketed and sums are ordered."""
    args = tuple(normal(problem, arg) for arg in node.args)
    if node.op == "T":
        turned = transpose(problem, args[0])
        return turned if turned.op == "T" else normal(problem, turned)
    if node.op in ("@", "outer"):
        (left, first), (right, second) = map(unscaled, args)
        chain = factors(bare := replace(node, args=(left, right)))
        matrices = all(len(factor.node.shape) == 2 for factor in chain)
        return first(second(chain_product(problem, chain) if matrices else bare))
    if node.op in ("+", "*"):
        order = str if node.op == "+" else lambda arg: (bool(blocks_in(problem, arg)), arg.shape)
        args = tuple(sorted(args, key=order))
    return replace(node, args=args)


def read_pairing(problem: Problem, node: Node) -> tuple[Node | None, Node] | None:
    """W and N, if the scalar is `trace(W @ N)` for symmetric N. W is data; None is the identity."""
    if node.op == "sum" and node.args[0].op == "*":
        weight, matrix = sorted(node.args[0].args, key=lambda a: len(blocks_in(problem, a)))
        plain = len(weight.shape) == len(matrix.shape) == 2 and not blocks_in(problem, weight)
        return (weight, matrix) if plain and not node.args[0].mask else None
    if node.op not in ("trace", "@") or node.shape:
        return None
    chain = factors(node.args[0] if node.op == "trace" else node)
    moving = [k for k, factor in enumerate(chain) if blocks_in(problem, factor.node)]
    ends = [] if node.op == "trace" else [0, len(chain) - 1]
    vectors = [k for k, factor in enumerate(chain) if len(factor.node.shape) < 2]
    if len(moving) != 1 or vectors != ends or moving[0] in ends:
        return None
    before, matrix, after = chain[: moving[0]], chain[moving[0]].node, chain[moving[0] + 1 :]
    if not ends:
        return chain_product(problem, after + before) if len(chain) > 1 else None, matrix
    left = chain_product(problem, [factor.flipped() for factor in before[::-1]])
    return Node("outer", (chain_product(problem, after), left), shape=matrix.shape), matrix


@dataclass(frozen=True)
class PositiveMaps:
    """`is_source` says which matrices are positive definite, and which other trees positive."""

    problem: Problem
    signs: Signs
    is_source: Callable[[Node], bool]

    def sources(self, node: Node) -> Sources:
        """Raises unless `node` is a positive map of sources, plus a nonnegative or psd constant."""
        return [(ONE, node)] if self._varies(node) and self.is_source(node) else self.inside(node)

    def inside(self, node: Node) -> Sources:
        """The same, without taking `node` itself for a source."""
        found = None if any(part.mask for part in node.walk()) else self._read(node)
        if found is None:
            raise InvalidProofError(f"{node!s:.200} is not seen to be a positive map")
        return found if node.shape else _spread(node, found)

    def _varies(self, node: Node) -> bool:
        return bool(blocks_in(self.problem, node))

    def _is_scale(self, node: Node) -> bool:
        return not self._varies(node) and self.signs.of(node).nonnegative

    def _read(self, node: Node) -> Sources | None:
        if not self._varies(node):
            if len(node.shape) < 2:
                return [] if self._is_scale(node) else None
            if node.op in ("eye", "inv") or (node.name and self.problem.data[node.name].psd):
                return []
        match node.op, node.args:
            case "+", args if all(a.shape == node.shape or not self._varies(a) for a in args):
                return [pair for arg in args for pair in self.sources(arg)]
            case "*" | "/", [a, scale] if self._scales(scale, a):
                return self.sources(a)
            case "*", [scale, a] if self._scales(scale, a):
                return self.sources(a)
            case "*", [a, b] if self._varies(a) != self._varies(b):
                scalar, fixed = (a, b) if self._varies(a) else (b, a)
                both = [] if scalar.shape else self.sources(fixed) + self.sources(scalar)
                return _spread(node, both) or None
            case "diag", [a]:
                return self.sources(a)
            case "diagonal", [a]:
                return _spread(node, self.sources(a))
            case "sum" | "mean", [a] if len(a.shape) == 1:
                return self.sources(a)
            case "@", args:
                for scale, a in (args, args[::-1]):
                    if len(a.shape) == 1 and self._is_scale(scale):
                        return _spread(node, self.sources(a))
        if pairing := read_pairing(self.problem, node):
            return [pair for part in pairing if part for pair in self.sources(part)]
        congruence = read_congruence(self.problem, node)
        if not congruence or self._varies(congruence[0]):
            return None
        inner = factors(node)[1:-1]
        return self.sources(chain_product(self.problem, inner)) if congruence[1] else []

    def _scales(self, scale: Node, other: Node) -> bool:
        """Whether `scale` is a nonnegative scalar, or has one for each entry of a vector."""
        fits = not scale.shape or (scale.shape == other.shape and len(scale.shape) == 1)
        return fits and self._is_scale(scale)


def _spread(node: Node, found: Sources) -> Sources:
    """The bound that holds for every positive map: each source, once for each row."""
    rows = Node("nrows", (node,)) if node.shape else ONE
    return [(rows, source) for source in dict.fromkeys(source for _, source in found)]
