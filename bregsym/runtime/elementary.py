"""Logarithms and exponentials that LLVM can vectorize, accurate to two units in the last place.

The C library's functions are calls, so a loop that holds one takes its entries singly. These are
plain arithmetic on a double or a vector of doubles. Outside compiled code they are NumPy's.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

# log(2) in two parts. The first has 32 bits, so its product with an exponent is exact.
LOG_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
LOG_2_LOW = 1.9082149292705877e-10


class Doubles:
    """Emits arithmetic on one LLVM type, a double or a vector. A Python number is a constant.

    Each operation carries its own flags, so a caller's licence to reorder sums does not reach it.
    """

    def __init__(self, builder: Any, kind: Any) -> None:
        self.builder, self.kind = builder, kind
        self.lanes = getattr(kind, "count", 0)

    def integers(self, bits: int) -> Any:
        return ir.VectorType(ir.IntType(bits), self.lanes) if self.lanes else ir.IntType(bits)

    def constant(self, value: Any, kind: Any = None) -> Any:
        if isinstance(value, ir.Value):
            return value
        return ir.Constant(kind or self.kind, [value] * self.lanes if self.lanes else value)

    def binary(self, name: str, a: Any, b: Any) -> Any:
        return getattr(self.builder, name)(self.constant(a), self.constant(b), flags=["contract"])

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.binary("fadd", self.binary("fmul", a, b), c)

    def integer(self, name: str, a: Any, b: Any) -> Any:
        return getattr(self.builder, name)(a, self.constant(b, a.type))

    def choose(self, a: Any, relation: str, b: Any, yes: Any, no: Any) -> Any:
        """`no` where a or b is NaN."""
        test = self.builder.fcmp_ordered(relation, a, self.constant(b))
        return self.builder.select(test, self.constant(yes), self.constant(no))

    def call(self, name: str, x: Any) -> Any:
        full = f"llvm.{name}.{f'v{self.lanes}' if self.lanes else ''}f64"
        kind = ir.FunctionType(self.kind, [self.kind])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, full), [x]
        )

    def polynomial(self, x: Any, coefficients: list[float]) -> Any:
        """Even and odd terms are summed apart, which halves the chain of operations."""
        square, sums = self.binary("fmul", x, x), []
        for *lower, total in (coefficients[1::2], coefficients[::2]):
            for coefficient in reversed(lower):
                total = self.multiply_add(total, square, coefficient)
            sums.append(total)
        return self.multiply_add(sums[0], x, sums[1])

    def power_of_two(self, exponent: Any) -> Any:
        wide = self.builder.sext(self.integer("add", exponent, 1023), self.integers(64))
        return self.builder.bitcast(self.integer("shl", wide, 52), self.kind)


def emit_log(on: Doubles, x: Any) -> Any:
    """With x = 2**k * f and f near 1, log(f) is 2 atanh((f - 1) / (f + 1))."""
    normal = on.choose(x, "<", 2.0**-1022, on.binary("fmul", x, 2.0**54), x)
    bits = on.builder.bitcast(normal, on.integers(64))
    k = on.integer("ashr", on.integer("sub", bits, int(np.sqrt(0.5).view(np.int64))), 52)
    f = on.builder.bitcast(on.integer("sub", bits, on.integer("shl", k, 52)), on.kind)
    k = on.builder.sitofp(on.builder.trunc(k, on.integers(32)), on.kind)
    k = on.choose(x, "<", 2.0**-1022, on.binary("fsub", k, 54.0), k)
    s = on.binary("fdiv", on.binary("fsub", f, 1.0), on.binary("fadd", f, 1.0))
    square = on.binary("fmul", s, s)
    series = on.polynomial(square, [2 / (2 * n + 3) for n in range(10)])
    tail = on.multiply_add(on.binary("fmul", s, square), series, on.binary("fmul", k, LOG_2_LOW))
    finite = on.multiply_add(k, LOG_2_HIGH, on.multiply_add(s, 2.0, tail))
    positive = on.choose(x, "<", math.inf, finite, x)
    return on.choose(x, ">", 0.0, positive, on.choose(x, "==", 0.0, -math.inf, math.nan))


def emit_log1p(on: Doubles, x: Any) -> Any:
    """The logarithm of the rounded sum, and what the rounding lost."""
    total = on.binary("fadd", x, 1.0)
    lost = on.binary("fdiv", on.binary("fsub", x, on.binary("fsub", total, 1.0)), total)
    return on.binary("fadd", emit_log(on, total), on.choose(lost, "==", lost, lost, 0.0))


def split_exponential(on: Doubles, x: Any) -> tuple[Any, Any, Any]:
    """q and two powers of two, a and b, with exp(x) = (1 + q) a b."""
    x = on.choose(x, ">", 710.0, 710.0, on.choose(x, "<", -746.0, -746.0, x))
    k = on.call("rint", on.binary("fmul", on.choose(x, "==", x, x, 0.0), 1 / math.log(2)))
    r = on.multiply_add(k, -LOG_2_LOW, on.multiply_add(k, -LOG_2_HIGH, x))
    series = on.polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])
    exponent = on.builder.fptosi(k, on.integers(32))
    half = on.integer("ashr", exponent, 1)
    powers = map(on.power_of_two, (half, on.integer("sub", exponent, half)))
    return on.multiply_add(on.binary("fmul", r, r), series, r), next(powers), next(powers)


def emit_exp(on: Doubles, x: Any) -> Any:
    q, a, b = split_exponential(on, x)
    return on.binary("fmul", on.multiply_add(q, a, a), b)


def emit_expm1(on: Doubles, x: Any) -> Any:
    q, a, b = split_exponential(on, x)
    power = on.binary("fmul", a, b)
    large = on.binary("fmul", on.multiply_add(q, a, a), b)
    return on.choose(x, ">", 50.0, large, on.multiply_add(q, power, on.binary("fsub", power, 1.0)))


def vectorizable(plain: Any, emit: Callable[[Doubles, Any], Any]) -> Callable[[Any], Any]:
    """`plain`, but in compiled code `emit`, for a number or for a type that has `lanes`."""

    def function(x: Any) -> Any:
        return plain(x)

    def result(x: Any) -> Any:
        return types.float64 if isinstance(x, types.Number) else x if hasattr(x, "lanes") else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x = context.cast(builder, args[0], signature.args[0], signature.return_type)
        return emit(Doubles(builder, x.type), x)

    type_callable(function)(lambda _: result)
    lower_builtin(function, types.Any)(lower)
    return function


log = vectorizable(np.log, emit_log)
log1p = vectorizable(np.log1p, emit_log1p)
exp = vectorizable(np.exp, emit_exp)
expm1 = vectorizable(np.expm1, emit_expm1)
