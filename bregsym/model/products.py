"""Reads a smooth part as a weighted sum of entrywise losses of matrix products.

Only the preconditioner relies on this, so a rough reading costs speed and never correctness.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from bregsym.language.tree import ENTRYWISE, Node

_ONE = Node("number", value=Fraction(1))
_TWO = Node("number", value=Fraction(2))


@dataclass(frozen=True)
class Factor:
    """A block, or a formula in the data. A vector is a column, unless it is transposed."""

    node: Node
    transposed: bool = False


@dataclass(frozen=True)
class Product:
    """The product of `factors` inside the entrywise `loss`, whose curvature is about `weight`.

    With `mean`, that is divided by the number of entries.
    """

    factors: tuple[Factor, ...]
    loss: Node
    weight: Node
    mean: bool


class _UnknownFormError(Exception):
    pass


@lru_cache(maxsize=64)
def find_products(smooth: Node, blocks: frozenset[str]) -> tuple[Product, ...]:
    """The products, with lone blocks as products of one factor. Empty for any other form."""
    try:
        return tuple(
            Product(tuple(_factors(leaf, blocks)), loss, weight, mean)
            for loss, weight, mean in _losses(smooth, _ONE, False, blocks)
            for leaf in dict.fromkeys(_leaves(loss, blocks))
        )
    except _UnknownFormError:
        return ()


def _losses(
    node: Node, weight: Node, mean: bool, blocks: Collection[str]
) -> Iterator[tuple[Node, Node, bool]]:
    if node.names.isdisjoint(blocks):
        return
    fixed = [arg for arg in node.args if arg.names.isdisjoint(blocks) and not arg.shape]
    others = [arg for arg in node.args if arg not in fixed]
    if node.op in ("+", "-", "neg") and not node.shape:
        for arg in node.args:
            yield from _losses(arg, weight, mean, blocks)
    elif fixed and (node.op == "*" or (node.op == "/" and node.args[1] in fixed)):
        yield from _losses(others[0], Node(node.op, (weight, fixed[0])), mean, blocks)
    elif node.op in ("sum", "mean"):
        yield from _losses(node.args[0], weight, mean or node.op == "mean", blocks)
    elif residuals := _squared(node):
        yield from ((residual, Node("*", (_TWO, weight)), mean) for residual in residuals)
    elif node.shape:
        yield node, weight, mean
    else:
        raise _UnknownFormError


def _squared(node: Node) -> tuple[Node, ...]:
    """The arrays whose squares `node` holds or adds up, in any usual spelling."""
    if node.op == "**" and node.args[1].rational == 2:
        return node.args[0].args if node.args[0].op == "norm" else node.args[:1]
    if node.op == "trace" and node.args[0].op == "@":
        first, second = node.args[0].args
        pairs = ((first, second), (second, first))
        return tuple(plain for plain, other in pairs if other.op == "T" and other.args[0] == plain)
    if (node.op == "*" or (node.op == "@" and not node.shape)) and node.args[0] == node.args[1]:
        return node.args[:1]
    return ()


def _leaves(node: Node, blocks: Collection[str]) -> Iterator[Node]:
    if node.op in ENTRYWISE:
        for arg in node.args:
            yield from _leaves(arg, blocks)
    elif not node.names.isdisjoint(blocks):
        yield node


def _factors(node: Node, blocks: Collection[str], transposed: bool = False) -> list[Factor]:
    if node.op == "svals":
        raise _UnknownFormError
    if node.op in ("name", "ones") or node.names.isdisjoint(blocks):
        return [Factor(node, transposed)]
    if node.op == "T":
        return _factors(node.args[0], blocks, not transposed)
    if node.op not in ("@", "outer") or not node.shape:
        raise _UnknownFormError
    left, right = node.args
    if node.op == "@" and len(left.shape) == 1:  # v @ M is the column M.T @ v.
        factors = _factors(right, blocks, True) + _factors(left, blocks)
    else:
        factors = _factors(left, blocks) + _factors(right, blocks, node.op == "outer")
    return [Factor(f.node, not f.transposed) for f in reversed(factors)] if transposed else factors
