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
        s, y, q, alphas = self.steps, self.changes, self.direction, self.alphas
        memory = (self.products, alphas, self.newest, self.count)
        _recurse(True, v, -1 / size, s, y, *memory, q)
        metric(q)
        alphas *= self.ratios
        _recurse(False, v, -1 / self.gain, y, s, *memory, q)
        return size * self.gain


@shared
@compiled
def _store(
    x: Array, x_old: Array, a: float, v: Array, v_old: Array, b: float, s: Array, y: Array
) -> tuple[float, float, float]:
    ss = sy = yy = s.dtype.type(0)
    for i in range(x.size):
        s[i], y[i] = a * (x[i] - x_old[i]), b * (v[i] - v_old[i])
    for i in range(x.size):
        ss, sy, yy = ss + s[i] * s[i], sy + s[i] * y[i], yy + y[i] * y[i]
    return ss, sy, yy


@compiled
def _recurse(
    backward: bool,
    v: Array,
    unit: float,
    tested: Array,
    added: Array,
    sy: Array,
    c: Array,
    newest: int,
    count: int,
    q: Array,
) -> None:
    """Either loop of the recursion. The backward one starts from q = unit v, and fills c."""
    for i in range(q.size if backward else 0):
        q[i] = unit * v[i]
    for k in range(count):
        row = np.uint64((newest - (k if backward else count - 1 - k)) % len(sy))
        product = q.dtype.type(0)
        for i in range(q.size):
            product += tested[row, i] * q[i]
        c[row] = (0.0 if backward else unit * c[row]) - product / sy[row]
        factor = q.dtype.type(c[row])
        for i in range(q.size):
            q[i] += factor * added[row, i]
