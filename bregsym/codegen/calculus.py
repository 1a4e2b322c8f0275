"""Entrywise functions that SymPy differentiates but never rewrites.

SymPy's own `Abs`, `Max` and `Piecewise` bring real parts and Dirac deltas into derivatives, and
lose NaN, and the definition of a function such as `expm1` cancels. The printer knows the names.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy

from bregsym.language.fold import apply, fold_formula
from bregsym.language.operations import OPERATIONS, operation
from bregsym.language.symbolic import RULES

Expr = Any


def _function(name: str, derivative: Callable[..., Expr], **methods: Any) -> Any:
    """`derivative(x, *arguments)` is the function's derivative in the symbol x."""
    return sympy.Function(name, _eval_derivative=lambda f, x: derivative(x, *f.args), **methods)


def where(test: Expr, yes: Expr, no: Expr) -> Expr:
    if yes == no or test in (sympy.true, sympy.false):
        return no if test == sympy.false else yes
    return _where(test, yes, no)


def times(weight: Expr, factor: Expr) -> Expr:
    """The product, taken as 0 wherever `weight` is 0."""
    if weight == 0:
        return weight
    return weight * factor if weight.is_number or factor.is_number else _times(weight, factor)


def _times_derivative(x: Expr, weight: Expr, factor: Expr) -> Expr:
    if weight.has(x):  # A plain product lets x * (1 / x) cancel.
        return times(weight.diff(x), factor) + weight * factor.diff(x)
    return times(weight, factor.diff(x))


def as_choice(call: Expr) -> tuple[Expr, Expr, Expr] | None:
    """The test and the two branches of a `where` or a `times`."""
    if call.func == _times:
        weight, factor = call.args
        # The printer guards a product with a logarithm, which is guarded here already.
        factor = factor.replace(sympy.log, sympy.Function("unguarded_log"))
        return sympy.Eq(weight, 0, evaluate=False), sympy.S.Zero, weight * factor
    return tuple(call.args) if call.func == _where else None


def at_zero(expression: Expr, symbols: list[Expr]) -> Expr:
    """`expression` where `symbols` are 0, or NaN if a comparison in it is undefined there."""
    try:
        found = expression.xreplace(dict.fromkeys(symbols, sympy.S.Zero))
    except TypeError:
        return sympy.nan
    return found.replace(_times, times).replace(_where, where).replace(_abs, _abs_of)


def _abs_of(argument: Expr) -> Expr:
    return abs(argument) if argument.is_number else _abs(argument)


def unguarded(expression: Expr) -> Expr:
    """`expression` with each `times` as a plain product, for reading."""
    return expression.replace(_times, sympy.Mul)


def multiply(a: Expr, b: Expr) -> Expr:
    """a * b, with 0 * log(0) = 0."""
    logarithms = (sympy.log, _WHOLE["log1p"])
    if a.has(*logarithms) == b.has(*logarithms):
        return a * b
    return times(b, a) if a.has(*logarithms) else times(a, b)


def _log(argument: Expr) -> Expr:
    """The logarithm, with log(1 + exp(z)) and its like in a form that does not overflow."""
    base, power = argument.as_base_exp()
    for name, function in _WHOLE.items():
        base = base.replace(function, partial(apply, name, RULES))
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(base)]
    if len(terms) == 2 and power in (1, -1) and base.has(sympy.exp):
        exponents = [sympy.log(c) + e.exp for c, e in terms if c > 0 and isinstance(e, sympy.exp)]
        constants = [sympy.log(c) for c, e in terms if c > 0 and e == 1]
        if len(exponents) == 2:
            return power * _logaddexp(*exponents)
        if exponents and constants:
            return power * (constants[0] + FUNCTIONS["softplus"](exponents[0] - constants[0]))
    return sympy.log(argument)


def _log1p(argument: Expr) -> Expr:
    overflows = isinstance(argument.as_coeff_Mul()[1], sympy.exp)
    return _log(1 + argument) if overflows else _WHOLE["log1p"](argument)


def _logaddexp_derivative(x: Expr, a: Expr, b: Expr) -> Expr:
    return a.diff(x) / (1 + sympy.exp(b - a)) + b.diff(x) / (1 + sympy.exp(a - b))


def _from_record(name: str) -> Any:
    """A function of the language, with the derivative that its record gives."""
    formula = operation(name).derivatives[0]
    return _function(
        name, lambda x, a: fold_formula(formula, {**RULES, **FUNCTIONS}, a) * a.diff(x)
    )


def derivative(expression: Expr, x: Expr) -> Expr:
    """Powers of one base are merged, so that the derivative of x**p is defined at 0."""
    return expression.diff(x).replace(lambda e: e.is_Mul, _merge_powers)


def _merge_powers(product: Expr) -> Expr:
    return sympy.Mul(*(base**power for base, power in product.as_powers_dict().items()))


_where = _function("where_else", lambda x, test, a, b: where(test, a.diff(x), b.diff(x)))
_times = _function("times", _times_derivative)
_logaddexp = _function("np.logaddexp", _logaddexp_derivative)
_sign = _function("np.sign", lambda x, a: sympy.S.Zero)
_abs = _function(
    "abs",
    lambda x, a: _sign(a) * a.diff(x),
    _eval_power=lambda f, power: f.args[0] ** power if power.is_even else None,
)

_WHOLE = {
    name: _from_record(name)
    for name, record in OPERATIONS.items()
    if record.derivatives and not record.sympy
}

FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **_WHOLE,
    "*": multiply,
    "log": _log,
    "log1p": _log1p,
    "where": where,
    "abs": _abs,
    "maximum": _function("np.maximum", lambda x, a, b: where(a >= b, a.diff(x), b.diff(x))),
    "minimum": _function("np.minimum", lambda x, a, b: where(a <= b, a.diff(x), b.diff(x))),
}
"""The operations of the language that are not left to `language.symbolic`."""
