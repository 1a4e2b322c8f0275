"""Closed forms for the stationary point of one piece: derivative(x) + m x = v.

The caller has a bracket that holds exactly one root, so a form need only give some true root: one
outside the bracket sends the caller to Newton's method.
"""

import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from bregsym.steps.algebra import powers_of, shifts
from bregsym.steps.symbols import M, Own, R, T, V

_Y = Own("y", real=True)


def closed_root(derivative: Expr, x: Symbol) -> Expr | None:
    """The root, if the equation is a quadratic or a depressed cubic in x or in its square root."""
    side = 1 if x.is_positive else -1
    equation = derivative + M * x - V
    offsets = (s.as_independent(x)[0] for s in shifts(derivative, x) if not s.diff(x).has(x))
    root = _polynomial_root(equation, x)
    if not all(offset.is_number and abs(offset) <= 16 for offset in offsets):
        # The coefficients of a polynomial that is centred far from 0 cancel.
        return None if root is None or root.atoms(AppliedUndef) else root
    if root is not None:
        return root
    root = _polynomial_root(side * equation.xreplace({x: side * R**2}), R)
    return None if root is None else side * sympy.Function("signed_square")(root)


def _polynomial_root(equation: Expr, x: Symbol) -> Expr | None:
    if not equation.is_rational_function(x):
        return None
    powers = powers_of(equation, x)
    if powers is None:
        numerator, denominator = sympy.together(equation).as_numer_denom()
        powers = powers_of(-numerator if denominator.is_negative else numerator, x) or {}
    else:
        lowest = min(powers)
        powers = {e - lowest: c * (sympy.sign(x) ** lowest) for e, c in powers.items()}
    d, c, b, a = (powers.get(sympy.S(k), sympy.S.Zero) for k in range(4))
    match max(powers, default=0):
        case 1:
            root = -d / c
            if sympy.cancel(equation.xreplace({x: root})) != 0:
                raise RuntimeError(f"{root} does not solve {equation} = 0")
            return root
        case 2:
            return sympy.Function("rising_root")(b, c, d)
        case 3 if b == 0:
            return sympy.Function("largest_root")(a, c, d)
    return None


def bare_root(derivative: Expr, kernel: Expr, x: Symbol) -> Expr | None:
    """The root of derivative + t kernel(x) = v for a constant derivative, by inversion."""
    inverse = None if derivative.has(x) else _invert(kernel, _Y, x)
    return None if inverse is None else inverse.xreplace({_Y: (V - derivative) / T})


def _invert(f: Expr, y: Expr, x: Symbol) -> Expr | None:
    if f == x:
        return y
    if f.is_Add or f.is_Mul:
        constant, rest = f.as_independent(x, as_Add=f.is_Add)
        if rest != f:
            return _invert(rest, y - constant if f.is_Add else y / constant, x)
    if f.func in (sympy.exp, sympy.log):
        return _invert(f.args[0], sympy.log(y) if f.func == sympy.exp else sympy.exp(y), x)
    if f.is_Pow and not f.exp.has(x):
        return _invert(f.base, y ** (1 / f.exp), x)
    if isinstance(joined := sympy.logcombine(f, force=True), sympy.log):
        return _invert(joined, y, x)
    if (root := _invert_fraction(f, y, x)) is not None:
        return root
    side = 1 if x.is_positive else -1
    square = _invert_fraction((f**2).xreplace({x: side * sympy.sqrt(R)}), y**2, R)
    return None if square is None else side * sympy.sqrt(square)


def _invert_fraction(f: Expr, y: Expr, x: Symbol) -> Expr | None:
    """Solves (a x + b) / (c x + d) = y."""
    numerator, denominator = f.as_numer_denom()
    powers = powers_of(numerator - y * denominator, x) or {}
    return -powers[sympy.S(0)] / powers[sympy.S(1)] if powers.keys() == {0, 1} else None
