"""The classes Geometry and Proxes of solvers/contract.py."""

import json

from sympy import Expr

from bregsym.codegen.geometry.curves import Curves
from bregsym.codegen.geometry.kernels import check, emit_extra, emit_group
from bregsym.codegen.geometry.proximal import (
    box_arguments,
    emit_prox,
    is_threshold,
    joint_arguments,
)
from bregsym.codegen.geometry.writer import Writer, as_tuple, define, indent, listing
from bregsym.codegen.names import Names
from bregsym.codegen.section import Section
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.reports.step import step_summary
from bregsym.steps.derive import derive_step
from bregsym.steps.step import LINE, Group, Interval, Joint, Stage, Step
from bregsym.steps.symbols import X

_SIGNATURE = "def __init__(self, data, sizes, dtype, tight=True):"


def emit_geometry(step: Step, names: Names) -> Section:
    writer = Writer(step, names)
    curves = Curves(writer)
    shrinkages = _shrinkages(writer, curves)
    functions: list[str] = []
    body = _constructor(writer, functions)
    geometry = [
        f"class Geometry({_base(step)}):",
        *indent(
            ['"""The kernel, the regularizer and their step."""', "", _SIGNATURE, *indent(body)]
        ),
    ]
    code = "\n\n\n".join([*functions, *curves.source(), shrinkages, "\n".join(geometry)])
    data = tuple(name for name in step.problem.data if name in writer.data)
    return Section(code, tuple(step_summary(step)), data)


def emit_proxes(problem: Problem, names: Names) -> Section:
    """The Euclidean proximal maps. They use the shrinkages that `emit_geometry` wrote."""
    step = derive_step(problem)
    if step.joints:
        raise InputError(
            f"the terms in norm({', '.join(step.joints[0].blocks)}) leave no proximal map that "
            "this method can use block by block. Use a Bregman method, such as bpg-lbfgs."
        )
    writer = Writer(step, names)
    splits = [f'"{name}": "{_split(writer, stages)}"' for name, stages in step.stages.items()]
    made = f"{names.local('shrinkages')}(data, sizes, dtype, tight)"
    body = [
        '"""The proximal map of each block\'s regularizer and constraints."""',
        "",
        listing("SEPARABLE: ClassVar = {", splits, "}", 4),
        "",
        _SIGNATURE,
        f"    BlockMaps.__init__(self, {made})",
    ]
    return Section("\n".join(["class Proxes(BlockMaps):", *indent(body)]))


def _split(writer: Writer, stages: tuple[Stage, ...]) -> str:
    """The finest parts of the block on which its shrinkage acts alike and apart."""
    parts = set()
    for stage in stages:
        limits = [limit for limit in (stage.count, stage.total) if limit]
        boxes = [stage.bounds, stage.domain, *(limit.bounds for limit in limits)]
        ends = [end for box in boxes for end in (box.lower, box.upper)]
        if stage.norms or writer.has_arrays(stage.penalty, stage.kernel, *ends):
            return "block"
        parts |= {stage.level, *({0: "columns", 1: "rows", None: "block"}[a] for _, a in limits)}
    parts.discard("entries")
    return parts.pop() if parts in ({"rows"}, {"columns"}) else "block" if parts else "entries"


def _shrinkages(writer: Writer, curves: Curves) -> str:
    items = [
        f'"{name}": {emit_prox(writer, curves, stages)}'
        for name, stages in writer.step.stages.items()
    ]
    return define(
        writer.names.local("shrinkages"),
        ["data", "sizes", "dtype", "tight"],
        "For each block, what minimizes its regularizer - <v, x> + m |x|^2 / 2.",
        [*writer.assignments(), listing("return {", items, "}", 4)],
        jit=False,
    )


def _constructor(writer: Writer, functions: list[str]) -> list[str]:
    step, names = writer.step, writer.names
    lines = [
        listing("require(", [check(writer, formula, within), json.dumps(reason)], ")")
        for formula, reason, within in step.requirements
    ]
    lines.append(
        f"{names.local('shrink')} = {names.local('shrinkages')}(data, sizes, dtype, tight)"
    )
    groups = []
    for group in step.groups:
        kind = _kind(writer, group)
        lines += [_member(writer, name, group, kind, functions) for name in group.blocks]
        groups.append(emit_group(writer, group, [names[n] for n in group.blocks], kind, functions))
    shapes = [
        f"{names[name]}: " + as_tuple([f'sizes["{d}"]' for d in step.problem.shapes[name]])
        for name in step.stages
    ]
    arguments = [listing("{", shapes, "}", 12), listing("[", groups, "]", 12)]
    if ridges := _ridges(writer):
        arguments.append(f"ridges={writer.values(ridges)}")
    offsets = {"kernel_offset": step.kernel_offset, "penalty_offset": step.penalty_offset}
    arguments += [f"{key}={writer.value(value)}" for key, value in offsets.items() if value != 0]
    if step.joints:
        arguments.append(listing("norms=[", [_joint(writer, j) for j in step.joints], "]", 12))
    call = listing(f"{_base(step)}.__init__(", ["self", *arguments], ")")
    return [*writer.assignments(), *lines, call]


def _base(step: Step) -> str:
    return "JointSteps" if step.joints else "Steps"


def _joint(writer: Writer, joint: Joint) -> str:
    blocks = listing("[", [writer.names[name] for name in joint.blocks], "]")
    return listing("JointNorm(", [blocks, *joint_arguments(writer, joint)], ")", 16)


def _kind(writer: Writer, group: Group) -> str:
    """The library class that solves the group's equation."""
    last = [writer.step.stages[name][-1] for name in group.blocks]
    if not group.equation:
        return "Uncoupled"
    if any(stage.curve and not stage.curve.surely_convex for stage in last):
        return "Branching"
    return "Conic" if group.equation.powers else "Radial"


def _member(writer: Writer, name: str, group: Group, kind: str, functions: list[str]) -> str:
    share, (first, *others) = group.blocks[name], writer.step.stages[name]
    plain = first.level == "entries" and not (others or first.count or first.total or first.folded)
    fused = plain and kind != "Branching" and is_threshold(writer, first)
    arguments = [f'{writer.names.local("shrink")}["{name}"]']
    arguments += [f"weight={writer.value(share.weight)}"] * (share.weight != 1)
    arguments += [f"quadratic={writer.value(share.quadratic)}"] * (share.quadratic != 0)
    domain = first.domain if first.level == "entries" else LINE
    if first.folded:
        domain = Interval(-domain.upper, domain.upper)
    if share.formula != 0:
        arguments.append(f"extra={emit_extra(writer, share, domain, functions)}")
    elif domain != LINE:
        arguments.append(listing("extra=Domain(", box_arguments(writer, LINE, domain), ")"))
    return listing(f"{writer.names[name]} = {'Soft' * fused}Block(", arguments, ")")


def _ridges(writer: Writer) -> list[Expr] | None:
    """The w with R = sum of w / 2 |block|^2, if R is that and nothing is constrained."""
    step = writer.step
    if step.problem.constraints or step.problem.domain or step.joints or step.penalty_offset != 0:
        return None
    if any(stages[0].norms for stages in step.stages.values()):
        return None
    ridges = [sum(stage.penalty for stage in stages) * 2 / X**2 for stages in step.stages.values()]
    ridges = [ridge.expand() for ridge in ridges]
    return None if any(r.has(X) or writer.has_arrays(r) for r in ridges) else ridges
