"""The one fold over trees, and the formulas of an operation's record as trees."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

from bregsym.language.operations import UnknownOperationError, operation
from bregsym.language.parser import parse_conditions, parse_formula
from bregsym.language.source import Source
from bregsym.language.tree import Node, entrywise

T = TypeVar("T")
Rules = Mapping[str, Callable[..., T]]
"""For each operation, its value from the values of its arguments. "number" takes a Fraction."""

ARITHMETIC: Rules[Any] = {
    "neg": operator.neg,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}


def fold(node: Node, rules: Rules[T], leaf: Callable[[Node], T | None]) -> T:
    """The value of a tree. Raises UnknownOperationError where no rule and no definition applies.

    `leaf` is asked about each node first, and answers None to leave it to the rules.
    """
    if (given := leaf(node)) is not None:
        return given
    if node.rational is not None:
        return rules["number"](node.rational)
    if node.op not in rules and not operation(node.op).definition:
        raise UnknownOperationError(node.op)
    return apply(node.op, rules, *(fold(arg, rules, leaf) for arg in node.args))


def apply(name: str, rules: Rules[T], *values: T) -> T:
    """One operation of these values, by its rule or else by its definition."""
    if name in rules:
        return rules[name](*values)
    if not operation(name).definition:
        raise UnknownOperationError(name)
    return fold_formula(operation(name).definition, rules, *values)


def fold_formula(text: str, rules: Rules[T], *values: T) -> T:
    """The value of a record's formula, such as a derivative, with these values for x and y."""
    named = dict(zip("xy", values, strict=False))
    return fold(_parsed(text), rules, lambda node: named.get(node.name))


def formula(text: str, *args: Node) -> Node:
    """A record's formula as a tree with shapes and masks, with these trees for x and y."""
    return _filled(_parsed(text), args)


def definition(node: Node) -> Node | None:
    """The function at the top of `node` written out, such as `log(1 + u)` for `log1p(u)`."""
    text = operation(node.op).definition
    return formula(text, *node.args) if text else None


class Requirement(NamedTuple):
    """`operand relation 0`, where the relation is ">", ">=" or "!="."""

    operand: Node
    relation: str


def requirement(node: Node) -> Requirement | None:
    """What makes the operation at the top of `node` defined, or None if it always is.

    It is also necessary, except for a power whose exponent is not a number.
    """
    if node.op == "**" and (exponent := node.args[1].rational) is not None:
        if exponent.denominator > 1:
            return Requirement(node.args[0], ">=" if exponent > 0 else ">")
        return Requirement(node.args[0], "!=") if exponent < 0 else None
    if not (domain := operation(node.op).domain):
        return None
    condition = _condition(domain)
    return Requirement(_filled(condition.args[0], node.args), condition.op)


def _filled(node: Node, args: tuple[Node, ...]) -> Node:
    if node.op == "name":
        return args["xy".index(node.name)]
    filled = tuple(_filled(arg, args) for arg in node.args)
    if operation(node.op).entrywise:
        return entrywise(node.op, *filled)
    return replace(node, args=filled)  # A number, or a scalar function of arrays.


@cache
def _parsed(text: str) -> Node:
    tree = parse_formula(Source("operation", text))
    return tree.substitute({Node("name", name="pi"): Node("pi")})


@cache
def _condition(text: str) -> Node:
    (condition,) = parse_conditions(Source("operation", text))
    if condition.op not in (">", ">=", "!=") or condition.args[1].rational != 0:
        raise ValueError(f"the domain {text} does not compare a formula with 0")
    return condition
