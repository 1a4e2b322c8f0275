"""From a fixed kernel, a regularizer and constraints to their step."""

from dataclasses import replace

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.steps.blocks import derive_block, read_regularizer
from bregsym.steps.constraints import Stages, read_constraints, read_domain
from bregsym.steps.equation import check_cone, derive_equation
from bregsym.steps.joints import as_joint, check_joint, read_joint
from bregsym.steps.kernels import Kernel, Regularizer, read_kernel
from bregsym.steps.reading import Reader, Unit
from bregsym.steps.step import BlockKernel, Group, Joint, Stage, Step


def derive_fixed(problem: Problem) -> Step:
    """The exact step of a fixed kernel, or InputError with the reason that there is none."""
    assert problem.kernel
    reader = Reader(problem)
    found, blocks = read_blocks(reader), dict.fromkeys(problem.variables, BlockKernel())
    kernel = read_kernel(reader, reader.read(problem.kernel), found, blocks)
    return with_kernel(reader, found, kernel)


def read_blocks(reader: Reader) -> Regularizer:
    """All that acts on the blocks but the kernel: the domain, constraints and penalties."""
    stages: Stages = {}
    radii = read_domain(reader, stages)
    read_constraints(reader, stages)
    return Regularizer(stages, radii, read_regularizer(reader, stages))


def with_kernel(reader: Reader, found: Regularizer, kernel: Kernel) -> Step:
    """Derives each block's proximal map, and the equation of each group of blocks."""
    group_of = {name: group for group in kernel.groups for name in group.blocks}
    joints = [read_joint(blocks, found.stages[unit]) for unit, blocks in reader.joined.items()]
    names = reader.problem.variables
    stages = {name: _stages(reader, name, found.stages, group_of[name], joints) for name in names}
    for stage in dict.fromkeys(stage for block in stages.values() for stage in block):
        if stage.cone:
            check_cone(stage, stage.cone)
    last = {name: block[-1] for name, block in stages.items()}
    for joint in joints:
        check_joint(joint, kernel.groups, last)
    joined = {name for joint in joints for name in joint.blocks}
    groups = tuple(
        replace(g, equation=derive_equation(reader, g, last, joined)) if g.phi != 0 else g
        for g in kernel.groups
    )
    needs, offsets = (*kernel.requirements, *reader.requirements), (kernel.offset, found.offset)
    return Step(reader.problem, stages, groups, reader.constants, needs, *offsets, tuple(joints))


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
