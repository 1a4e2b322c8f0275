"""The local minima of g(x) = p(x) + t k(x) + m x^2 / 2 - v x, for p given piece by piece.

Between two cuts g'' changes sign at most once. So each gap holds at most one local minimum, which
is bracketed, and every other one lies on a cut.
"""

import math

import numpy as np

from bregsym.runtime.base import Array, jit
from bregsym.runtime.steps.proximal import FAR
from bregsym.runtime.steps.radial import cubic_root

# A generated module defines the next four itself, and the linker then leaves these out. Numba
# cannot cache a function that is handed another as an argument.


def piece_at(which: int, x: float, w: Array) -> int:
    """The number of the piece of penalty `which` that holds at x, for the weights w."""
    raise NotImplementedError


def piece_value(piece: int, x: float, t: float, w: Array) -> float:
    """p(x) + t k(x)."""
    raise NotImplementedError


def piece_slopes(piece: int, x: float, t: float, w: Array) -> tuple[float, float]:
    """The first two derivatives of `piece_value`."""
    raise NotImplementedError


def piece_root(piece: int, v: float, m: float, t: float, w: Array) -> float:
    """The x at which g' rises through 0, or NaN where that has no closed form."""
    raise NotImplementedError


@jit
def rising_root(a: float, b: float, c: float) -> float:
    """The root at which a x^2 + b x + c rises, without cancellation."""
    root = np.sqrt(max(b * b - 4 * a * c, 0.0))
    if not 1 / FAR < root < np.inf:
        return np.nan
    return -2 * c / (b + root) if b > 0 else (root - b) / (2 * a)


@jit
def largest_root(a: float, b: float, c: float) -> float:
    """The largest real root of a x^3 + b x + c, for a >= 0."""
    if a < 0 or b >= 0:
        return cubic_root(a, b, -c) if a >= 0 else np.nan
    unit = np.sqrt(-b / 3) / np.sqrt(a)
    z = 1.5 * c / b / unit
    return 2 * unit * (np.cosh(np.arccosh(z) / 3) if z > 1 else np.cos(np.arccos(z) / 3))


@jit
def signed_square(u: float) -> float:
    return u * abs(u)


@jit
def between(low: float, high: float) -> float:
    """A point that halves the floating-point numbers between two of one sign."""
    near, far = min(abs(low), abs(high)), max(abs(low), abs(high))
    if far <= 4 * near:
        return (low + high) / 2
    return math.copysign(np.sqrt(max(near, 1e-320)) * np.sqrt(far), low + high)


@jit
def newton_root(
    piece: int, v: float, m: float, t: float, w: Array, first: float, last: float
) -> float:
    """The root of g' between `first` and `last`, where it rises. Halves when Newton stalls."""
    low, high, stride = first, last, np.inf
    x = v / m if low < v / m < high else between(low, high)
    for _ in range(300):
        slope, curvature = piece_slopes(piece, x, t, w)
        miss = slope + m * x - v
        low, high = (x, high) if miss < 0 else (low, x)
        step = miss / (curvature + m) if curvature < np.inf else np.nan
        if miss == 0 or x - step == x:
            return x
        if abs(step) < 1e-9 * min(x - first, last - x):
            return x - step
        if low < x - step < high and abs(step) < stride / 2:
            x, stride = x - step, abs(step)
        else:
            x, stride = between(low, high), np.inf
            if not low < x < high:
                break
    return x


@jit
def inset(piece: int, end: float, inner: float, t: float, w: Array) -> float:
    """A point just off `end` towards `inner` at which the piece's derivatives are numbers."""
    x = end + math.copysign(min(max(4e-16 * abs(end), 1e-307), abs(inner - end)), inner - end)
    for _ in range(200):
        slope, curvature = piece_slopes(piece, x, t, w)
        if slope == slope and curvature == curvature:
            break
        gap = 64 * (x - end)
        x = x / 16 if abs(x) > 16 * abs(inner) else end + gap if gap / (inner - end) < 1 else inner
    return x


@jit
def convex_part(
    piece: int, low: float, high: float, m: float, t: float, w: Array
) -> tuple[float, float]:
    """The part of a gap where g'' >= 0. Its ends are in the wrong order if there is none."""
    starts = piece_slopes(piece, low, t, w)[1] + m >= 0
    if starts == (piece_slopes(piece, high, t, w)[1] + m >= 0):
        return (low, high) if starts else (np.inf, -np.inf)
    left, right = low, high
    for _ in range(70):
        x = between(left, right)
        same = (piece_slopes(piece, x, t, w)[1] + m >= 0) == starts
        left, right = (x, right) if same else (left, x)
    return (low, left) if starts else (right, high)


@jit
def add_branch(
    table: Array, count: int, piece: int, low: float, high: float, least: float, most: float
) -> int:
    """Notes that [low, high] holds a local minimum for least <= v <= most."""
    row = table[count]
    row[0], row[1], row[2], row[3], row[4] = piece, low, high, least, most
    return count + (low <= high and least <= most)


@jit
def meets(piece: int, x: float, cut: float, value: float, t: float, w: Array) -> bool:
    """Whether a piece, seen from x just off the cut, runs into the cut's value."""
    limit = piece_value(piece, cut, t, w)
    scale = abs(value) + abs(cut * piece_slopes(piece, x, t, w)[0])
    return scale < np.inf and abs(limit - value) <= 1e-13 * scale


@jit
def branches(
    which: int, cuts: Array, m: float, t: float, w: Array, table: Array
) -> tuple[int, bool]:
    """Lists where the local minima lie, for every v. Returns their count, and if g is convex."""
    count = len(cuts[:0])  # A literal 0 would make Numba compile `add_branch` twice.
    convex, defined, arriving = True, False, -np.inf
    for k in range(len(cuts)):
        cut, end = cuts[k], cuts[min(k + 1, len(cuts) - 1)]
        if cut == end and k + 1 < len(cuts):
            continue
        own = piece_at(which, cut, w)
        near = cut if abs(cut) < abs(end) else end
        inner = near + math.copysign(min((end - cut) / 2, max(abs(near), 1.0)), cut + end)
        piece = piece_at(which, inner, w)
        if cut == end or not piece_value(piece, inner, t, w) < np.inf:
            if defined or piece_value(own, cut, t, w) < np.inf:
                count = add_branch(table, count, own, cut, cut, arriving, np.inf)
            arriving, defined = -np.inf, False
            continue
        low, high = inset(piece, cut, inner, t, w), inset(piece, end, inner, t, w)
        first = piece_slopes(piece, low, t, w)[0] + m * low
        last = piece_slopes(piece, high, t, w)[0] + m * high
        value, defined = piece_value(own, cut, t, w), True
        joined = cut == -FAR or meets(piece, low, cut, value, t, w)
        convex &= arriving <= first + 1e-12 * abs(first) and (count == 0 or arriving > -np.inf)
        convex &= joined or (count == 0 and not value < piece_value(piece, low, t, w))
        count = add_branch(table, count, own, cut, cut, arriving, first if joined else np.inf)
        if not joined:
            count = add_branch(table, count, piece, low, low, -np.inf, first)
        start, stop = convex_part(piece, low, high, m, t, w)
        convex &= start == low and stop == high
        if start <= stop:
            least = piece_slopes(piece, start, t, w)[0] + m * start
            most = piece_slopes(piece, stop, t, w)[0] + m * stop
            count = add_branch(table, count, piece, start, stop, least, max(least, most))
        value, arriving = piece_value(piece_at(which, end, w), end, t, w), last
        if end != FAR and not meets(piece, high, end, value, t, w):
            count, arriving = add_branch(table, count, piece, high, high, last, np.inf), -np.inf
    return count, convex
