"""Scalar SymPy expressions as source that Numba and NumPy both run."""

import ast
from collections.abc import Mapping
from functools import partial
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from bregsym.codegen.calculus import as_choice, times
from bregsym.errors import InputError
from bregsym.language.fold import Rules, fold_formula
from bregsym.language.operations import FUNCTIONS, OPERATIONS

_NAMES = {
    **dict(zip(FUNCTIONS, FUNCTIONS, strict=True)),
    **{OPERATIONS[name].sympy: name for name in FUNCTIONS if OPERATIONS[name].sympy},
    "unguarded_log": "log",
}
_BEYOND_THE_LANGUAGE = ("sign", "floor", "hypot", "tan")
_VECTORIZED = ("exp", "log", "expm1", "log1p")
"""The functions of `runtime.elementary`."""
_EXPM1 = sympy.Function("expm1")
_SMALL = 2**31


def python(
    expression: Any,
    symbols: Mapping[sympy.Symbol, str],
    arrays: bool = False,
    vectorized: bool = False,
) -> str:
    """Source for `expression`, with each symbol spelled as in `symbols`.

    With `arrays`, the symbols may be NumPy arrays. With `vectorized`, functions are written with
    those of `runtime.elementary` where they can be. An undefined SymPy function prints as a call
    to its name, which is how an expression reaches the runtime.
    """
    printer = _Printer(symbols, arrays, vectorized)
    return str(printer.doprint(sympy.sympify(expression, strict=True)))


def _is_exponential(expr: Any) -> bool:
    return isinstance(expr, sympy.exp)


def _without_cancellation(name: str, argument: Any) -> tuple[str, Any]:
    """The call log(1 + u) as log1p(u), and log1p(exp(u)) as softplus(u)."""
    constant, rest = argument.as_coeff_Add()
    if name != "log" or constant != 1:
        return name, argument
    return ("softplus", rest.exp) if _is_exponential(rest) else ("log1p", rest)


class _Printer(StrPrinter):
    def __init__(self, symbols: Mapping[sympy.Symbol, str], arrays: bool, vectorized: bool) -> None:
        super().__init__()
        self.symbols, self.arrays, self.vectorized = symbols, arrays, vectorized

    def _print_Symbol(self, expr: Any) -> str:
        return self.symbols[expr]

    _print_Dummy = _print_Symbol

    def _print_Rational(self, expr: Any) -> str:
        if abs(expr.p) < _SMALL and expr.q < _SMALL:
            return str(expr.p) if expr.q == 1 else f"{expr.p}/{expr.q}"
        try:
            return repr(expr.p / expr.q)
        except OverflowError:
            raise InputError("a number in the formula is beyond the range of a double.") from None

    _print_Integer = _print_Rational

    def _print_Float(self, expr: Any) -> str:
        return repr(float(expr))

    def _print_Pi(self, expr: Any) -> str:
        return "np.pi"

    def _print_Exp1(self, expr: Any) -> str:
        return "np.e"

    def _print_Infinity(self, expr: Any) -> str:
        return "np.inf"

    def _print_NegativeInfinity(self, expr: Any) -> str:
        return "-np.inf"

    def _print_NaN(self, expr: Any) -> str:
        return "np.nan"

    _print_ComplexInfinity = _print_NaN

    def _print_Function(self, expr: Any) -> str:
        name = type(expr).__name__
        if not self.arrays and (choice := as_choice(expr)):
            return "({1} if {0} else {2})".format(*map(self._print, choice))
        if name in _NAMES:
            name, argument = _without_cancellation(_NAMES[name], *expr.args)
            return self._call(name, self._print(argument))
        if name in _BEYOND_THE_LANGUAGE:
            name = f"np.{name}"
        elif not isinstance(expr, sympy.core.function.AppliedUndef):
            raise InputError(f"no code can be generated for {name} in {expr}.")
        return f"{name}({self.stringify(expr.args, ', ')})"

    def _call(self, name: str, argument: str) -> str:
        if name == "abs" or (self.vectorized and name in _VECTORIZED):
            return f"{name}({argument})"
        record = OPERATIONS[name]
        if not (self.vectorized and (formula := record.accurate or record.definition)):
            return record.source(argument)
        rules: Rules[Any] = {
            **{sign: f"({{}} {sign} {{}})".format for sign in ("+", "-", "*", "/", "**")},
            **{other: OPERATIONS[other].source for other in ("minimum", "maximum")},
            **{other: partial(self._call, other) for other in FUNCTIONS},
            "neg": "(-{})".format,
            "number": lambda value: repr(float(value)),
        }
        bracketed = fold_formula(formula, rules, f"({argument})")
        return f"({ast.unparse(ast.parse(bracketed))})"

    def _print_Add(self, expr: Any, order: Any = None) -> str:
        """With expm1 in c exp(u) - c, and in c exp(u) - c exp(-u)."""
        terms = expr.as_coefficients_dict()
        for power in sorted(filter(_is_exponential, terms), key=sympy.default_sort_key):
            other = next((e for e in (sympy.S.One, 1 / power) if terms.get(e) == -terms[power]), 0)
            if other:
                accurate = _EXPM1(power.exp) - (0 if other == 1 else _EXPM1(-power.exp))
                rest = sympy.Add(*(c * e for e, c in terms.items() if e not in (power, other)))
                return str(self._print(rest + terms[power] * accurate))
        return str(super()._print_Add(expr, order))

    def _print_Pow(self, expr: Any, rational: bool = False) -> str:
        if expr.exp.is_negative and expr.exp.is_Number:
            # Numba's negative integer power raises at 0, where division gives infinity.
            inverse = sympy.Pow(expr.base, -expr.exp, evaluate=expr.exp == -1)
            return f"1/{self.parenthesize(inverse, PRECEDENCE['Mul'])}"
        if expr.exp in (sympy.S.Half, sympy.Rational(1, 3)):
            return f"np.{'sqrt' if expr.exp.q == 2 else 'cbrt'}({self._print(expr.base)})"
        base = self.parenthesize(expr.base, PRECEDENCE["Pow"])
        base = f"{base}.0" if base.isdigit() else base
        return f"{base}**{self.parenthesize(expr.exp, PRECEDENCE['Pow'])}"

    def _print_Mul(self, expr: Any) -> str:
        coefficient, rest = expr.as_coeff_Mul()
        if coefficient.is_Rational and max(abs(coefficient.p), coefficient.q) >= _SMALL:
            return f"{self._print(coefficient)}*{self.parenthesize(rest, PRECEDENCE['Mul'], True)}"
        logs = [factor for factor in rest.as_ordered_factors() if isinstance(factor, sympy.log)]
        weight = rest / logs[0] if logs else sympy.S.One
        if sympy.numer(weight).free_symbols and logs[0].free_symbols:
            if self.vectorized and not self.arrays:
                return str(self._print(coefficient * times(weight, logs[0])))
            name, argument = _without_cancellation("log", *logs[0].args)
            if name in ("log", "log1p"):
                guarded = sympy.Function(f"x{name}y")(weight, argument)
                return str(self._print(coefficient * guarded))
        return str(super()._print_Mul(expr))

    def _print_LatticeOp(self, expr: Any) -> str:
        function = "np.maximum" if isinstance(expr, sympy.Max) else "np.minimum"
        text, *others = sorted(map(self._print, expr.args))
        for other in others:
            text = f"{function}({text}, {other})"
        return str(text)

    def _print_Piecewise(self, expr: Any) -> str:
        text = "np.nan"
        for value, test in reversed(expr.args):
            if test == sympy.true:
                text = self._print(value)
            elif self.arrays:
                text = f"np.where({self._print(test)}, {self._print(value)}, {text})"
            else:
                text = f"({self._print(value)} if {self._print(test)} else {text})"
        return text

    def _print_Relational(self, expr: Any) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_And(self, expr: Any) -> str:
        return self._joined(expr, " & " if self.arrays else " and ")

    def _print_Or(self, expr: Any) -> str:
        return self._joined(expr, " | " if self.arrays else " or ")

    def _print_Not(self, expr: Any) -> str:
        return f"np.logical_not({self._print(expr.args[0])})"

    def _print_ITE(self, expr: Any) -> str:
        return str(self._print(expr.to_nnf()))

    def _joined(self, expr: Any, word: str) -> str:
        return word.join(sorted(f"({self._print(arg)})" for arg in expr.args))
