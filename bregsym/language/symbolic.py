"""Between formulas and SymPy, entry by entry."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from bregsym.errors import InputError
from bregsym.language import limits
from bregsym.language.declarations import Declaration
from bregsym.language.fold import ARITHMETIC, Rules, fold
from bregsym.language.operations import COMPARISONS, OPERATIONS
from bregsym.language.tree import Node


def _cbrt(x: sympy.Expr) -> sympy.Expr:
    root = sympy.Abs(x) ** sympy.Rational(1, 3)
    return sympy.sign(x) * root


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """The parser bounds each exponent that it can see, but `9**(x - x + 9**9)` hides one."""
    if exponent.is_Rational and abs(exponent) > 4 * limits.DIGITS:
        raise InputError("an exponent is too large to work with.")
    return base**exponent


RULES: Rules[Any] = {
    **ARITHMETIC,
    **{name: getattr(sympy, record.sympy) for name, record in OPERATIONS.items() if record.sympy},
    **{name: sympy.Rel.ValidRelationOperator[name] for name in COMPARISONS},
    "number": lambda value: sympy.Rational(value.numerator, value.denominator),
    "pi": lambda: sympy.pi,
    "**": _power,
    "cbrt": _cbrt,
    "where": lambda test, yes, no: sympy.Piecewise((yes, test), (no, True)),
}
"""A function whose record names no SymPy form is written out by its definition."""


def symbol(name: str, kind: Declaration) -> sympy.Symbol:
    """A real symbol for one entry of `name`, with its declared sign."""
    signs = {"positive": kind.positive, "nonnegative": kind.nonnegative, "integer": kind.count}
    return sympy.Symbol(name, real=True, **{sign: True for sign, holds in signs.items() if holds})


def to_sympy(node: Node, leaf: Callable[[Node], sympy.Expr | None]) -> sympy.Expr:
    """One entry of `node`, in SymPy.

    `leaf` is asked about each node first, and answers None to have it translated. It must answer
    for names and for all that is not entrywise. SymPy simplifies as it builds (`x / x` is 1), so
    questions of definedness belong to the tree.
    """
    return fold(node, RULES, leaf)


def to_formula(expression: Any, atoms: Mapping[sympy.Symbol, object] | None = None) -> str:
    """A SymPy expression as a formula. A symbol in `atoms` is written as its formula there."""
    return str(_FormulaPrinter(atoms or {}).doprint(expression))


class _FormulaPrinter(StrPrinter):
    def __init__(self, atoms: Mapping[sympy.Symbol, object]) -> None:
        super().__init__()
        self.atoms = atoms

    def _print_Symbol(self, expr: Any) -> str:
        atom = self.atoms.get(expr, expr.name)
        plain = expr not in self.atoms or (isinstance(atom, Node) and atom.op.isalpha())
        return str(atom) if plain and not str(atom).startswith("-") else f"({atom})"

    _print_Dummy = _print_Symbol

    def _print_Exp1(self, expr: Any) -> str:
        return "exp(1)"

    def _print_Float(self, expr: Any) -> str:
        return repr(float(expr))

    def _print_Abs(self, expr: Any) -> str:
        return f"abs({self._print(expr.args[0])})"

    def _print_sign(self, expr: Any) -> str:
        x = self._print(expr.args[0])
        return f"where({x} > 0, 1, where({x} < 0, -1, 0))"

    def _print_LatticeOp(self, expr: Any) -> str:
        *others, text = map(self._print, expr.args)
        for other in reversed(others):
            text = f"{type(expr).__name__.lower()}({other}, {text})"
        return str(text)

    def _print_Relational(self, expr: Any) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_Piecewise(self, expr: Any) -> str:
        *pieces, (last, otherwise) = expr.args
        if otherwise != sympy.true:
            raise InputError("a Piecewise formula must end with (value, True).")
        text = self._print(last)
        for value, test in reversed(pieces):
            text = f"where({self._print(test)}, {self._print(value)}, {text})"
        return str(text)

    def _print_MatMul(self, expr: Any) -> str:
        factor, matrices = expr.as_coeff_matrices()
        product = " @ ".join(self.parenthesize(m, PRECEDENCE["Mul"]) for m in matrices)
        return product if factor == 1 else f"({self._print(factor)}) * ({product})"

    def _print_MatPow(self, expr: Any) -> str:
        if not (expr.exp.is_Integer and 0 < expr.exp <= 64):
            raise InputError(f"{expr}: a matrix power needs a small positive whole exponent.")
        return f"({' @ '.join([f'({self._print(expr.base)})'] * int(expr.exp))})"

    def _print_HadamardProduct(self, expr: Any) -> str:
        return f"({' * '.join(f'({self._print(arg)})' for arg in expr.args)})"

    def _print_Trace(self, expr: Any) -> str:
        return f"trace({self._print(expr.arg)})"
