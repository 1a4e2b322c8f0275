"""Reads constraints and the domain as bounds on units, on their sums and on their counts."""

from dataclasses import replace

import sympy
from sympy import Expr, Symbol

from bregsym.errors import InputError
from bregsym.language.symbolic import to_formula
from bregsym.language.tree import Node, definite_matrix
from bregsym.model.spelling import factors
from bregsym.steps.algebra import at, powers_of, terms
from bregsym.steps.reading import Reader, Total, Unit
from bregsym.steps.step import LINE, RAY, ZERO, Interval, Limit, Requirement, Stage
from bregsym.steps.symbols import SIDES, R, X

_FORMS = (
    "A constraint may bound one block's entries, norm, row or column norms or singular values; "
    "their sum; or the number of them that are not 0."
)
Stages = dict[Unit, Stage]


def stage_of(stages: Stages, unit: Unit) -> Stage:
    return stages.get(unit, Stage(unit.level, bounds=LINE if unit.level == "entries" else RAY))


def read_constraints(reader: Reader, stages: Stages) -> None:
    """Puts each constraint into its stage. Totals come last, since signs simplify them."""
    totals = []
    for condition in reader.problem.constraints:
        if condition.op not in ("<=", ">=", "=="):
            raise InputError(
                f"constraints: {condition} leaves an open set, which may hold no minimizer. "
                "Use <=, >= or ==."
            )
        condition = _orthonormal(reader, condition) or condition
        unknown, formula, bounds = _isolate(reader, condition)
        if unknown in reader.totals:
            totals.append((condition, reader.totals[unknown], formula, bounds))
        else:
            unit = reader.units[unknown]
            stage, bounds = stage_of(stages, unit), _solve(condition, unit, formula, bounds)
            stages[unit] = replace(stage, bounds=stage.bounds & bounds)
    for condition, total, formula, bounds in totals:
        if formula != X:
            raise _unreadable(condition)
        stage = stage_of(stages, total.unit)
        stages[total.unit] = _with_total(reader, condition, stage, total, bounds)


def _orthonormal(reader: Reader, condition: Node) -> Node | None:
    """`U.T @ U == eye(...)` says that U is not wide, and that each singular value is 1."""
    for gram, other in (condition.args, condition.args[::-1]):
        first, *rest = factors(gram)
        name = first.node.name
        plain = (condition.op, other.op, rest) == ("==", "eye", [first.flipped()])
        if plain and name in reader.problem.variables and len(first.node.shape) == 2:
            long, short = ("nrows", "ncols")[:: 1 if first.transposed else -1]
            room = reader.value(f"{long}({name})") - reader.value(f"{short}({name})")
            reason = f"{condition} needs {long}({name}) >= {short}({name})."
            reader.requirements.append(Requirement(room, reason))
            return reader.problem.parse_conditions(f"svals({name}) == 1")[0]
    return None


def read_domain(reader: Reader, stages: Stages) -> dict[Expr, Expr]:
    """Puts bounds on entries into `stages`. Returns upper bounds on weighted squared norms."""
    radii: dict[Expr, Expr] = {}
    for condition in reader.problem.domain:
        if not reader.varies(condition):
            continue
        if matrix := definite_matrix(condition):
            if not (matrix.name and reader.problem.variables[matrix.name].posdef):
                raise InputError(f"domain: no step is known that stays within {condition}.")
            spectrum = Unit(matrix.name, "spectrum")
            stages[spectrum] = replace(stage_of(stages, spectrum), domain=RAY, definite=True)
            continue
        if radius := _radius(reader, condition):
            radii[radius[0]] = sympy.Min(radius[1], radii.get(radius[0], sympy.oo))
            continue
        unknown, formula, bounds = _isolate(reader, condition)
        unit = reader.units.get(unknown)
        if not unit or unit.level != "entries":
            raise InputError(f"domain: no step is known that stays within {condition}.")
        stage, bounds = stage_of(stages, unit), _solve(condition, unit, formula, bounds)
        stages[unit] = replace(stage, domain=stage.domain & bounds)
    return radii


def _radius(reader: Reader, condition: Node) -> tuple[Expr, Expr] | None:
    """The sum of w Symbol(block) that a condition bounds, as squared norms, and its bound."""
    small, large = map(reader.read, condition.args[:: 1 if condition.op[0] == "<" else -1])
    unknowns = reader.unknowns(small)
    units = [reader.units.get(unknown) for unknown in unknowns]
    scalars = len(units) > 1 and not any(u and reader.problem.shapes[u.block] for u in units)
    if reader.unknowns(large) or not (scalars or all(u and u.level == "whole" for u in units)):
        return None
    large = _extreme(reader, large, "min")
    if small.is_Symbol or (small.is_Pow and small.exp == sympy.S.Half):
        small, large = small**2, sympy.Max(large, 0) ** 2
    blocks = {unit.block: u for unit, u in zip(units, unknowns, strict=True) if unit}
    weights = {n: small.diff(blocks[n], 2) / 2 for n in reader.problem.variables if n in blocks}
    if sympy.expand(small - sum(w * blocks[name] ** 2 for name, w in weights.items())) != 0:
        return None
    first = next(iter(weights.values()))
    return sympy.Add(*(w / first * Symbol(name) for name, w in weights.items())), large / first


def _isolate(reader: Reader, condition: Node) -> tuple[Symbol, Expr, Interval]:
    """A condition as bounds on a formula in its one unknown, which the formula calls X."""
    left, right = condition.args
    op = condition.op[0]
    if reader.varies(right) and not reader.varies(left):
        left, right, op = right, left, {"<": ">", ">": "<", "=": "="}[op]
    while (left.op, op) in (("max", "<"), ("min", ">"), ("opnorm", "<")) and not reader.varies(
        right
    ):
        inner = left.args[0]
        right = Node("min" if op == "<" else "max", (right,)) if right.shape else right
        left = Node("svals", (inner,), shape=("",)) if left.op == "opnorm" else inner
    difference = reader.join(reader.read(Node("-", (left, right), shape=left.shape or right.shape)))
    unknowns = reader.unknowns(difference)
    if len(unknowns) != 1:
        raise _unreadable(condition)
    parts = terms(difference, unknowns)
    varying = sympy.factor_terms(sympy.Add(*(part for part in parts if part.has(*unknowns))))
    factor, formula = varying.as_independent(*unknowns, as_Add=False)
    bound = -sympy.Add(*(part for part in parts if not part.has(*unknowns))) / factor
    if op != "=" and not factor.is_positive and not factor.is_negative:
        raise InputError(f"{condition}: the sign of {factor} is not known. Declare it positive.")
    bounds = _compared(bound, op, bool(factor.is_negative))
    total = reader.totals.get(unknowns[0])
    if total.axis is None if total else not _has_axes(reader, reader.units[unknowns[0]]):
        bounds = Interval(
            _extreme(reader, bounds.lower, "max"), _extreme(reader, bounds.upper, "min")
        )
    return unknowns[0], formula.xreplace({unknowns[0]: X}), bounds


def _has_axes(reader: Reader, unit: Unit) -> bool:
    return unit.level != "whole" and bool(reader.problem.shapes[unit.block])


def _extreme(reader: Reader, bound: Expr, op: str) -> Expr:
    """The least or greatest entry of a bound. A number that is compared with an array meets all."""
    if not reader.has_arrays(bound):
        return bound
    return reader.read(reader.problem.parse(f"{op}({to_formula(bound, reader.constants)})"))


def _compared(bound: Expr, op: str, turned: bool) -> Interval:
    if op == "=":
        return Interval(bound, bound)
    return Interval(upper=bound) if (op == "<") != turned else Interval(lower=bound)


def _solve(condition: Node, unit: Unit, formula: Expr, bounds: Interval) -> Interval:
    """The interval on which X, or a power of its size, is within the bounds."""
    if formula == X:
        return bounds
    powers = powers_of(formula.xreplace({X: R}), R) or {}
    if len(powers) != 1 or (power := next(iter(powers))) <= 0 or powers[power] != 1:
        raise _unreadable(condition)
    lower, upper = (
        end if end.is_infinite else _signed_root(end, power) for end in (bounds.lower, bounds.upper)
    )
    if unit.level != "entries":
        return Interval(lower, upper)
    if formula.xreplace({X: -X}) != formula or lower != -sympy.oo:
        raise _unreadable(condition)
    return Interval(-upper, upper)


def _signed_root(value: Expr, power: Expr) -> Expr:
    if power == 1 or value.is_nonnegative:
        return value ** (1 / power)
    return sympy.sign(value) * abs(value) ** (1 / power)


def _with_total(
    reader: Reader, condition: Node, stage: Stage, total: Total, bounds: Interval
) -> Stage:
    right, left = (at(total.body, x) for x in SIDES.values())
    unsigned = (stage.bounds & stage.domain).lower.is_nonnegative
    if right == 1 and (unsigned or left == 1) and total.body.subs(X, 0) == 0:
        if bounds.lower != -sympy.oo or reader.has_arrays(bounds.upper):
            raise InputError(f"constraints: {condition} must be one upper bound on the count.")
        if stage.count and stage.count.axis != total.axis:
            raise _twice(condition, "nonzeros")
        joined = bounds & stage.count.bounds if stage.count else bounds
        return replace(stage, count=Limit(joined, total.axis))
    factor = right / SIDES[1]
    folded = not unsigned and left == -factor * SIDES[-1]
    linear = unsigned or folded or left == factor * SIDES[-1]
    if factor.has(SIDES[1]) or not factor.is_positive or reader.has_arrays(factor) or not linear:
        raise _unreadable(condition)
    if total.body.subs(X, 0) != ZERO:
        raise _unreadable(condition)
    bounds = Interval(bounds.lower / factor, bounds.upper / factor)
    if stage.total and (stage.total.axis != total.axis or stage.folded != folded):
        raise _twice(condition, "sums")
    joined = bounds & stage.total.bounds if stage.total else bounds
    return replace(stage, total=Limit(joined, total.axis), folded=folded)


def _unreadable(condition: Node) -> InputError:
    return InputError(f"no exact step is known for the condition {condition}. {_FORMS}")


def _twice(condition: Node, what: str) -> InputError:
    return InputError(
        f"constraints: with {condition}, one block has two kinds of bound on its {what}. That step "
        "is a linear or integer program, with no closed form."
    )
