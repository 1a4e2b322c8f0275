"""Kernels as source: their formulas, and the calls that hand them to the library."""

import sympy
from sympy import Expr, Symbol

from bregsym.codegen.geometry.proximal import box_arguments, is_threshold
from bregsym.codegen.geometry.writer import Writer, as_tuple, define, indent, listing
from bregsym.steps.algebra import accurate, derivative, tidy
from bregsym.steps.step import LINE, BlockKernel, Equation, Group, Interval
from bregsym.steps.symbols import CHANGE, NEW, OLD, SIZE, TAU, Own, R, S, X


def _kind(writer: Writer, group: Group) -> str:
    """The class of the runtime that solves the group's equation."""
    last = [writer.step.stages[name][-1] for name in group.blocks]
    if not group.equation:
        return "Uncoupled"
    if any(stage.curve and not stage.curve.surely_convex for stage in last):
        return "Branching"
    return "Conic" if group.equation.powers else "Radial"


def emit_block(writer: Writer, name: str, group: Group, prox: str, functions: list[str]) -> str:
    """The call that makes a block's object. The functions that it needs join `functions`."""
    own, (first, *others) = group.blocks[name], writer.step.stages[name]
    plain = first.level == "entries" and not (others or first.count or first.total or first.folded)
    fused = plain and _kind(writer, group) != "Branching" and is_threshold(writer, first)
    arguments = [prox]
    arguments += [f"weight={writer.value(own.weight)}"] * (own.weight != 1)
    arguments += [f"quadratic={writer.value(own.quadratic)}"] * (own.quadratic != 0)
    domain = first.domain if first.level == "entries" else LINE
    if first.folded:
        domain = Interval(-domain.upper, domain.upper)
    if own.formula != 0:
        arguments.append(f"extra={emit_extra(writer, own, domain, functions)}")
    elif domain != LINE:
        arguments.append(listing("extra=Domain(", box_arguments(writer, LINE, domain), ")"))
    return listing(f"{'Soft' * fused}Block(", arguments, ")")


def emit_group(writer: Writer, group: Group, blocks: list[str], functions: list[str]) -> str:
    """The call that makes the group's object. The functions that it needs join `functions`."""
    kind = _kind(writer, group)
    arguments = [listing("[", blocks, "]", 16)]
    if not group.equation:
        return listing("Uncoupled(", arguments, ")", 12)
    in_s = group.phi.xreplace({R: sympy.sqrt(S)})
    bodies = {
        "phi": ([R], "The kernel as a function of the radius.", _returns(writer, group.phi)),
        "phi_slope": ([R], "Its derivative, over the radius.", _returns(writer, group.factor)),
        "phi_gap": (
            [NEW, OLD, CHANGE],
            "Its Bregman distance as a function of the squared radius.",
            _gap(writer, in_s, S, group.distance, "return "),
        ),
    }
    used = [group.phi]
    if kind == "Conic":
        doc = f"The root of {writer.code(group.equation.relation.lhs)} = tau*{writer.name(SIZE)}."
        bodies["step_radius"] = [SIZE, TAU], doc, [_radius(writer, group.equation)]
        used.append(group.equation.relation.lhs)
    weights, called = writer.weights(*used), []
    for hint, (own, doc, body) in bodies.items():
        called.append(writer.names.fresh(hint))
        functions.append(writer.function(called[-1], [*own, *weights], doc, body))
    arguments += [as_tuple(called)] + [writer.values(weights)] * bool(weights)
    arguments += [f"limit={writer.value(group.limit)}"] * (group.limit != sympy.oo)
    if kind == "Branching" and not (bend := group.factor.diff(R)).is_nonnegative:
        steep = check(writer, tidy(bend).xreplace({R: X}), Interval(sympy.S.Zero, group.limit))
        arguments.append(f"steep={steep}")
    return listing(f"{kind}(", arguments, ")", 12)


def check(writer: Writer, formula: Expr, within: Interval) -> str:
    """Source for whether a formula is never negative."""
    if not formula.has(X):
        return f"{writer.value(formula)} >= 0"
    writer.used.update(writer.weights(formula))
    ends = map(writer.value, (within.lower, within.upper))
    return listing("never_negative(", [writer.in_intervals(formula, X), *ends], ")", 16)


def _returns(writer: Writer, formula: Expr) -> list[str]:
    return [f"return {writer.code(accurate(formula))}"]


def _radius(writer: Writer, equation: Equation) -> str:
    powers, right = equation.powers, writer.code(TAU * SIZE)
    if powers.keys() <= {1, 3}:
        a, b = (_real(writer, powers.get(sympy.S(k), sympy.S.Zero)) for k in (3, 1))
        return listing("return cubic_root(", [a, b, right], ")", 4)
    weights, exponents = ([_real(writer, e) for e in part] for part in (powers.values(), powers))
    return listing("return power_root(", [as_tuple(weights), as_tuple(exponents), right], ")", 4)


def _real(writer: Writer, expr: Expr) -> str:
    text = writer.code(expr)
    return f"{text}.0" if text.lstrip("-").isdigit() else text


def _gap(writer: Writer, formula: Expr, x: Symbol, near: tuple[Expr, ...], lead: str) -> list[str]:
    """The derived terms. Where they may cancel, the definition stands by for distant points."""
    if len(near) < 2 or not any(term.atoms(sympy.Function) for term in near):
        return [lead + _real(writer, sympy.Add(*near))]
    far = [formula.xreplace({x: NEW}), -formula.xreplace({x: OLD})]
    far.append(-derivative(formula, x).xreplace({x: OLD}) * CHANGE)
    names = [writer.names.local(hint) for hint in ("near", "far")]
    lines = [
        listing(f"{name} = (", [_real(writer, accurate(term)) for term in terms], ")", 8)
        for name, terms in zip(names, (near, far), strict=True)
    ]
    return [*lines, f"{lead}steadier({', '.join(names)})"]


def emit_extra(writer: Writer, share: BlockKernel, domain: Interval, functions: list[str]) -> str:
    """The call that makes a block's own kernel. The functions that it needs join `functions`."""
    if share.level == "spectrum":
        return f"Gram({writer.value(share.formula.subs(X, 1))})"
    weights, local = writer.weights(share.formula), writer.names.local
    called = [writer.names.fresh(f"entry_{hint}") for hint in ("kernel", "slope", "distance")]
    formulas = {"The kernel": share.formula, "Its derivative": derivative(share.formula, X)}
    for name, (what, formula) in zip(called, formulas.items(), strict=False):
        body = [f"return {writer.code(accurate(formula), arrays=True)}"]
        functions.append(
            writer.function(name, [X, *weights], f"{what} at each entry.", body, False)
        )
    new, old, change = map(writer.name, (NEW, OLD, CHANGE))
    i, total = local("i"), local("total")
    whole = {w: Own(f"all_{writer.name(w)}") for w in weights if writer.has_arrays(w)}
    loop = [f"{new}, {old} = point[{i}], anchor[{i}]", f"{change} = {new} - {old}"]
    loop += [f"{writer.name(w)} = {writer.name(array)}[{i}]" for w, array in whole.items()]
    loop += _gap(writer, share.formula, X, share.distance, f"{total} += ")
    body = [f"{total} = 0.0", f"for {i} in range(point.size):", *indent(loop), f"return {total}"]
    arguments = ["point", "anchor", *(writer.name(whole.get(w, w)) for w in weights)]
    functions.append(define(called[2], arguments, "Its Bregman distance.", body))
    parts = [as_tuple(called)] + [writer.values(weights)] * bool(weights)
    return listing("Separable(", parts + box_arguments(writer, Interval(), domain), ")", 16)
