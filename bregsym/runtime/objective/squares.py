"""A least squares term weight * |scale * L @ X @ R.T + rest|^2, as a function of the block X."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.arrays import Pattern, densified, in_double, joint_norm
from bregsym.runtime.base import Array, fast
from bregsym.runtime.objective.dense_fit import inner_product
from bregsym.runtime.objective.products import padded_rows, times_thin
from bregsym.runtime.rows import load_row, row_axpy, row_dot, store_row, zero_row
from bregsym.runtime.spectral import opnorm_bound


class Side:
    """L or R, from its factors. With none it is the identity, and `matrix` is None."""

    def __init__(self, *factors: Any) -> None:
        self.matrix: Any = reduce(lambda inner, outer: outer @ inner, factors) if factors else None
        self.present = bool(factors)

    @cached_property
    def gram(self) -> Array:
        exact = in_double(self.matrix)
        return densified(exact.T @ exact)

    @cached_property
    def has_small_gram(self) -> bool:
        return bool(self.matrix.shape[1] ** 2 <= max(self.matrix.size, 4096))

    @cached_property
    def square_norm(self) -> float:
        """An upper bound on opnorm(matrix)**2."""
        if not self.present:
            return 1.0
        if self.matrix.shape[1] > 256:
            return float(opnorm_bound(self.matrix) ** 2)
        rounding = sum(self.matrix.shape) * np.finfo(float).eps * self.gram.trace()
        return float(np.linalg.eigvalsh(self.gram)[-1] + rounding)

    @cached_property
    def dominant(self) -> Array:
        """A column d for which diag(d) - gram is diagonally dominant."""
        if not self.present:
            return np.ones((1, 1))
        if self.has_small_gram:
            return abs(self.gram).sum(axis=1, keepdims=True)
        sizes = abs(self.matrix)
        return sizes.T @ (sizes @ np.ones((sizes.shape[1], 1)))

    def push(self, x: Array) -> Array:
        return self.matrix @ x if self.present else x

    def pull(self, y: Any) -> Any:
        if self.present and (sparse.issparse(y) or y.size > self.matrix.size):
            return times_thin(y.T, self.matrix).T
        return self.matrix.T @ y if self.present else y

    def gram_times(self, x: Array) -> Array:
        return self.gram @ x if self.present and self.has_small_gram else self.pull(self.push(x))


class Square:
    """The term on all entries: <X, H X> / 2 - <B, X> + c, where H is made of Gram matrices.

    `given` loads its parts. What depends on the data alone is computed once.
    """

    masked = False

    def __init__(self) -> None:
        self.kept: dict[str, tuple[Any, Any]] = {}

    def recall(self, key: str, make: Callable[..., Any], *parts: Any) -> Any:
        """make(*parts), unless these very objects came last time. Blocks come as new views."""
        before, result = self.kept.get(key, (None, None))
        if before is None or any(a is not b for a, b in zip(before, parts, strict=True)):
            self.kept[key] = parts, (result := make(*parts))
        return result

    def given(self, weight: Any, scale: Any, left: Any, right: Any, rest: Any) -> "Square":
        self.weight, self.scale, self.rest = float(weight), float(scale), rest
        self.curvature = 2 * self.weight * self.scale**2
        self.left, self.right = self.recall("L", Side, *left), self.recall("R", Side, *right)
        return self

    def linear(self, x: Array) -> Array:
        """B, which may be kept for the next call and must not be changed."""
        if self.rest is None:
            return np.zeros_like(x)
        half = self.recall("rest @ R", times_side, self.rest, self.right)
        pulled = densified(self.recall("L.T @ rest @ R", Side.pull, self.left, half))
        factor = -2 * self.weight * self.scale
        return pulled if factor == 1 else factor * pulled

    def curved(self, x: Array) -> Array:
        """H X."""
        return self.curvature * self.left.gram_times(self.right.gram_times(x.T).T)

    def gradient(self, x: Array) -> Array:
        return self.curved(x) - self.linear(x)

    def value(self, x: Array) -> tuple[float, float]:
        """The value, and the size of what cancels in it."""
        fixed = 0.0 if self.rest is None else self.recall("|rest|", joint_norm, self.rest) ** 2
        squares = inner_product(x, self.curved(x)) / 2 + self.weight * float(fixed)
        return squares - inner_product(x, self.linear(x)), squares

    def lipschitz(self) -> float:
        return self.curvature * self.left.square_norm * self.right.square_norm

    def majorant(self, x: Array) -> Array:
        return self.curvature * self.left.dominant * self.right.dominant.T

    def lines(self, x: Array, by_columns: bool, part: slice) -> tuple[Array, Array]:
        """H and B for some rows of X, if L is the identity; or for columns, if R is."""
        side, linear = (self.left, self.linear(x).T) if by_columns else (self.right, self.linear(x))
        gram = side.gram if side.present else np.eye(linear.shape[1])
        return self.curvature * gram[None], linear[part]

    def flat(self, x: Array) -> tuple[Array, Array]:
        """H and B for X as one vector."""
        sides = zip((self.left, self.right), x.shape, strict=True)
        grams = [side.gram if side.present else np.eye(size) for side, size in sides]
        return self.curvature * np.kron(*grams), self.linear(x)


def times_side(matrix: Any, side: Side) -> Any:
    return times_thin(matrix, side.matrix) if side.present else matrix


@fast
def row_residuals(
    starts: Array, columns: Array, entries: Array, left: Array, right: Array, out: Array, quads: Any
) -> float:
    """out = E @ right, where E is left @ right.T + entries on their pattern. Returns |E|^2."""
    total = 0.0
    for i in range(len(left)):
        u, du = load_row(left, i, quads), zero_row(left, quads)
        for entry in range(starts[i], starts[i + 1]):
            z = load_row(right, columns[entry], quads)
            residual = row_dot(u, z) + entries[entry]
            total += np.float64(residual) ** 2
            du = row_axpy(residual, z, du)
        store_row(out, i, du)
    return total


@fast
def row_grams(
    starts: Array, columns: Array, entries: Array, right: Array, rank: int, out: Array, quads: Any
) -> None:
    """For each row of a pattern, rank + 1 rows of `out`: the sums of z z' and of entry * z."""
    for i in range(len(starts) - 1):
        for a in range(rank + 1):
            total = zero_row(right, quads)
            for entry in range(starts[i], starts[i + 1]):
                j = columns[entry]
                weight = right[j, a] if a < rank else entries[entry]
                total = row_axpy(weight, load_row(right, j, quads), total)
            store_row(out, i * (rank + 1) + a, total)


class ObservedRows:
    """An incomplete matrix, with its index arrays as the compiled passes take them."""

    def __init__(self, rest: Any, turned: bool) -> None:
        matrix = (rest.T if turned else rest).tocsr()
        self.starts, self.entries = matrix.indptr.astype(np.uint64), matrix.data
        self.columns = matrix.indices.astype(np.uint32)
        self.ones = Pattern(matrix).fill(np.ones_like(matrix.data))


class ObservedSquare(Square):
    """The term on the observed entries of `rest`. It is transposed if R is the identity."""

    masked = True

    def given(self, weight: Any, scale: Any, left: Any, right: Any, rest: Any) -> Square:
        super().given(weight, scale, left, right, rest)
        self.turned = not right
        self.outer, inner = (self.right, self.left) if self.turned else (self.left, self.right)
        self.rows = self.recall("rows", ObservedRows, rest, self.turned)
        self.inner, self.rank = inner, inner.matrix.shape[1]
        self.factor = padded_rows(densified(inner.matrix), self.rows.entries.dtype)
        self.quads = (0,) * (self.factor.shape[1] // 4)
        return self

    def turn(self, x: Array) -> Array:
        return x.T if self.turned else x

    def residuals(self, left: Array, right: Array, entries: Array) -> tuple[float, Array]:
        rows, left = self.rows, padded_rows(left, right.dtype)
        out = np.empty_like(left)
        total = row_residuals(rows.starts, rows.columns, entries, left, right, out, self.quads)
        return total, out[:, : self.rank]

    def at(self, x: Array) -> tuple[float, Array]:
        left = self.scale * self.outer.push(self.turn(x))
        return self.residuals(left, self.factor, self.rows.entries)

    def gradient(self, x: Array) -> Array:
        return self.turn(2 * self.weight * self.scale * self.outer.pull(self.at(x)[1]))

    def value(self, x: Array) -> tuple[float, float]:
        return self.weight * self.at(x)[0], 0.0

    def lipschitz(self) -> float:
        """No row's Gram matrix has an eigenvalue above its trace, or above the whole one's."""
        exact = in_double(self.factor)
        trace = float((self.rows.ones @ np.vecdot(exact, exact)).max()) * (1 + 1e-9)
        return self.curvature * self.outer.square_norm * min(trace, self.inner.square_norm)

    def majorant(self, x: Array) -> Array:
        """H applied to ones, with each factor replaced by its absolute values."""
        sizes = Side(abs(self.outer.matrix)) if self.outer.present else self.outer
        left, zeros = sizes.push(np.ones_like(self.turn(x))), np.zeros_like(self.rows.entries)
        return self.turn(
            self.curvature * sizes.pull(self.residuals(left, abs(self.factor), zeros)[1])
        )

    def lines(self, x: Array, by_columns: bool, part: slice) -> tuple[Array, Array]:
        rows, rank = self.rows, self.rank
        starts = rows.starts[part.start : part.stop + 1]
        out = np.empty(((len(starts) - 1) * (rank + 1), self.factor.shape[1]), self.factor.dtype)
        row_grams(starts, rows.columns, rows.entries, self.factor, rank, out, self.quads)
        sums = out.reshape(len(starts) - 1, rank + 1, -1)[:, :, :rank]
        return self.curvature * sums[:, :rank], (-2 * self.weight * self.scale) * sums[:, rank]

    def flat(self, x: Array) -> tuple[Array, Array]:
        outer = densified(self.outer.matrix)
        grams, linear = self.lines(x, False, slice(0, len(outer)))
        hessian = np.tensordot(outer[:, :, None] * outer[:, None, :], grams, (0, 0))
        return hessian.transpose(0, 2, 1, 3).reshape(x.size, x.size), outer.T @ linear


class ObservedEntries(Square):
    """The term on the observed entries of `rest`, where L and R are both the identity."""

    masked = True

    def given(self, weight: Any, scale: Any, left: Any, right: Any, rest: Any) -> Square:
        self.pattern = self.recall("pattern", lambda m: Pattern(sparse.csr_array(m)), rest)
        return super().given(weight, scale, left, right, rest)

    def curved(self, x: Array) -> Array:
        return self.curvature * self.pattern.fill(self.pattern.take(x)).toarray()
