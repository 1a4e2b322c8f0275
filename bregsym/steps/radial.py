"""A function of the blocks' squared norms as phi(r), with r^2 a weighted sum of them."""

from dataclasses import replace

import sympy
from sympy import Expr, Symbol

from bregsym.errors import InputError
from bregsym.steps import sampling
from bregsym.steps.algebra import powers_of, tidy
from bregsym.steps.distances import distance_terms
from bregsym.steps.step import ZERO, BlockKernel, Group, Interval, Requirement
from bregsym.steps.symbols import R, S, X


def radial_group(
    total: Expr, squares: dict[str, Symbol], blocks: dict[str, BlockKernel], radii: dict[Expr, Expr]
) -> Group:
    """The group of `total`, a formula in `squares`. It takes its own bound out of `radii`."""
    weights = norm_weights(total, squares)
    first, *others = squares.values()
    phi = total.xreplace({first: S, **dict.fromkeys(others, ZERO)})
    blocks = {name: replace(own, weight=weights[name]) for name, own in blocks.items()}
    rates = {sympy.cancel(own.quadratic / own.weight) for own in blocks.values()}
    if len(rates) == 1:  # The squared norms are a multiple of r^2, and so part of phi.
        phi += rates.pop() * S / 2
        blocks = {name: replace(own, quadratic=ZERO) for name, own in blocks.items()}
    radius = sympy.Add(*(weights[name] * Symbol(name) for name in squares))
    within, in_r = Interval(ZERO, sympy.sqrt(radii.pop(radius, sympy.oo))), phi.xreplace({S: R**2})
    distance = distance_terms(phi, S)
    _check_smooth(in_r, within, f"norm({', '.join(squares)})")
    factor = _derivative(in_r, 1 / R)
    rate = _derivative(factor).xreplace({R: X})
    steep = _derivative(factor).is_nonnegative or not sampling.goes_negative(rate, within)
    return Group(blocks, in_r, factor, distance, within.upper, steep)


def radial_requirements(group: Group) -> list[Requirement]:
    """phi(|W|) is convex when phi is convex and does not fall."""
    reason = f"the kernel is not convex in norm({', '.join(group.blocks)})."
    formulas = (_derivative(group.phi.diff(R)), group.factor)
    found = [Requirement(f.xreplace({R: X}), reason, Interval(ZERO, group.limit)) for f in formulas]
    for name, own in group.blocks.items():
        reason = f"the kernel has a negative multiple of norm({name})**2."
        found += [Requirement(own.weight, reason), Requirement(own.quadratic, reason)]
    return found


def _derivative(formula: Expr, factor: Expr = sympy.S.One) -> Expr:
    """The derivative in r times `factor`: as a sum of powers if it is one, or else factored."""
    found = formula.diff(R) * factor
    powers = powers_of(found, R)
    return tidy(found) if powers is None else sympy.Add(*(c * R**e for e, c in powers.items()))


def _check_smooth(phi: Expr, within: Interval, norm: str) -> None:
    if powers_of(phi, R) is None and sampling.is_undefined(phi.xreplace({R: X}), within):
        raise InputError(f'kernel: it is not defined everywhere. Give a domain: ["{norm} < 1"].')
    start = phi.diff(R).subs(R, 0)
    undecided = start == sympy.nan or any(p.exp.free_symbols for p in phi.atoms(sympy.Pow))
    if not undecided and not start.is_zero:
        raise InputError(f"kernel: it has no derivative at {norm} = 0, and a kernel must.")


def norm_weights(total: Expr, squares: dict[str, Symbol]) -> dict[str, Expr]:
    """The w for which `total` is a function of sum(w s) alone: its gradient is parallel to w."""
    symbols = list(squares.values())
    if not total.subs(sympy.Add(*symbols), S).has(*symbols):
        return dict.fromkeys(squares, sympy.S.One)
    partials = {name: total.diff(square) for name, square in squares.items()}
    first = next(iter(partials.values()))
    weights = {
        name: sympy.factor_terms(partial) / sympy.factor_terms(first)
        for name, partial in partials.items()
    }
    weights = {name: sympy.cancel(w) if w.has(*symbols) else w for name, w in weights.items()}
    if any(weight.has(*symbols) for weight in weights.values()):
        raise InputError(
            f"kernel: it joins {', '.join(squares)} through more than one weighted norm, so its "
            "step is not one scalar equation."
        )
    return weights
