"""Kernels as source: their formulas, and the calls that hand them to the runtime."""

from collections.abc import Sequence

import sympy
from sympy import Expr, Symbol

from bregsym.codegen.geometry.proximal import box_arguments, is_threshold
from bregsym.codegen.geometry.writer import Writer, as_tuple, define, indent, listing
from bregsym.steps.algebra import accurate, derivative, grows_from_zero, tidy
from bregsym.steps.step import LINE, BlockKernel, Group, Interval
from bregsym.steps.symbols import CHANGE, NEW, OLD, TAU, Own, R, S, X


def _kind(writer: Writer, group: Group) -> str:
    """The class of the runtime that solves the group's equation."""
    last = [writer.step.stages[name][-1] for name in group.blocks]
    if not group.equation:
        return "Uncoupled"
    if any(stage.curve and not stage.curve.surely_convex for stage in last):
        return "Branching"
    return "Conic" if group.equation.powers and not group.equation.shifts else "Radial"


def emit_block(writer: Writer, name: str, group: Group, prox: str, functions: list[str]) -> str:
    """The call that makes a block's object. The functions that it needs join `functions`."""
    own, (first, *others) = group.blocks[name], writer.step.stages[name]
    plain = first.level == "entries" and not (others or first.count or first.total or first.folded)
    fused = plain and _kind(writer, group) != "Branching" and is_threshold(writer, first)
    arguments = [prox]
    arguments += [f"weight={writer.value(own.weight)}"] * (own.weight != 1)
    arguments += [f"quadratic={writer.value(own.quadratic)}"] * (own.quadratic != 0)
    curved = first.definite and own.formula != 0
    domain = first.domain if first.level == "entries" or curved else LINE
    if first.folded:
        domain = Interval(-domain.upper, domain.upper)
    if extra := emit_extra(writer, own, domain, functions):
        arguments.append(f"extra={extra}")
    return listing(f"{'Soft' * fused}Block(", arguments, ")")


def emit_group(writer: Writer, group: Group, blocks: list[str], functions: list[str]) -> str:
    """The call that makes the group's object. The functions that it needs join `functions`."""
    kind = _kind(writer, group)
    arguments = [listing("[", blocks, "]", 16)]
    if not group.equation:
        return listing("Uncoupled(", arguments, ")", 12)
    weights = writer.weights(group.phi, *[group.equation.relation] * (kind == "Conic"))
    called = emit_kernel(writer, group, weights, functions)
    if kind == "Conic":
        called.append(emit_radius(writer, group, weights, functions))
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
    if within.lower == 0 and grows_from_zero(formula):
        return "True"
    writer.used.update(writer.weights(formula))
    ends = map(writer.value, (within.lower, within.upper))
    return listing("never_negative(", [writer.in_intervals(formula, X), *ends], ")", 16)


def emit_kernel(
    writer: Writer, group: Group, weights: Sequence[Symbol], functions: list[str]
) -> list[str]:
    """The names of the formulas of a `RadialKernel`. Their source joins `functions`."""
    values = [writer.code(accurate(formula)) for formula in (group.phi, group.factor)]
    fits = len(", ".join(values)) < 90
    weighted = "weighted " * any(own.weight != 1 for own in group.blocks.values())
    radius = f"the {weighted}norm {writer.name(R)} of {', '.join(group.blocks)}"
    in_squares = group.phi.xreplace({R: sympy.sqrt(S)})
    bodies = {
        "kernel": (
            [R],
            f"The kernel at {radius}, and its derivative over {writer.name(R)}.",
            [f"return {', '.join(values)}" if fits else listing("return (", values, ")")],
        ),
        "distance": (
            [NEW, OLD, CHANGE],
            "The Bregman distance of the kernel as a function of the squared norm.",
            _distance(writer, in_squares, S, group.distance, "return "),
        ),
    }
    names = [writer.unused(hint) for hint in bodies]
    for name, (own, doc, body) in zip(names, bodies.values(), strict=True):
        functions.append(writer.function(name, [*own, *weights], doc, body, "jit_inline"))
    return names


def emit_radius(
    writer: Writer, group: Group, weights: Sequence[Symbol], functions: list[str]
) -> str:
    """The name of the function that solves the group's equation. Its source joins `functions`."""
    equation, name = group.equation, writer.unused("radius")
    assert equation
    powers, rights = equation.powers, [writer.code(TAU * size) for size in equation.norms]
    arguments = [as_tuple([writer.real(e) for e in part]) for part in (powers.values(), powers)]
    doc = f"The root of {writer.text(equation.relation.lhs)} = {rights[0]}."
    if equation.shifts:
        doc = "The norm of the new point, given that of P for each l2 weight."
        shifts = as_tuple([writer.real(shift) for shift in equation.shifts])
        call = listing("return shifted_root(", [*arguments, as_tuple(rights), shifts], ")", 4)
    elif powers.keys() <= {1, 3}:
        a, b = (writer.real(powers.get(sympy.S(k), sympy.S.Zero)) for k in (3, 1))
        call = listing("return cubic_root(", [a, b, *rights], ")", 4)
    else:
        call = listing("return power_root(", [*arguments, *rights], ")", 4)
    own = [*equation.norms, TAU, *weights]
    functions.append(writer.function(name, own, doc, [call], "jit_inline"))
    return name


def _distance(
    writer: Writer, formula: Expr, x: Symbol, near: tuple[Expr, ...], lead: str
) -> list[str]:
    """The derived terms. Where they may cancel, the definition stands by for distant points."""
    if len(near) < 2 or not any(term.atoms(sympy.Function) for term in near):
        line, parts = lead + writer.real(sympy.Add(*near)), list(map(writer.real, near))
        if len(line) < 96 or len(near) < 2:
            return [line]
        return [f"{lead}(", *indent([parts[0], *(f"+ {part}" for part in parts[1:])]), ")"]
    far = [formula.xreplace({x: NEW}), -formula.xreplace({x: OLD})]
    far.append(-derivative(formula, x).xreplace({x: OLD}) * CHANGE)
    names = [writer.names.local(hint) for hint in ("near", "far")]
    lines = [
        listing(f"{name} = (", [writer.real(accurate(term)) for term in terms], ")", 8)
        for name, terms in zip(names, (near, far), strict=True)
    ]
    return [*lines, f"{lead}steadier({', '.join(names)})"]


def emit_extra(
    writer: Writer, own: BlockKernel, domain: Interval, functions: list[str]
) -> str | None:
    """The call that makes a block's own kernel or domain. Its functions join `functions`."""
    box = box_arguments(writer, LINE, domain)
    if own.formula == 0:
        return listing("Domain(", box, ")") if box else None
    spectral = own.level == "spectrum"
    if spectral and domain == LINE:
        return f"Gram({writer.value(own.formula.subs(X, 1))})"
    weights, local = writer.weights(own.formula), writer.names.local
    called = [writer.unused(f"entry_{hint}") for hint in ("kernel", "derivative", "distance")]
    formulas = {"The kernel": own.formula, "Its derivative": derivative(own.formula, X)}
    for name, (what, formula) in zip(called, formulas.items(), strict=False):
        body = [f"return {writer.code(accurate(formula), arrays=True)}"]
        functions.append(
            writer.function(name, [X, *weights], f"{what} at each entry.", body, jit=False)
        )
    new, old, change = map(writer.name, (NEW, OLD, CHANGE))
    i, total = local("i"), local("total")
    whole = {w: Own(f"all_{writer.name(w)}") for w in weights if writer.has_arrays(w)}
    loop = [f"{new}, {old} = point[{i}], anchor[{i}]", f"{change} = {new} - {old}"]
    loop += [f"{writer.name(w)} = {writer.name(array)}[{i}]" for w, array in whole.items()]
    pair, overlaps = local("pair"), [local("overlap")] * spectral
    loop += _distance(
        writer, own.formula, X, own.distance, f"{pair} = " if spectral else f"{total} += "
    )
    loop += [f"{total} += {overlap}[{i}] * {pair}" for overlap in overlaps]
    body = [f"{total} = 0.0", f"for {i} in range(point.size):", *indent(loop), f"return {total}"]
    arguments = ["point", "anchor", *overlaps, *(writer.name(whole.get(w, w)) for w in weights)]
    functions.append(define(called[2], arguments, "Its Bregman distance.", body))
    parts = [as_tuple(called)] + [writer.values(weights)] * bool(weights)
    return listing("SpectralKernel(" if spectral else "Separable(", parts + box, ")", 16)
