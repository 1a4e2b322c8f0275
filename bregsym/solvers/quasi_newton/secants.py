"""The memory of L-BFGS: recent steps s and changes y of the gradient, and the two-loop recursion.

Vectors are kept at about unit length, so that a long point's can be float32 at any scale of the
data. That halves the memory traffic, which is what the recursion costs.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from bregsym.solvers.contract import Array
from bregsym.solvers.threads import shared
from bregsym.solvers.vectors import compiled, dot, squares_of_sum

LONG = 4096
_FLAT = 1e-8  # A pair is left out if the cosine between s and y is below this.


class Secants:
    """`gain` is the multiple of the metric from which the inverse Hessian is built, or 0."""

    state = ("steps", "changes", "products", "ratios", "newest", "count", "gain")

    def __init__(self, size: int, length: int, dtype: DTypeLike) -> None:
        self.dtype: DTypeLike = np.float32 if size > LONG else dtype
        # One spare row takes a new pair before it is known to be of use.
        self.steps, self.changes = np.zeros((2, length + 1, size), self.dtype)
        self.products, self.ratios, self.alphas = np.zeros((3, length + 1))
        self.direction = np.zeros(size, self.dtype)
        self.newest = self.count = 0
        self.gain = 0.0

    def forget(self, gain: float) -> None:
        self.count, self.gain = 0, gain

    def add(self, x: Array, v: Array, x_old: Array, v_old: Array, size: float) -> bool:
        """Takes in a move, if it shows positive curvature. `size` is about |v|."""
        step = math.sqrt(squares_of_sum(x, -1.0, x_old)[0])
        if not (step > 0 and size > 0):
            return False
        row = (self.newest + 1) % len(self.steps)
        s, y = self.steps[row], self.changes[row]
        ss, sy, yy = _store(x, x_old, 1 / step, v, v_old, 1 / size, s, y)
        if not _FLAT * math.sqrt(ss * yy) < sy < math.inf:
            return False
        self.products[row], self.ratios[row] = sy, step / size
        self.newest, self.count = row, min(self.count + 1, len(self.steps) - 1)
        return True

    def fit_gain(self, metric: Callable[[Array], None]) -> None:
        """gain = <s, y> / <y, metric y> for the newest pair."""
        y, image = self.changes[self.newest], self.direction
        image[:] = y
        metric(image)
        if 0 < (length := dot(y, image)) < math.inf:
            self.gain = float(self.ratios[self.newest] * self.products[self.newest] / length)

    def solve(self, v: Array, size: float, metric: Callable[[Array], None]) -> float:
        """Makes `direction`, times the result, the quasi-Newton step for the gradient v."""
        memory = (self.steps, self.changes, self.products, self.alphas, self.newest, self.count)
        _backward(v, -1 / size, *memory, self.direction)
        metric(self.direction)
        _forward(self.ratios, 1 / self.gain, *memory, self.direction)
        return size * self.gain


@shared
@compiled
def _store(
    x: Array, x_old: Array, a: float, v: Array, v_old: Array, b: float, s: Array, y: Array
) -> tuple[float, float, float]:
    for i in range(x.size):
        s[i] = a * (x[i] - x_old[i])
    for i in range(x.size):
        y[i] = b * (v[i] - v_old[i])
    return _inner(s, s), _inner(s, y), _inner(y, y)


@compiled
def _inner(x: Array, y: Array) -> float:
    total = x.dtype.type(0)
    for i in range(x.size):
        total += x[i] * y[i]
    return float(total)


@compiled
def _add(factor: float, x: Array, out: Array) -> None:
    narrow = out.dtype.type(factor)
    for i in range(x.size):
        out[i] += narrow * x[i]


@compiled
def _backward(
    v: Array,
    unit: float,
    s: Array,
    y: Array,
    sy: Array,
    alpha: Array,
    newest: int,
    count: int,
    q: Array,
) -> None:
    for i in range(v.size):
        q[i] = unit * v[i]
    for age in range(count):
        row = (newest - age) % len(s)
        alpha[row] = _inner(s[row], q) / sy[row]
        _add(-alpha[row], y[row], q)


@compiled
def _forward(
    ratio: Array,
    unit: float,
    s: Array,
    y: Array,
    sy: Array,
    alpha: Array,
    newest: int,
    count: int,
    r: Array,
) -> None:
    for age in range(count - 1, -1, -1):
        row = (newest - age) % len(s)
        _add(alpha[row] * ratio[row] * unit - _inner(y[row], r) / sy[row], s[row], r)
