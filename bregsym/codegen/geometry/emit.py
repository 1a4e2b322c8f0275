"""The classes Geometry and Proxes of solvers/contract.py."""

import json

from sympy import Expr

from bregsym.codegen.geometry.curves import Curves
from bregsym.codegen.geometry.fused import Fused, is_fused
from bregsym.codegen.geometry.kernels import check, emit_block, emit_group
from bregsym.codegen.geometry.proximal import emit_prox, joint_arguments
from bregsym.codegen.geometry.update import emit_update
from bregsym.codegen.geometry.writer import Writer, as_tuple, define, indent, listing
from bregsym.codegen.names import Names
from bregsym.codegen.section import Section
from bregsym.errors import InputError
from bregsym.language.problem import Problem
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
    curves, fused = Curves(writer), is_fused(writer)
    functions, base, body = _fused(writer) if fused else _composed(writer, curves)
    classes = ["\n".join([f"class Geometry({base}):", *indent([_SIGNATURE, *indent(body)])])]
    if isinstance(derived, Update):
        classes += emit_update(derived, writer, curves)
    if not fused or isinstance(derived, Update):
        functions += curves.source()
    data = tuple(name for name in step.problem.data if name in writer.data)
    return Section("\n\n\n".join(functions + classes), data=data)


def emit_proxes(problem: Problem, names: Names) -> Section:
    """The Euclidean proximal maps. They are those of `emit_geometry`, if that has any."""
    step, functions = derive_fixed(euclidean(problem) if problem.anchored else problem), []
    if step.joints:
        raise InputError(
            f"the terms in norm({', '.join(step.joints[0].blocks)}) leave no proximal map that "
            "this method can use block by block. Use a Bregman method, such as bpg-lbfgs."
        )
    if is_fused(writer := Writer(step, names)):
        writer = Writer(step := derive_fixed(euclidean(problem)), names)
        curves = Curves(writer)
        functions = [_proximal_maps(writer, curves), *curves.source()]
    splits = [f'"{name}": "{_split(writer, stages)}"' for name, stages in step.stages.items()]
    body = [
        '"""The proximal map of each block\'s regularizer and constraints."""',
        "",
        listing("SEPARABLE: ClassVar = {", splits, "}", 4),
        "",
        _SIGNATURE,
        f"    BlockMaps.__init__(self, {names.local('proximal_maps')}(data, sizes, dtype, tight))",
    ]
    proxes = "\n".join(["class Proxes(BlockMaps):", *indent(body)])
    return Section("\n\n\n".join([*functions, proxes]))


def _split(writer: Writer, stages: tuple[Stage, ...]) -> str:
    """The finest parts of the block on which its proximal map acts alike and apart."""
    for stage in stages:
        limits = [limit.bounds for limit in (stage.count, stage.total) if limit]
        ends = [end for box in (stage.bounds, stage.domain, *limits) for end in box.ends]
        if stage.norms or writer.has_arrays(stage.penalty, stage.kernel, *ends):
            return "block"
    return split_of(stages)


def _proximal_maps(writer: Writer, curves: Curves) -> str:
    items = [
        f'"{name}": {emit_prox(writer, curves, stages)}'
        for name, stages in writer.step.stages.items()
    ]
    return define(
        writer.names.local("proximal_maps"),
        ["data", "sizes", "dtype", "tight"],
        "For each block, what minimizes its regularizer - <v, x> + m |x|^2 / 2.",
        [*writer.assignments(), listing("return {", items, "}", 4)],
        jit=False,
    )


def _fused(writer: Writer) -> tuple[list[str], str, list[str]]:
    """The functions, the base class and the constructor of a step in closed form."""
    fused = Fused(writer)
    lines = [*_checks(writer), *fused.call(_options(writer))]
    return fused.functions, fused.base, [*writer.assignments(), *lines]


def _composed(writer: Writer, curves: Curves) -> tuple[list[str], str, list[str]]:
    """The same for a step that searches, sorts or decomposes, with the runtime's routines."""
    step, names = writer.step, writer.names
    functions, groups, maps = [_proximal_maps(writer, curves)], [], names.local("maps")
    lines = [
        *_checks(writer),
        f"{maps} = {names.local('proximal_maps')}(data, sizes, dtype, tight)",
    ]
    for group in step.groups:
        for name in group.blocks:
            block = emit_block(writer, name, group, f'{maps}["{name}"]', functions)
            lines.append(f"{names[name]} = {block}")
        groups.append(emit_group(writer, group, [names[n] for n in group.blocks], functions))
    shapes = [
        f"{names[name]}: " + as_tuple([f'sizes["{d}"]' for d in step.problem.shapes[name]])
        for name in step.stages
    ]
    arguments = [listing("{", shapes, "}", 12), listing("[", groups, "]", 12), *_options(writer)]
    if step.joints:
        arguments.append(listing("norms=[", [_joint(writer, j) for j in step.joints], "]", 12))
    base = "JointSteps" if step.joints else "Steps"
    lines.append(listing(f"{base}.__init__(", ["self", *arguments], ")"))
    return functions, base, [*writer.assignments(), *lines]


def _checks(writer: Writer) -> list[str]:
    return [
        listing("require(", [check(writer, formula, within), json.dumps(reason)], ")")
        for formula, reason, within in writer.step.requirements
    ]


def _options(writer: Writer) -> list[str]:
    ridges, offsets = _ridges(writer), (writer.step.kernel_offset, writer.step.penalty_offset)
    options = [f"ridges={writer.values(ridges)}"] if ridges else []
    return options + [f"offsets={writer.values(offsets)}"] * (offsets != (0, 0))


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
