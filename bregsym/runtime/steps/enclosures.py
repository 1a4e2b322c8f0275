"""Interval arithmetic for printed formulas, in which no overflow or underflow hides a sign."""

from typing import Any

import numpy as np

# Below and above these sizes, only the logarithms of an enclosure keep track of a number.
MINUTE, VAST = 1e-300, 1e300
# Increasing functions that are x to rounding near 0.
LIKE_IDENTITY = (np.expm1, np.log1p, np.tanh, np.sinh, np.arctan, np.arcsinh)


class Enclosure(np.lib.mixins.NDArrayOperatorsMixin):
    """Intervals with low <= x <= high and least <= log|x| <= most. Each pair tightens the other.

    An operation on them holds all of its values on them. NaN means that it has no value there.
    """

    def __init__(self, low: Any, high: Any, least: Any = -np.inf, most: Any = np.inf) -> None:
        least = np.fmax(least, np.log(np.maximum(np.maximum(low, -high), 0.0)))
        most = np.fmin(most, np.log(np.maximum(-low, high)))
        self.least = np.minimum(least * (1 - 1e-15 * np.sign(least)) - 2e-15, VAST)
        self.most = np.maximum(most * (1 + 1e-15 * np.sign(most)) + 2e-15, -VAST)
        near = np.minimum(np.maximum(np.exp(self.least) - MINUTE, 0.0), VAST)
        far = np.exp(self.most) + MINUTE
        self.results: dict[Any, Any] = {}
        self.low = np.maximum(low, np.where(low >= 0, near, -far))
        self.high = np.minimum(high, np.where(high <= 0, -near, far))

    @property
    def has_one_sign(self) -> Any:
        """Whether each interval is positive, negative, exactly 0 or empty."""
        signed = ((self.low >= 0) | (self.high <= 0)) & (self.least > -np.inf)
        return signed | ((self.low == 0) & (self.high == 0)) | np.isnan(self.low)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any) -> Any:
        """Each result is kept with an operand, since printed formulas repeat their parts."""
        if function not in ENCLOSURE_RULES or method != "__call__":
            return NotImplemented
        key = function, *(x if isinstance(x, float | int) else (id(x),) for x in inputs)
        if key not in self.results:
            if function is np.power and not isinstance(inputs[1], Enclosure):
                result = enclose_power(*inputs)
            else:
                result = ENCLOSURE_RULES[function](*map(enclose, inputs))
            self.results[key] = result, [x for x in inputs if x is not self]
        return self.results[key][0]


def enclose(x: Any) -> Enclosure:
    return x if isinstance(x, Enclosure) else Enclosure(*[np.asarray(x, np.float64)] * 2)


def widened(low: Any, high: Any, *logarithms: Any, error: float = 1e-15) -> Enclosure:
    """Computed ends, moved outwards by their rounding. An end that overflowed is still finite."""
    above = np.minimum(np.maximum(low * (1 - error) - 2 * MINUTE, 0.0), VAST)
    below = np.maximum(np.minimum(high * (1 - error) + 2 * MINUTE, 0.0), -VAST)
    undefined = 0 * np.sign(low) * np.sign(high)
    low = np.where(low > 0, above, low * (1 + error))
    high = np.where(high < 0, below, high * (1 + error))
    return Enclosure(low + undefined, high + undefined, *logarithms)


def enclose_negative(a: Enclosure) -> Enclosure:
    return Enclosure(-a.high, -a.low, a.least, a.most)


def enclose_size(a: Enclosure) -> Enclosure:
    low = np.maximum(np.maximum(a.low, -a.high), 0.0)
    return Enclosure(low, np.maximum(-a.low, a.high), a.least, a.most)


def enclose_sum(a: Enclosure, b: Enclosure) -> Enclosure:
    """A term that is larger than the other throughout gives the sum its sign."""
    low, high = a.low + b.low, a.high + b.high
    alike = ((a.low >= 0) & (b.low >= 0)) | ((a.high <= 0) & (b.high <= 0))
    least = np.where(alike, np.maximum(a.least, b.least), -np.inf)
    for large, small in ((a, b), (b, a)):
        leads = small.most < large.least
        remainder = large.least + np.log(-np.expm1(small.most - large.least))
        least = np.where(leads, np.maximum(least, remainder), least)
        low = np.where(leads & (large.low >= 0), np.maximum(low, 0.0), low)
        high = np.where(leads & (large.high <= 0), np.minimum(high, 0.0), high)
    return widened(low, high, least, np.logaddexp(a.most, b.most), error=3e-16)


def enclose_product(a: Enclosure, b: Enclosure) -> Enclosure:
    """A corner that underflows keeps its sign, and 0 times an unbounded end is 0."""
    signed = [(x * y, np.sign(x) * np.sign(y)) for x in (a.low, a.high) for y in (b.low, b.high)]
    corners = np.array([np.where(sign == 0, 0.0, size + sign * MINUTE) for size, sign in signed])
    return widened(corners.min(0), corners.max(0), a.least + b.least, a.most + b.most, error=3e-16)


def enclose_reciprocal(a: Enclosure) -> Enclosure:
    sign, pole = np.where(a.low >= 0, 1.0, -1.0), (a.low < 0) & (a.high > 0)
    low = np.where(pole, -np.inf, sign / np.abs(a.high))
    high = np.where(pole, np.inf, sign / np.abs(a.low))
    return widened(low, high, -a.most, -a.least, error=3e-16)


def enclose_power(a: Enclosure, exponent: Any, odd: bool = False) -> Enclosure:
    if exponent <= 0:
        return enclose_reciprocal(enclose_power(a, -exponent)) if exponent else enclose(1.0)
    if not odd and exponent % 2 != 1:
        a = enclose_size(a) if exponent % 2 == 0 else from_floor(a, 0.0)
    ends = (np.sign(end) * (np.abs(end) ** exponent + MINUTE) for end in (a.low, a.high))
    return widened(*ends, exponent * a.least, exponent * a.most)


def from_floor(a: Enclosure, floor: float) -> Enclosure:
    """The part of each interval that is not below the floor of a function's domain."""
    outside = np.where(a.high < floor, np.nan, 0.0)
    return Enclosure(np.maximum(a.low, floor) + outside, a.high + outside, a.least, a.most)


def enclose_exp(a: Enclosure) -> Enclosure:
    return widened(np.exp(a.low), np.exp(a.high) + MINUTE, a.low, a.high)


def enclose_log(a: Enclosure) -> Enclosure:
    a = from_floor(a, 0.0)
    return widened(np.maximum(np.log(a.low), a.least), np.minimum(np.log(a.high), a.most))


def enclose_increasing(function: Any, a: Enclosure) -> Enclosure:
    """One of `LIKE_IDENTITY`. Far out, log1p and expm1 are enclosed by their definitions."""
    a = from_floor(a, -1.0) if function is np.log1p else a
    tiny = a.most < -40
    least, most = np.where(tiny, a.least, -np.inf), np.where(tiny, a.most, np.inf)
    own = widened(function(a.low), function(a.high), least, most)
    if function not in (np.log1p, np.expm1):
        return own
    far = np.log(1 + a) if function is np.log1p else np.exp(a) - 1
    low, high = np.maximum(own.low, far.low), np.minimum(own.high, far.high)
    return Enclosure(low, high, np.maximum(own.least, far.least), np.minimum(own.most, far.most))


def enclose_wave(wave: Any, derivative: Any, a: Enclosure) -> Enclosure:
    middle = (a.low + a.high) / 2
    half = np.maximum(a.high - middle, middle - a.low) * (1 + 1e-15)
    value = wave(middle)
    change = half * np.minimum(np.abs(derivative(middle)) + half, 1) + 1e-15 * np.abs(value)
    undefined = np.where(np.isnan(a.low), np.nan, 0.0)
    return widened(np.fmax(value - change, -1) + undefined, np.fmin(value + change, 1))


def enclose_test(always: Any, ever: Any) -> Enclosure:
    """A truth value is 0 or 1."""
    return Enclosure(always * 1.0, ever * 1.0)


def enclose_equal(a: Enclosure, b: Enclosure) -> Enclosure:
    always = (a.low == b.high) & (a.high == b.low)
    return enclose_test(always, (a.low <= b.high) & (b.low <= a.high))


def enclose_not(test: Enclosure) -> Enclosure:
    return enclose_test(test.high == 0, test.low == 0)


def enclose_ends(function: Any, *inputs: Enclosure) -> Enclosure:
    """A function that is exact, and nondecreasing in each argument."""
    return Enclosure(function(*(a.low for a in inputs)), function(*(a.high for a in inputs)))


ENCLOSURE_RULES: dict[Any, Any] = {
    np.negative: enclose_negative,
    np.absolute: enclose_size,
    np.add: enclose_sum,
    np.subtract: lambda a, b: a + -b,
    np.multiply: enclose_product,
    np.divide: lambda a, b: a * enclose_reciprocal(b),
    np.power: lambda a, b: np.exp(b * np.log(a)),
    np.sqrt: lambda a: a**0.5,
    np.cbrt: lambda a: enclose_power(a, 1 / 3, odd=True) * Enclosure(1 - 2e-14, 1 + 2e-14),
    np.exp: enclose_exp,
    np.log: enclose_log,
    np.cosh: lambda a: (np.exp(a) + np.exp(-a)) / 2,
    np.logaddexp: lambda a, b: a + np.log1p(np.exp(b - a)),
    np.sin: lambda a: enclose_wave(np.sin, np.cos, a),
    np.cos: lambda a: enclose_wave(np.cos, np.sin, a),
    np.less: lambda a, b: enclose_test(a.high < b.low, a.low < b.high),
    np.less_equal: lambda a, b: enclose_test(a.high <= b.low, a.low <= b.high),
    np.greater: lambda a, b: b < a,
    np.greater_equal: lambda a, b: b <= a,
    np.equal: enclose_equal,
    np.not_equal: lambda a, b: enclose_not(a == b),
    np.bitwise_and: np.minimum,
    **{f: lambda *a, f=f: enclose_ends(f, *a) for f in (np.minimum, np.maximum, np.sign)},
    **{f: lambda a, f=f: enclose_increasing(f, a) for f in LIKE_IDENTITY},
}
