"""Bregman distances of scalar formulas, with no first-order terms left to cancel.

Write D(f) for f(new) - f(old) - f'(old) change, and I(f) for the increment f(new) - f(old). Then

    D(f g)  = f(old) D(g) + g(old) D(f) + I(f) I(g)
    D(f(u)) = f'(u(old)) D(u) + the distance of f from u(old) to u(new)

and the distances of exp, log, abs and powers are functions of the runtime.
"""

import sympy
from sympy import Expr, Symbol

from bregsym.errors import InputError
from bregsym.steps.algebra import derivative, terms
from bregsym.steps.symbols import CHANGE, NEW, OLD, Own, S

_U = Own("u", real=True)
_KINKS = (sympy.sign, sympy.Min, sympy.Max, sympy.Piecewise)


def distance_terms(formula: Expr, x: Symbol) -> tuple[Expr, ...]:
    """The terms of the distance, in NEW, OLD and CHANGE."""
    distance = _distance(formula, x)
    calls = tuple(distance.atoms(sympy.core.function.AppliedUndef))
    if not calls:
        return tuple(terms(distance, (CHANGE,)))
    collected = sympy.collect(sympy.expand_mul(distance, deep=False), calls)
    return sympy.Add.make_args(collected.subs(OLD + CHANGE, NEW))


def _distance(f: Expr, x: Symbol) -> Expr:
    if f == x or not f.has(x):
        return sympy.S.Zero
    if f.is_Add:
        return sympy.Add(*(_distance(term, x) for term in f.args))
    if f.is_Mul:
        a, b = f.as_two_terms()
        crossed = [one * other for one in _increment(a, x) for other in _increment(b, x)]
        scaled = [_times(g.xreplace({x: OLD}), _distance(h, x)) for g, h in ((a, b), (b, a))]
        return sympy.Add(*scaled, *crossed)
    if f.is_Pow and f.exp.has(x):
        return _distance(sympy.exp(f.exp * sympy.log(f.base), evaluate=False), x)
    if f.is_Pow and f.base == S and f.exp.is_Rational and f.exp.q == 2 and f.exp > 1:
        return _odd_power(f.exp.p)
    if isinstance(f, _KINKS):
        raise InputError(f"kernel: {f.func.__name__} is not differentiable, and a kernel must be.")
    inner = f.args[0]
    outer = _U**f.exp if f.is_Pow else f.func(_U)
    new, old = inner.xreplace({x: NEW}), inner.xreplace({x: OLD})
    own = _primitive(outer, new, old, sympy.Add(*_increment(inner, x)))
    return _times(derivative(outer, _U).xreplace({_U: old}), _distance(inner, x)) + own


def _times(factor: Expr, total: Expr) -> Expr:
    return sympy.Add(*(factor * term for term in sympy.Add.make_args(total)))


def _increment(f: Expr, x: Symbol) -> list[Expr]:
    return [derivative(f, x).xreplace({x: OLD}) * CHANGE, *sympy.Add.make_args(_distance(f, x))]


def _odd_power(n: int) -> Expr:
    """The distance of r^n in r^2, between the radii a and b > 0. It has the factor (a - b)^2."""
    a, b = sympy.symbols("a b", positive=True)
    rest = sympy.cancel((a**n - b**n - n * b ** (n - 2) * (a**2 - b**2) / 2) / (a - b) ** 2)
    return (CHANGE**2 * rest / (a + b) ** 2).xreplace({a: sympy.sqrt(NEW), b: sympy.sqrt(OLD)})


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
    at_old = [f.diff(_U, k).xreplace({_U: old}) * change**k / sympy.factorial(k) for k in range(6)]
    plain = f.xreplace({_U: new}) - at_old[0] - at_old[1]
    return sympy.Piecewise((sympy.Add(*at_old[2:]), abs(change) < sympy.S(1) / 500), (plain, True))
