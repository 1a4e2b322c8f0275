"""Bregman distances of scalar formulas, with no first-order terms left to cancel.

The gap of f is f(new) - f(old) - f'(old) change, and its rise is f(new) - f(old). Then

    gap(f g)  = f(old) gap(g) + g(old) gap(f) + rise(f) rise(g)
    gap(f(u)) = f'(u(old)) gap(u) + the gap of f from u(old) to u(new)

and the gaps of exp, log, abs and powers are library functions.
"""

import sympy
from sympy import Expr, Symbol

from bregsym.errors import InputError
from bregsym.language.operations import OPERATIONS
from bregsym.steps.algebra import derivative, terms
from bregsym.steps.symbols import CHANGE, NEW, OLD, Own

_U = Own("u", real=True)


def distance_terms(formula: Expr, x: Symbol) -> tuple[Expr, ...]:
    """The terms of the gap, in NEW, OLD and CHANGE."""
    gap = _gap(formula, x)
    calls = tuple(gap.atoms(sympy.core.function.AppliedUndef))
    if not calls:
        return tuple(terms(gap, (CHANGE,)))
    collected = sympy.collect(sympy.expand_mul(gap, deep=False), calls)
    return sympy.Add.make_args(collected.subs(OLD + CHANGE, NEW))


def _gap(f: Expr, x: Symbol) -> Expr:
    if f == x or not f.has(x):
        return sympy.S.Zero
    if f.is_Add:
        return sympy.Add(*(_gap(term, x) for term in f.args))
    if f.is_Mul:
        a, b = f.as_two_terms()
        crossed = [rise_a * rise_b for rise_a in _rise(a, x) for rise_b in _rise(b, x)]
        scaled = [_times(one.xreplace({x: OLD}), _gap(other, x)) for one, other in ((a, b), (b, a))]
        return sympy.Add(*scaled, *crossed)
    if f.is_Pow and f.exp.has(x):
        return _gap(sympy.exp(f.exp * sympy.log(f.base), evaluate=False), x)
    inner = f.args[0]
    outer = _U**f.exp if f.is_Pow else f.func(_U)
    new, old = inner.xreplace({x: NEW}), inner.xreplace({x: OLD})
    own = _primitive(outer, new, old, sympy.Add(*_rise(inner, x)))
    return _times(derivative(outer, _U).xreplace({_U: old}), _gap(inner, x)) + own


def _times(factor: Expr, total: Expr) -> Expr:
    return sympy.Add(*(factor * term for term in sympy.Add.make_args(total)))


def _rise(f: Expr, x: Symbol) -> list[Expr]:
    return [derivative(f, x).xreplace({x: OLD}) * CHANGE, *sympy.Add.make_args(_gap(f, x))]


def _primitive(f: Expr, new: Expr, old: Expr, change: Expr) -> Expr:
    if f.is_Pow and f.exp.is_Integer and f.exp > 1:
        n = int(f.exp)
        return change**2 * sympy.Add(*((k + 1) * old**k * new ** (n - 2 - k) for k in range(n - 1)))
    if f.is_Pow:
        return sympy.Function("power_distance")(new, old, change, f.exp)
    if f.func in (sympy.exp, sympy.log):
        return sympy.Function(f"{f.func.__name__}_distance")(new, old, change)
    if f.func == sympy.Abs:
        return sympy.Function("abs_distance")(new, old)
    if f.func.__name__ not in {record.sympy for record in OPERATIONS.values() if record.smooth}:
        raise InputError(f"kernel: {f.func.__name__} is not differentiable, and a kernel must be.")
    at_old = [f.diff(_U, k).xreplace({_U: old}) * change**k / sympy.factorial(k) for k in range(6)]
    plain = f.xreplace({_U: new}) - at_old[0] - at_old[1]
    return sympy.Piecewise((sympy.Add(*at_old[2:]), abs(change) < sympy.S(1) / 500), (plain, True))
