"""Where an upper bound may stand in for a spectral norm."""

from collections.abc import Iterator

from bregsym.language.problem import Problem
from bregsym.language.tree import Node

_NONNEGATIVE = ("number", "pi", "abs", "sqrt", "exp", "norm", "opnorm", "rownorms", "colnorms")
_COUNTS = ("nnz", "rank", "size", "nrows", "ncols")
_INCREASING = ("+", "sqrt", "cbrt", "exp", "log", "tanh", "atan", "maximum", "minimum", "sum")


def opnorms(node: Node) -> Iterator[Node]:
    return (below for below in node.walk() if below.op == "opnorm")


def not_rising(problem: Problem, node: Node) -> Iterator[Node]:
    """The spectral norms that `node` is not plainly nondecreasing in."""
    signed = [_nonnegative(problem, arg) for arg in node.args]
    match node.op, signed:
        case op, _ if op in _INCREASING:
            rising = [True] * len(signed)
        case "-", _:
            rising = [True, False]
        case "*", [a, b]:
            rising = [b, a]
        case "/", [_, b]:
            rising = [b, False]
        case "**", [a, b]:
            rising = [a and b, False]
        case _:
            rising = [False] * len(signed)
    for arg, rises in zip(node.args, rising, strict=True):
        yield from not_rising(problem, arg) if rises else opnorms(arg)


def _nonnegative(problem: Problem, node: Node) -> bool:
    if node.rational is not None:
        return node.rational >= 0
    if node.op == "name":
        return problem.declared[node.name].nonnegative
    if node.op == "**":
        power = node.args[1].rational
        return (power is not None and power % 2 == 0) or _nonnegative(problem, node.args[0])
    if node.op in ("+", "*", "/", "sum", "mean", "max", "maximum", "minimum"):
        return all(_nonnegative(problem, arg) for arg in node.args)
    return node.op in (*_NONNEGATIVE, *_COUNTS)
