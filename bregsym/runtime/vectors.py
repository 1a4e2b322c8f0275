"""Eight doubles as one value of compiled code, with the arithmetic of a number.

A function that was printed for numbers then also runs on eight entries at once. LLVM splits a
vector to fit the processor at hand, so nothing here depends on an instruction set.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from bregsym.runtime.caching import njit
from bregsym.runtime.elementary import Doubles, emit_exp, emit_log
from bregsym.runtime.rows import inline_llvm, pick_lanes

LANES = 8

# For loops that allocate nothing. They count no references, which makes them quicker to compile.
bare = njit(
    cache=True,
    error_model="numpy",
    nogil=True,
    fastmath={"contract", "reassoc"},
    _nrt=False,
    no_cfunc_wrapper=True,
)
# For formulas that run on vectors in compiled code, and on NumPy's arrays outside it.
lanewise = register_jitable(error_model="numpy", fastmath={"contract"}, _nrt=False)


class VectorType(types.Type):
    """Numba's type for LANES doubles, or for as many truth values."""

    lanes = LANES

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A vector as it is, and a number or a truth value in every lane."""
    if isinstance(kind, VectorType):
        return value
    if not isinstance(kind, types.Boolean):
        value = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return pick_lanes(builder, first, [0] * LANES)


def define_on_vectors(
    function: Any, arity: int, dtype: Any, emit: Callable[..., Any] | None
) -> None:
    """Lets `function` take vectors among its arguments. `emit` gets them all as vectors.

    Without `emit`, the function is called for each lane.
    """

    def result(*kinds: Any) -> Any:
        return VectorType(dtype) if any(isinstance(kind, VectorType) for kind in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = [*map(partial(as_vector, context, builder), args, signature.args)]
        if emit:
            return emit(Doubles(builder, ir.VectorType(ir.DoubleType(), LANES)), *vectors)
        call, lanes = context.get_function(function, dtype(*[dtype] * arity)), vectors[0]
        for k in map(ir.IntType(32), range(LANES)):
            value = call(builder, [builder.extract_element(vector, k) for vector in vectors])
            lanes = builder.insert_element(lanes, value, k)
        return lanes

    # Numba reads a typer's signature, which must name each argument.
    typers = lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c)
    type_callable(function)(lambda _: typers[arity - 1])
    for kinds in product((VectorType, types.Number, types.Boolean), repeat=arity):
        if VectorType in kinds:
            lower_builtin(function, *kinds)(lower)


def emit_power(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """x**p: by products for a whole p, and else as exp(p log(x))."""
    x, p = map(partial(as_vector, context, builder), args, signature.args)
    on = Doubles(builder, x.type)
    if isinstance(signature.args[1], types.Integer):
        exponent = context.cast(builder, args[1], signature.args[1], types.int32)
        kind = ir.FunctionType(x.type, [x.type, exponent.type])
        name = f"llvm.powi.v{LANES}f64.i32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [x, exponent])
    return emit_exp(on, on.binary("fmul", p, emit_log(on, x)))


def define_arithmetic() -> VectorType:
    """Gives vectors the operators and NumPy functions of printed code, and returns their type."""
    register_model(VectorType)(VectorModel)
    number, truth = partial(define_on_vectors, dtype=types.float64), types.boolean
    for name, instruction in {
        "add": "fadd",
        "sub": "fsub",
        "mul": "fmul",
        "truediv": "fdiv",
    }.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            number(function, 2, emit=lambda on, a, b, name=instruction: on.binary(name, a, b))
    for name, relation in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        compare = partial(lambda sign, on, a, b: on.builder.fcmp_ordered(sign, a, b), relation)
        define_on_vectors(getattr(operator, name), 2, truth, compare)
    define_on_vectors(operator.ne, 2, truth, lambda on, a, b: on.builder.fcmp_unordered("!=", a, b))
    define_on_vectors(operator.and_, 2, truth, lambda on, a, b: on.builder.and_(a, b))
    define_on_vectors(operator.or_, 2, truth, lambda on, a, b: on.builder.or_(a, b))
    number(operator.neg, 1, emit=lambda on, a: on.builder.fneg(a))
    number(abs, 1, emit=lambda on, a: on.call("fabs", a))
    number(np.sqrt, 1, emit=lambda on, a: on.call("sqrt", a))
    number(np.maximum, 2, emit=lambda on, a, b: on.choose(a, ">", b, a, b))
    number(np.minimum, 2, emit=lambda on, a, b: on.choose(a, "<", b, a, b))
    number(np.where, 3, emit=lambda on, test, a, b: on.builder.select(test, a, b))
    for function in {f for f in vars(np).values() if isinstance(f, np.ufunc)} - {np.sqrt}:
        if "d->d" in function.types or function is np.logaddexp:
            number(function, function.nin, emit=None)
    vector = VectorType(types.float64)
    type_callable(operator.pow)(lambda _: lambda a, b: vector if vector in (a, b) else None)
    for kinds in ((VectorType, types.Any), (types.Number, VectorType)):
        lower_builtin(operator.pow, *kinds)(emit_power)
    return vector


VECTOR = define_arithmetic()


def vector_place(context: Any, builder: Any, array: Any, args: Any) -> Any:
    """Where vector args[1] of the C-ordered array args[0] lies."""
    start = context.make_array(array)(context, builder, args[0]).data
    vectors = builder.bitcast(start, context.get_value_type(VECTOR).as_pointer())
    return builder.gep(vectors, [args[1]], inbounds=True)


@inline_llvm
def load_vector(typing: Any, array: Any, index: Any) -> Any:
    """The entries from LANES * index on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(vector_place(context, builder, array, args), align=8)

    return VECTOR(array, types.intp), emit


@inline_llvm
def store_vector(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = as_vector(context, builder, args[2], vector)
        builder.store(value, vector_place(context, builder, array, args), align=8)

    return types.void(array, types.intp, vector), emit


@inline_llvm
def lane_values(typing: Any, table: Any, index: Any) -> Any:
    """Item `index` of a table: of vectors if it has two axes, else of numbers for every lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if table.ndim == 2:
            return builder.load(vector_place(context, builder, table, args), align=8)
        start = context.make_array(table)(context, builder, args[0]).data
        return as_vector(context, builder, builder.load(builder.gep(start, args[1:])), table.dtype)

    return VECTOR(table, types.intp), emit


@inline_llvm
def in_lanes(typing: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], number)

    return VECTOR(number), emit


@inline_llvm
def gather_lanes(typing: Any, matrix: Any, rows: Any, index: Any, column: Any) -> Any:
    """matrix[rows[index], column], for C-ordered matrices of doubles and of indices."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        table = context.make_array(matrix)(context, builder, args[0])
        picks = context.make_array(rows)(context, builder, args[1]).data
        width, number = builder.extract_value(table.shape, 1), args[2].type
        start, result = builder.gep(table.data, [args[3]]), context.get_value_type(VECTOR)(None)
        for k in range(LANES):
            place = builder.add(builder.mul(args[2], number(LANES)), number(k))
            row = builder.zext(builder.load(builder.gep(picks, [place])), number)
            value = builder.load(builder.gep(start, [builder.mul(row, width)]))
            result = builder.insert_element(result, value, ir.IntType(32)(k))
        return result

    return VECTOR(matrix, rows, types.intp, types.intp), emit


@inline_llvm
def any_lane(typing: Any, truths: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(truths), emit


@inline_llvm
def first_lane(typing: Any, vector: Any) -> Any:
    return VECTOR(VECTOR), lambda _, builder, __, args: pick_lanes(builder, args[0], [0] * LANES)


@inline_llvm
def lane_sum(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = [builder.extract_element(args[0], ir.IntType(32)(k)) for k in range(LANES)]
        return reduce(builder.fadd, lanes)

    return types.float64(VECTOR), emit


@inline_llvm
def load_entries(typing: Any, array: Any, index: Any) -> Any:
    """As `load_vector`, for a flat array of any length. Its last entry fills the lanes beyond."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        flat, number = context.make_array(array)(context, builder, args[0]), args[1].type
        first, last = builder.mul(args[1], number(LANES)), builder.sub(flat.nitems, number(1))
        result = cgutils.alloca_once(builder, context.get_value_type(VECTOR))
        whole = builder.icmp_signed("<=", builder.add(first, number(LANES - 1)), last)
        with builder.if_else(whole, likely=True) as (inside, beyond):
            with inside:
                place = vector_place(context, builder, array, args)
                builder.store(builder.load(place, align=8), result)
            with beyond:
                vector = context.get_value_type(VECTOR)(None)
                for k in range(LANES):
                    place = builder.add(first, number(k))
                    place = builder.select(builder.icmp_signed("<", place, last), place, last)
                    value = builder.load(builder.gep(flat.data, [place]))
                    vector = builder.insert_element(vector, value, ir.IntType(32)(k))
                builder.store(vector, result)
        return builder.load(result)

    return VECTOR(array, types.intp), emit
