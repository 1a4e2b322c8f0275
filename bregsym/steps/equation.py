"""The scalar equation that gives the radius of a step, and its check against optimality."""

from collections.abc import Mapping

import sympy
from sympy import Expr

from bregsym.steps.algebra import powers_of
from bregsym.steps.reading import Reader
from bregsym.steps.step import Cone, Equation, Group, Stage
from bregsym.steps.symbols import SIDES, SIZE, TAU, M, Own, R, S, V, X

RADIUS = sympy.Function("radius")
"""The weighted norm of the blocks' proximal maps, as a function of phi'(r) / r."""


def derive_equation(
    reader: Reader, group: Group, stages: Mapping[str, Stage], joined: set[str]
) -> Equation:
    """`stages` has the last stage of each block. A `Joint` acts on those in `joined`.

    A conic block is x = tau P / (weight (phi'(r) / r + shift)), with the shift (quadratic +
    tau ridge) / weight. So r^2 is the sum of tau^2 |P|^2 / (weight (phi'(r) / r + shift)^2).
    """
    shifts: dict[Expr, list[str]] = {}
    for name, own in group.blocks.items():
        cone = stages[name].cone
        plain = cone and stages[name].is_conic and not reader.has_arrays(cone.ridge)
        if not cone or not plain or name in joined or not own.weight.is_positive:
            return Equation(sympy.Eq(R, RADIUS(group.factor), evaluate=False), R)
        shifts.setdefault((own.quadratic + TAU * cone.ridge) / own.weight, []).append(name)
    if len(shifts) > 1:
        return _several_shifts(group, shifts)
    ((shift, names),) = shifts.items()
    left = R * (group.factor + shift)
    powers = powers_of(left, R) or {}
    left = sympy.Add(*(c * R**e for e, c in powers.items())) if powers else left
    _check_radius(group, shift, left)
    degree = int(max(powers)) if powers and all(e.is_Integer for e in powers) else None
    rising = group.limit == sympy.oo and all(e > 0 and c.is_nonnegative for e, c in powers.items())
    relation = sympy.Eq(left, TAU * SIZE, evaluate=False)
    return Equation(relation, R, degree, powers if rising else {}, {SIZE: tuple(names)})


def _several_shifts(group: Group, shifts: dict[Expr, list[str]]) -> Equation:
    factor = group.factor.xreplace({R: sympy.sqrt(S)})
    unknown, factor = (S, factor) if factor.is_polynomial(S) else (R, group.factor)
    sizes = [Own(f"size{k}", nonnegative=True) for k in range(1, len(shifts) + 1)]
    squares = [(factor + shift) ** 2 for shift in shifts]
    whole = sympy.Mul(*squares)
    right = sympy.Add(*(p**2 * whole / square for p, square in zip(sizes, squares, strict=True)))
    degree = None
    if factor.is_polynomial(unknown):
        own = max(powers_of(factor, unknown) or [0])
        degree = int(2 * len(shifts) * own + (1 if unknown == S else 2))
    left = (S if unknown == S else R**2) * whole
    norms = dict(zip(sizes, map(tuple, shifts.values()), strict=True))
    relation = sympy.Eq(left, TAU**2 * right, evaluate=False)
    check_sizes(group.phi, dict(zip(sizes, shifts, strict=True)), relation)
    powers = powers_of(R * group.factor, R) or {}
    rising = group.limit == sympy.oo and all(e >= 1 and c.is_nonnegative for e, c in powers.items())
    rising &= all(shift.is_nonnegative for shift in shifts)
    return Equation(relation, unknown, degree, powers if rising else {}, norms, tuple(shifts))


def check_sizes(phi: Expr, shifts: Mapping[Own, Expr], relation: sympy.Eq) -> None:
    """The relation must hold wherever the objective is stationary in each part's length n.

    Along P it is (phi(r) + sum(shift n^2 / 2)) / tau - sum(size n), with r^2 = sum(n^2).
    """
    ratio = (relation.rhs / relation.lhs).xreplace({S: R**2})
    for size, shift in shifts.items():
        # The right side is linear in each size^2, whose part of it must be n^2 / r^2.
        over_length = (phi.diff(R) / R + shift) / TAU
        part = ratio.xreplace({other: sympy.S(int(other == size)) for other in shifts})
        linear = (ratio.diff(size) / size).diff(size) == 0
        if not linear or not _vanishes(part * (over_length * R) ** 2 - 1):
            raise RuntimeError(f"the equation {relation} is not the optimality condition")


def _vanishes(residual: Expr) -> bool:
    return bool(sympy.cancel(residual) == 0 or sympy.simplify(residual) == 0)


def _check_radius(group: Group, shift: Expr, left: Expr) -> None:
    """Along P the objective is (phi(r) + shift r^2 / 2) / tau - |P| r: its derivative must be 0."""
    residual = (group.phi + shift * R**2 / 2).diff(R) - left
    if sympy.expand(residual) != 0 and not _vanishes(residual):
        raise RuntimeError(f"the equation {left} = tau |P| is not the optimality condition")


def check_cone(stage: Stage, cone: Cone) -> None:
    """On each side of 0 that is allowed, the threshold must solve p'(x) + m x = v."""
    box = stage.bounds & stage.domain
    for (side, x), slope in zip(SIDES.items(), (cone.above, cone.below), strict=True):
        if (box.upper if side > 0 else -box.lower).is_nonpositive:
            continue
        residual = stage.penalty.xreplace({X: x}).diff(x) + M * x - V
        if sympy.cancel(residual.xreplace({x: (V - slope) / (M + cone.ridge)})) != 0:
            raise RuntimeError(f"the threshold of {stage.penalty} is not stationary")
