"""Penalties and bounds on a norm that no chain of maps covers. Each gets a multiplier."""

from collections.abc import Mapping, Sequence

from bregsym.errors import InputError
from bregsym.steps import sampling
from bregsym.steps.algebra import at, powers_of
from bregsym.steps.step import Group, Joint, Stage
from bregsym.steps.symbols import R


def as_joint(stage: Stage, blocks: tuple[str, ...] = ()) -> Joint | None:
    """A stage on norms, if it is plainly convex and least at 0."""
    powers = powers_of(at(stage.penalty, R), R)
    if powers is None or stage.count or stage.total or not stage.bounds.lower.is_nonpositive:
        return None
    if not all(e >= 1 and c.is_nonnegative for e, c in powers.items()):
        return None
    terms = tuple((c, e) for e, c in powers.items())
    return Joint(terms, stage.bounds.upper, blocks, {"rows": 1, "columns": 0}.get(stage.level))


def read_joint(blocks: tuple[str, ...], stage: Stage) -> Joint:
    if joint := as_joint(stage, blocks):
        return joint
    raise InputError(
        f"no exact step is known for these terms in norm({', '.join(blocks)}). A norm of several "
        "blocks may have an upper bound, and as penalties nonnegative multiples of its powers "
        "from 1 up."
    )


def check_joint(joint: Joint, groups: Sequence[Group], last: Mapping[str, Stage]) -> None:
    """A multiplier is exact where no proximal map jumps. `last` has each block's last stage."""
    coupled = [g.blocks for g in groups if g.phi != 0 and g.blocks.keys() & set(joint.blocks)]
    for name in sorted(set(joint.blocks).union(*coupled)):
        stage = last[name]
        if stage.curve and sampling.is_nonconvex(stage.penalty, stage.bounds & stage.domain):
            raise InputError(
                f"the penalty on {name} is not convex, and no exact step is known for it beside "
                f"a penalty or a bound on norm({', '.join(joint.blocks)})."
            )
