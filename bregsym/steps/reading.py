"""Reads a tree as a SymPy formula in a few symbols: weights, units and totals.

A *unit* is one entry, row norm, column norm or singular value of a block, or its norm. A *total* is
a formula in one unit, summed. Any spelling that comes to these is understood.
"""

from dataclasses import replace
from typing import NamedTuple

import sympy
from sympy import Expr, Symbol

from bregsym.errors import InputError
from bregsym.language.operations import BY_COLUMN, BY_ROW
from bregsym.language.problem import Problem
from bregsym.language.symbolic import symbol, to_sympy
from bregsym.language.tree import ENTRYWISE, Node
from bregsym.steps.algebra import in_order, terms
from bregsym.steps.symbols import Own, R, X

_SIZES = ("size", "nrows", "ncols")
_UNSIGNED = ("norm", "opnorm", "rownorms", "colnorms", "svals", "nnz", "rank")
_NORMS = {None: "whole", 0: "columns", 1: "rows"}


class Unit(NamedTuple):
    block: str
    level: str


class Total(NamedTuple):
    """`body`, a formula in X, summed over a unit: along `axis`, or in all."""

    unit: Unit
    body: Expr
    axis: int | None


class Reader:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.constants: dict[Symbol, Node] = {}
        self.units: dict[Symbol, Unit] = {}
        self.totals: dict[Symbol, Total] = {}
        self.joined: dict[Unit, tuple[str, ...]] = {}

    def read(self, node: Node) -> Expr:
        """One entry of the node."""
        expr = to_sympy(self.upright(node), self._leaf)
        if expr.has(sympy.nan, sympy.zoo, sympy.I):
            raise InputError(f"{node} is not defined: it divides by 0 or leaves the real numbers.")
        return expr

    def unit(self, block: str, level: str) -> Symbol:
        signed = level == "entries"
        found = Own(f"{level}({block})", real=True, nonnegative=None if signed else True)
        self.units[found] = Unit(block, level)
        return found

    def join(self, expr: Expr) -> Expr:
        """A formula in the norm of several blocks, with one unit for it. Any other as it is."""
        unknowns = self.unknowns(expr)
        if len(unknowns) < 2 or any(u in self.totals or self._is_array(u) for u in unknowns):
            return expr
        first, *others = unknowns
        joined = expr.xreplace({first: sympy.sqrt(R**2 - sum(u**2 for u in others))})
        if joined.has(*others) or expr.xreplace({first: -first}) != expr:
            return expr
        blocks = tuple(self.units[u].block for u in unknowns)
        unit = self.unit(", ".join(blocks), "whole")
        self.joined[self.units[unit]] = blocks
        return joined.xreplace({R: unit})

    def unknowns(self, expr: Expr) -> tuple[Symbol, ...]:
        return in_order(s for s in expr.free_symbols if s in self.units or s in self.totals)

    def has_arrays(self, *formulas: Expr) -> bool:
        weights = {s for formula in formulas for s in formula.free_symbols if s in self.constants}
        return any(self.constants[weight].shape for weight in weights)

    def varies(self, node: Node) -> bool:
        if node.op in _SIZES or node.op == "ones":
            return False
        return node.name in self.problem.variables or any(map(self.varies, node.args))

    def upright(self, node: Node) -> Node:
        """With transposes moved onto names, and the whole turned if that leaves blocks upright."""
        plain, turned = _transposed(node, False), _transposed(node, True)
        return turned if self._has_turned_block(plain) else plain

    def _has_turned_block(self, node: Node) -> bool:
        if node.op == "T":
            return node.args[0].name in self.problem.variables
        return node.op in ENTRYWISE and any(map(self._has_turned_block, node.args))

    def _leaf(self, node: Node) -> Expr | None:
        if not self.varies(node):
            return self._constant(node)
        if node.mask:
            raise InputError(f"{node}: a step cannot be derived on the entries of incomplete data.")
        if node.op == "name":
            return self.unit(node.name, "entries")
        if node.op in ENTRYWISE:
            return None
        first = node.args[0]
        match node.op:
            case "norm":
                return sympy.sqrt(sympy.Add(*(self._square(arg) for arg in node.args)))
            case "sum":
                return self._sum(self.read(first), first)
            case "mean":
                return self._sum(self.read(first), first) / self._constant(Node("size", (first,)))
            case "nnz":
                return self._sum(_nonzero(self.read(first)), first)
            case "rank":
                return self._sum(_nonzero(self._spectrum(first, node)), first)
            case "svals":
                return self._spectrum(first, node)
            case op if op in (*BY_ROW, *BY_COLUMN):
                return self._along(node)
            case "trace" | "@" if inner := _inner_product(node):
                if all(self._gram(side) for side in inner.args) and len(inner.names) == 1:
                    return self._square(inner.args[0])
                return self._sum(self.read(inner), inner)
        raise _unreadable(node)

    def _constant(self, node: Node) -> Expr | None:
        if node.op == "ones":
            return sympy.S.One
        if node.op in ("number", "pi") or (node.op in ENTRYWISE and node.op != "where"):
            return None
        if node.op == "name":
            found = symbol(node.name, self.problem.declared[node.name])
        elif node.op == "T" and node.args[0].op == "name":
            found = symbol(str(node), self.problem.declared[node.args[0].name])
        else:
            signs = {"positive": node.op in _SIZES, "nonnegative": node.op in _UNSIGNED}
            found = Symbol(str(node), real=True, **{sign: True for sign in signs if signs[sign]})
        self.constants[found] = node
        return found

    def _square(self, node: Node) -> Expr:
        if block := self._gram(node):
            return self._sum(self.unit(block, "spectrum") ** 4, node)
        if not self.varies(node):
            return self.read(Node("norm", (node,))) ** 2
        return self._sum(self.read(node) ** 2, node)

    def _gram(self, node: Node) -> str | None:
        """The block X, if the node is X'X or XX'."""
        node = node.args[0] if node.op == "T" else node
        if node.op != "@":
            return None
        left, right = sorted(node.args, key=lambda side: side.op)
        is_gram = left.op == "T" and left.args[0] == right and right.name in self.problem.variables
        return right.name if is_gram else None

    def _spectrum(self, matrix: Node, node: Node) -> Expr:
        entry = self.read(matrix)
        factor, unit = entry.as_independent(*self.unknowns(entry), as_Add=False)
        if unit not in self.units or self.has_arrays(factor):
            raise _unreadable(node)
        return abs(factor) * self.unit(self.units[unit].block, "spectrum")

    def _along(self, node: Node) -> Expr:
        (matrix,) = node.args
        axis = int((node.op in BY_ROW) != self._has_turned_block(_transposed(matrix, False)))
        entry = self.read(matrix)
        if node.op.endswith("norms"):
            return sympy.sqrt(self._sum(entry**2, matrix, axis))
        return self._sum(_nonzero(entry) if node.op.endswith("nnz") else entry, matrix, axis)

    def _sum(self, body: Expr, node: Node, axis: int | None = None) -> Expr:
        """The sum of an entry's formula, with squares written as norms and the rest as totals."""
        if not node.shape:
            return body
        squares, constant = sympy.S.Zero, sympy.S.Zero
        bodies: dict[Unit, Expr] = {}
        for term in terms(body, self.unknowns(body)):
            if not (unknowns := self.unknowns(term)):
                constant += term
                continue
            factor, rest = term.as_independent(*unknowns, as_Add=False)
            if rest in self.totals and self.totals[rest].axis is not None:
                unit, formula, _ = self.totals[rest]
                readable = not self.has_arrays(factor)
            elif readable := len(unknowns) == 1 and self._is_array(unknowns[0]):
                unit, formula = self.units[unknowns[0]], rest.xreplace({unknowns[0]: X})
            if not readable:
                raise _unreadable(node)
            if formula == X**2 and not self.has_arrays(factor):
                squares += factor * self.unit(unit.block, _NORMS[axis]) ** 2
            else:
                bodies[unit] = bodies.get(unit, 0) + factor * formula
        if constant != 0 and bodies:
            bodies[next(iter(bodies))] += constant
        elif constant != 0 and axis is None and not self.has_arrays(constant):
            squares += constant * self._constant(Node("size", (node,)))
        elif constant != 0:
            raise _unreadable(node)
        return squares + sympy.Add(*(self._total(Total(*item, axis)) for item in bodies.items()))

    def _is_array(self, unknown: Symbol) -> bool:
        unit = self.units.get(unknown)
        return bool(unit and unit.level != "whole" and self.problem.variables[unit.block].ndim)

    def _total(self, total: Total) -> Symbol:
        known = [found for found, other in self.totals.items() if other == total]
        found = known[0] if known else Own(f"total{len(self.totals):03}", real=True)
        self.totals[found] = total
        return found


def _nonzero(entry: Expr) -> Expr:
    return sympy.Piecewise((1, sympy.Ne(entry, 0)), (0, True))


def _transposed(node: Node, turn: bool) -> Node:
    if len(node.shape) < 2:
        return node
    if node.op == "T":
        return _transposed(node.args[0], not turn)
    shape = node.shape[::-1] if turn else node.shape
    if node.op in ENTRYWISE:
        return replace(node, args=tuple(_transposed(arg, turn) for arg in node.args), shape=shape)
    return Node("T", (node,), shape=shape, mask=node.mask) if turn else node


def _inner_product(node: Node) -> Node | None:
    """The entrywise product whose sum is `u @ v` or `trace(A @ B)`."""
    product = node.args[0] if node.op == "trace" else node
    if product.op != "@" or node.shape:
        return None
    left, right = product.args
    if left.op == "@" and left.args[0].op == "@" and node.op == "trace":
        right = Node("@", (left.args[1], right), shape=left.args[0].shape[::-1])
        left = left.args[0]
    return Node("*", (_transposed(left, True), right), shape=right.shape)


def _unreadable(node: Node) -> InputError:
    return InputError(
        f"no exact step is known for {node}. A term must be a sum, over the entries, row norms, "
        "column norms or singular values of one block, of a formula in that one number."
    )
