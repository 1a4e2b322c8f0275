"""What the loops over a loss's entries share.

A module's loss takes the model, then one entry of each array, then scalars. It returns its value,
its derivative in the model, and its derivative in each scalar that depends on a variable.
"""

from functools import cache
from types import FunctionType
from typing import Any

from numba import types
from numba.core import cgutils

from bregsym.runtime.base import inline, jit
from bregsym.runtime.rows import inline_llvm

# Each compiled copy of a loop has its own loss under this name.
entry_loss: Any = None


@cache
def with_loss(loop: Any, loss: Any) -> Any:
    """A compiled copy of `loop`, with `loss` inlined. It is cached as part of the loss's module.

    Numba cannot cache a function that is handed another as an argument.
    """
    plain = loss.py_func
    inlined = inline(plain)
    copy = FunctionType(loop.__code__, {**loop.__globals__, "entry_loss": inlined})
    copy.__module__, copy.__qualname__ = plain.__module__, f"{loop.__name__}_{plain.__name__}"
    return jit(copy)


@inline_llvm
def operands_at(typing: Any, operands: Any, entry: Any) -> Any:
    """Each array's number at `entry`, and each scalar, in float64."""
    result = types.Tuple([types.float64] * len(operands))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        numbers = []
        for kind, value in zip(operands, cgutils.unpack_tuple(builder, args[0]), strict=True):
            if isinstance(kind, types.Array):
                start = context.make_array(kind)(context, builder, value).data
                kind, value = kind.dtype, builder.load(builder.gep(start, [args[1]], True))
            numbers.append(context.cast(builder, value, kind, types.float64))
        return context.make_tuple(builder, result, numbers)

    return result(operands, types.uint64), emit


@inline_llvm
def accumulated(typing: Any, sums: Any, results: Any) -> Any:
    """`sums` plus a loss's results, but for its derivative in the model. Sums may be reordered."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        terms = list(zip(cgutils.unpack_tuple(builder, args[1]), results, strict=True))
        del terms[1]
        totals = [
            builder.fadd(
                total, context.cast(builder, *term, types.float64), flags=["reassoc", "contract"]
            )
            for total, term in zip(cgutils.unpack_tuple(builder, args[0]), terms, strict=True)
        ]
        return context.make_tuple(builder, sums, totals)

    return sums(sums, results), emit
