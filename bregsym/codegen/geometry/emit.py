"""The classes Geometry and Proxes of solvers/contract.py."""

import json

from sympy import Expr

from bregsym.codegen.geometry.curves import Curves
from bregsym.codegen.geometry.kernels import check, emit_block, emit_group
from bregsym.codegen.geometry.proximal import (
    emit_prox,
    joint_arguments,
)
from bregsym.codegen.geometry.update import emit_update
from bregsym.codegen.geometry.writer import Writer, as_tuple, define, indent, listing
from bregsym.codegen.names import Names
from bregsym.codegen.section import Section
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.reports.step import step_summary
from bregsym.steps.anchored.derive import euclidean
from bregsym.steps.anchored.update import Update
from bregsym.steps.fixed import derive_fixed
from bregsym.steps.step import Joint, Stage, Step, split_of
from bregsym.steps.symbols import X

_SIGNATURE = "def __init__(self, data, sizes, dtype, tight=True):"


def emit_geometry(derived: Step | Update, names: Names) -> Section:
    """An anchored update gets classes of its own, beside the Geometry of the Euclidean kernel."""
    step = derived if isinstance(derived, Step) else derive_fixed(euclidean(derived.problem))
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
    anchored = emit_update(derived, writer, curves) if isinstance(derived, Update) else []
    code = "\n\n\n".join([*functions, *curves.source(), shrinkages, "\n".join(geometry), *anchored])
    data = tuple(name for name in step.problem.data if name in writer.data)
    return Section(code, tuple(step_summary(derived)), data)


def emit_proxes(problem: Problem, names: Names) -> Section:
    """The Euclidean proximal maps. They use the shrinkages that `emit_geometry` wrote."""
    step = derive_fixed(euclidean(problem) if problem.anchored else problem)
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
    """The finest parts of the block on which its proximal map acts alike and apart."""
    for stage in stages:
        limits = [limit.bounds for limit in (stage.count, stage.total) if limit]
        ends = [end for box in (stage.bounds, stage.domain, *limits) for end in vars(box).values()]
        if stage.norms or writer.has_arrays(stage.penalty, stage.kernel, *ends):
            return "block"
    return split_of(stages)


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
        for name in group.blocks:
            prox = f'{names.local("shrink")}["{name}"]'
            lines.append(f"{names[name]} = {emit_block(writer, name, group, prox, functions)}")
        groups.append(emit_group(writer, group, [names[n] for n in group.blocks], functions))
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
