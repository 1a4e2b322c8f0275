"""Each block's stages as a call that composes the runtime's proximal maps."""

from dataclasses import replace

import sympy
from sympy import Expr

from bregsym.codegen.geometry.curves import Curves
from bregsym.codegen.geometry.writer import Writer, as_tuple, listing
from bregsym.steps.blocks import is_pushed
from bregsym.steps.step import RAY, ZERO, Cone, Interval, Joint, Stage

_VIEWS = {"rows": ("Norms", "axis=1"), "columns": ("Norms", "axis=0"), "whole": ("Norms",)}
_KEYS = {0: [], 1: ["key=np.positive"], -1: ["key=np.negative"]}


def emit_prox(writer: Writer, curves: Curves, stages: tuple[Stage, ...]) -> str:
    first, *others = stages
    text = _stage(writer, curves, first)
    if not others:
        return text
    inner = emit_prox(writer, curves, tuple(others))
    if first.cone and is_pushed(stages):
        return _call("Pushed", text, inner, *_cone(writer, first.cone))
    return _call("Layered", text, inner)


def is_threshold(writer: Writer, stage: Stage) -> bool:
    """Whether the stage's entrywise part is the runtime's compiled `Threshold`."""
    if not stage.cone or writer.has_arrays(*vars(stage.cone).values()):
        return False
    return replace(stage, total=None).is_conic


def _call(name: str, *arguments: str) -> str:
    return listing(f"{name}(", arguments, ")", 24)


def _stage(writer: Writer, curves: Curves, stage: Stage) -> str:
    text = _entrywise(writer, curves, stage)
    if stage.total:
        bounds, axis = stage.total
        cone = stage.cone if is_threshold(writer, stage) else None
        linear = cone and cone.above != sympy.oo and cone.below in (-sympy.oo, cone.above)
        ends = _keywords(writer, least=(bounds.lower, -sympy.oo), most=(bounds.upper, sympy.oo))
        bare = stage.penalty == 0 and stage.bounds & stage.domain == RAY == stage.domain
        bare = bare and stage.curve and not writer.has_arrays(stage.kernel)
        kind = "Simplex" if linear else "OpenSimplex" if bare else "Budget"
        text = _call(kind, text, *ends, *_axis(axis))
    if stage.count:
        limit = writer.value(stage.count.bounds.upper)
        text = _call("Largest", text, limit, *_axis(stage.count.axis), *_KEYS[stage.side])
    if stage.level in _VIEWS:
        return _call(_VIEWS[stage.level][0], text, *_VIEWS[stage.level][1:])
    if stage.level == "spectrum":
        return _call("Eigenvalues", text, "dtype") if stage.definite else _call("Spectrum", text)
    if stage.folded:
        text = _call("Magnitudes", text)
    return _call("GroupNorms", text, *joint_arguments(writer, stage.norms)) if stage.norms else text


def joint_arguments(writer: Writer, joint: Joint) -> list[str]:
    terms = [f"terms={as_tuple([writer.values(term) for term in joint.terms])}"] * bool(joint.terms)
    return [*_axis(joint.axis), *terms, *_keywords(writer, most=(joint.most, sympy.oo))]


def _entrywise(writer: Writer, curves: Curves, stage: Stage) -> str:
    box = box_arguments(writer, stage.bounds, stage.domain)
    if stage.curve:
        return curves.call(stage, box, "even_piecewise" if stage.even else "Piecewise")
    assert stage.cone
    if is_threshold(writer, stage):
        return _call("Threshold", *_cone(writer, stage.cone))
    # Where a slope is infinite the bounds bar that side, so the other slope serves for both.
    slopes = [s for s in (stage.cone.below, stage.cone.above) if not s.is_infinite] or [ZERO]
    return _call("Clip", *_cone(writer, Cone(slopes[0], slopes[-1], stage.cone.ridge)), *box)


def _cone(writer: Writer, cone: Cone) -> list[str]:
    return _keywords(writer, **{key: (value, ZERO) for key, value in vars(cone).items()})


def _keywords(writer: Writer, **pairs: tuple[Expr, Expr]) -> list[str]:
    """Arguments for the values that differ from their defaults."""
    return [
        f"{key}={writer.value(value)}" for key, (value, usual) in pairs.items() if value != usual
    ]


def _axis(axis: int | None) -> list[str]:
    return [] if axis is None else [f"axis={axis}"]


def box_arguments(writer: Writer, bounds: Interval, domain: Interval) -> list[str]:
    """`lower` and `upper`: the closed bounds, or the nearest numbers inside the open domain."""
    arguments = []
    for key, side, tighter in (("lower", 1, "np.maximum"), ("upper", -1, "np.minimum")):
        closed, open_ = getattr(bounds, key), getattr(domain, key)
        ends = [] if closed.is_infinite else [writer.value(closed)]
        ends += [] if open_.is_infinite else [f"next_to({writer.value(open_)}, {side}, dtype)"]
        if ends:
            arguments.append(f"{key}={f'{tighter}({ends[0]}, {ends[1]})' if ends[1:] else ends[0]}")
    return arguments
