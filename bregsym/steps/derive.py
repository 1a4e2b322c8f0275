"""From a problem's kernel, regularizer and constraints to its step."""

from dataclasses import replace

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.steps.blocks import derive_block, read_regularizer
from bregsym.steps.constraints import Stages, read_constraints, read_domain, stage_of
from bregsym.steps.equation import check_cone, derive_equation
from bregsym.steps.joints import as_joint, check_joint, read_joint
from bregsym.steps.kernels import read_kernel
from bregsym.steps.reading import Reader, Unit
from bregsym.steps.step import Group, Joint, Stage, Step


def derive_step(problem: Problem) -> Step:
    """The exact step, or InputError with the reason that there is none."""
    if not problem.kernel or problem.unknowns:
        raise InputError("kernel: a step needs it written out, with no unknown weights.")
    reader = Reader(problem)
    found: Stages = {}
    radii = read_domain(reader, found)
    read_constraints(reader, found)
    offset = read_regularizer(reader, found)
    entries = {name: stage_of(found, Unit(name, "entries")) for name in problem.variables}
    kernel = read_kernel(reader, {n: s.bounds & s.domain for n, s in entries.items()}, radii)
    group_of = {name: group for group in kernel.groups for name in group.blocks}
    joints = [read_joint(blocks, found[unit]) for unit, blocks in reader.joined.items()]
    stages = {name: _stages(reader, name, found, group_of[name], joints) for name in entries}
    for stage in dict.fromkeys(stage for block in stages.values() for stage in block):
        if stage.cone:
            check_cone(stage, stage.cone)
    last = {name: block[-1] for name, block in stages.items()}
    for joint in joints:
        check_joint(joint, kernel.groups, last)
    pulled = {name for joint in joints for name in joint.blocks}
    groups = tuple(
        replace(g, equation=derive_equation(reader, g, last, pulled)) if g.phi != 0 else g
        for g in kernel.groups
    )
    needs, offsets = kernel.requirements, (kernel.offset, offset)
    return Step(problem, stages, groups, reader.constants, needs, *offsets, tuple(joints))


def _stages(
    reader: Reader, name: str, found: Stages, group: Group, joints: list[Joint]
) -> tuple[Stage, ...]:
    """The block's stages. Terms in its norm that cannot follow the others go to `joints`."""
    try:
        return derive_block(reader, name, found, group)
    except InputError:
        whole = Unit(name, "whole")
        if whole not in found or not (joint := as_joint(found[whole], (name,))):
            raise
    joints.append(joint)
    return derive_block(reader, name, {u: s for u, s in found.items() if u != whole}, group)
