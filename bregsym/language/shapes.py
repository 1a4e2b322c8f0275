"""Infers which dimensions the formulas force to be equal, and where masks reach."""

from collections.abc import Mapping
from dataclasses import replace

from bregsym.errors import InputError
from bregsym.language.declarations import KINDS, Declaration
from bregsym.language.operations import UnknownOperationError, operation
from bregsym.language.source import Source, suggestion
from bregsym.language.tree import Mask, Node, Shape


class Inference:
    """Gives each node its shape and mask.

    Until `settle` is called, formulas join dimensions. After it, dimensions are named n1, n2, ...
    and a formula that needs two of them to be equal is refused. The length of `svals(M)` is the
    dimension `min(n1,n2)`.
    """

    def __init__(self, declared: Mapping[str, Declaration]) -> None:
        self.declared = declared
        self.settled = False
        self.joined: dict[str, str] = {}
        self.shapes: dict[str, Shape] = {
            name: tuple(f"{name}.{0 if kind.symmetric else axis}" for axis in range(kind.ndim))
            for name, kind in declared.items()
        }

    def settle(self) -> None:
        roots = dict.fromkeys(self._root(d) for shape in self.shapes.values() for d in shape)
        named = {root: f"n{number}" for number, root in enumerate(roots, 1)}
        self.shapes = {n: tuple(named[self._root(d)] for d in s) for n, s in self.shapes.items()}
        self.settled = True

    def annotate(self, node: Node, source: Source) -> Node:
        if node.op == "name":
            return self._name(node, source)
        node = replace(node, args=tuple(self.annotate(arg, source) for arg in node.args))
        if node.op == "T":
            return self._transpose(node)
        if node.op == "diag" and len(node.args[0].shape) == 2:
            node = replace(node, op="diagonal")
        if operation(node.op).entrywise or node.op == "at":
            return replace(node, shape=self._broadcast(node, source), mask=_mask(node, source))
        return replace(node, shape=self._shape(node, source))

    def _root(self, dimension: str) -> str:
        while dimension in self.joined:
            dimension = self.joined[dimension]
        return dimension

    def _join(self, first: str, second: str, node: Node, source: Source) -> None:
        first, second = self._root(first), self._root(second)
        if first == second:
            return
        if self.settled:
            raise source.error(node.span, "this needs two sizes to be equal that may differ.")
        if not first.startswith("min(") and not second.startswith("min("):
            self.joined[second] = first

    def _name(self, node: Node, source: Source) -> Node:
        if node.name in self.declared:
            mask = Mask(node.name) if self.declared[node.name].incomplete else None
            return replace(node, shape=self.shapes[node.name], mask=mask)
        if node.name == "pi":
            return Node("pi", span=node.span)
        mend = suggestion(node.name, self.declared) or " Add it to `variables` or `data`."
        raise source.error(node.span, f"{node.name!r} is not declared.{mend}")

    def _transpose(self, node: Node) -> Node:
        (inner,) = node.args
        if len(inner.shape) < 2:
            return inner
        mask = inner.mask
        if mask and not self.declared[mask.name].symmetric:
            mask = Mask(mask.name, not mask.transposed)
        return replace(node, shape=inner.shape[::-1], mask=mask)

    def _broadcast(self, node: Node, source: Source) -> Shape:
        first, *others = [arg.shape for arg in node.args if arg.shape] or [()]
        for other in others:
            if len(other) != len(first):
                raise source.error(
                    node.span,
                    "a matrix meets a vector, and only scalars broadcast. "
                    "Use '@' for a product, or outer(v, ones(w)) to repeat a vector.",
                )
            for pair in zip(first, other, strict=True):
                self._join(*pair, node, source)
        return first

    def _shape(self, node: Node, source: Source) -> Shape:
        shapes = [arg.shape for arg in node.args]
        if node.op == "@":
            if not all(shapes):
                raise source.error(node.span, "'@' needs vectors or matrices. Scale with '*'.")
            self._join(shapes[0][-1], shapes[1][0], node, source)
            return shapes[0][:-1] + shapes[1][1:]
        if node.op == "observed":
            _require_incomplete(node.args[0], source)
        wanted, result = operation(node.op).signature.split("->")
        if wanted in ("", "*") or (node.op == "nrows" and shapes[0]):
            return shapes[0] if result == "*" else ()
        axes = self._axes(node, "mn" if node.op == "nrows" else wanted, source)
        if node.op == "svals":
            rows, columns = shapes[0]
            return (rows if rows == columns else "min({},{})".format(*sorted(shapes[0])),)
        if "?" in result:
            raise UnknownOperationError(node.op)
        return tuple(axes[letter] for letter in result)

    def _axes(self, node: Node, wanted: str, source: Source) -> dict[str, str]:
        """The dimension of each letter of a signature. Axes with the same letter are joined."""
        axes: dict[str, str] = {}
        for arg, letters in zip(node.args, wanted.split(","), strict=True):
            if len(arg.shape) != len(letters):
                needed, kind = KINDS[len(letters)], KINDS[len(arg.shape)]
                raise source.error(arg.span, f"{node.op} needs a {needed}, and this is a {kind}.")
            for letter, dimension in zip(letters, arg.shape, strict=True):
                self._join(axes.setdefault(letter, dimension), dimension, node, source)
        return axes


def _require_incomplete(node: Node, source: Source) -> None:
    if not node.mask or any(part.op not in ("name", "T") for part in node.walk()):
        raise source.error(node.span, "observed needs an incomplete datum, or its transpose.")


def _mask(node: Node, source: Source) -> Mask | None:
    masks = {arg.mask for arg in node.args if arg.mask}
    if len(masks) > 1:
        raise source.error(
            node.span,
            "two incomplete matrices meet entry by entry, and their observed entries may differ. "
            "Give each its own sum or norm.",
        )
    return masks.pop() if masks else None


def not_scalar(node: Node, source: Source) -> InputError:
    kind = KINDS[len(node.shape)]
    return source.error(node.span, f"this is a {kind}, not a scalar. Put it in sum() or norm().")
