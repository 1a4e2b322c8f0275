"""Finds a part of f or h that has no value at some point of the domain, whatever the data."""

from collections.abc import Iterator
from contextlib import suppress

from bregsym.checker.claim import InvalidProofError
from bregsym.errors import InputError
from bregsym.language.fold import requirement
from bregsym.language.problem import Problem
from bregsym.language.tree import ENTRYWISE, Node


def suspects(problem: Problem) -> list[tuple[str, Node]]:
    """The logarithms, roots and quotients that can be judged exactly, each with its key.

    Such a node is entrywise in one variable and free of data, as are that variable's conditions.
    """
    return [
        (key, node)
        for key, tree in (("smooth", problem.smooth), ("kernel", problem.kernel))
        if tree
        for node in _always_evaluated(tree)
        if (operand := guarded_operand(node)) and operand.names and _is_plain(node, problem)
        if all(_is_plain(c, problem) for c in problem.domain if c.names & node.names)
    ]


def refuse_undefined(problem: Problem) -> None:
    from bregsym.checker.univariate.balls import precise
    from bregsym.checker.univariate.reading import UndefinedError
    from bregsym.checker.univariate.scalar import Line

    for key, node in dict.fromkeys(suspects(problem)):
        domain = [condition for condition in problem.domain if condition.names == node.names]
        entry = Problem(variables=dict.fromkeys(node.names, "scalar"), domain=domain)
        with suppress(InvalidProofError), precise():
            try:
                line = Line(entry, [entry.parse(node)])
                line.curves.pieces(line.region)
            except UndefinedError as error:
                if error.certain:
                    raise InputError(
                        f"{key}: {node!s:.200} is not defined on the whole domain. Add a `domain` "
                        f'(--domain) on which it is, such as "{guarded_operand(node)!s:.200} > 0".'
                    ) from None


def _always_evaluated(node: Node) -> Iterator[Node]:
    """Operands first. A branch of `where`, or an entry under a mask, may never be needed."""
    if node.op != "where" and not node.mask:
        for arg in node.args:
            yield from _always_evaluated(arg)
        yield node


def guarded_operand(node: Node) -> Node | None:
    """What must be positive for the node to be safe."""
    needed = None if node.op == "**" and node.args[1].rational is None else requirement(node)
    return needed.operand if needed else None


def _is_plain(node: Node, problem: Problem) -> bool:
    one_variable = len(node.names) == 1 and node.names <= problem.variables.keys()
    return one_variable and all(n.op in (*ENTRYWISE, "name", "number", "pi") for n in node.walk())
