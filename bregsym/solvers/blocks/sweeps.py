"""Coordinate descent on <v, H v> / 2 - <b, v> + R(v), for many rows v and a `Threshold` R."""

from typing import Any

import numpy as np

from bregsym.solvers.blocks.thresholds import Threshold
from bregsym.solvers.contract import Array
from bregsym.solvers.vectors import compiled

_TILE = 128  # Rows that are swept together, and stay in the first cache.


def sweep(
    view: Array, hessians: Array, linear: Array, threshold: Threshold, most: int, ratio: float
) -> None:
    """Sweeps `view` up to `most` times, until a sweep moves `ratio` times as far as the first."""
    settings = tuple(threshold), most, ratio**2
    hessians = np.ascontiguousarray(hessians, np.float64)
    if len(hessians) == 1 and len(view) >= 8 and view.flags.forc:
        linear = np.asarray(linear, view.dtype, order="K" if linear.flags.forc else "C")
        _sweep_tiles(*_strided(view), *_strided(linear), len(view), hessians[0], *settings)
    else:
        rows = np.array(view, np.float64, order="C")
        _sweep_rows(rows, np.ascontiguousarray(linear, np.float64), hessians, *settings)
        view[...] = rows


def _strided(matrix: Array) -> tuple[Array, int, int]:
    """The entries, and the steps between rows and between columns: one type for both orders."""
    rows, columns = matrix.shape
    down, across = (columns, 1) if matrix.flags.c_contiguous else (1, rows)
    return matrix.ravel("K"), down, across


@compiled
def _minimizer(pull: float, inverse: float, threshold: Any) -> float:
    """The x that minimizes R(x) - pull x + h x^2 / 2, with inverse = 1 / (h + 2 square)."""
    slope, lasso, _, lower, upper = threshold
    pull -= slope
    x = (pull - (-lasso if pull < -lasso else lasso if pull > lasso else pull)) * inverse
    return lower if x < lower else upper if x > upper else x


@compiled
def _flat_minimizer(x: float, threshold: Any) -> float:
    """The same where f does not depend on x. With no pull from R it stays, and may come to life."""
    slope, lasso, _, lower, upper = threshold
    if slope > lasso:
        return lower if lower > -np.inf else x
    return min(max(0.0, lower), upper) if lasso else x


@compiled
def _sweep_rows(
    rows: Array, linear: Array, hessians: Array, threshold: Any, most: int, ratio: float
) -> None:
    for i in range(len(rows)):
        v, hessian, first = rows[i], hessians[min(i, len(hessians) - 1)], 0.0
        for _ in range(most):
            moved = 0.0
            for r in range(len(v)):
                pull, old = linear[i, r] + hessian[r, r] * v[r], v[r]
                for s in range(len(v)):
                    pull -= hessian[r, s] * v[s]
                curvature = hessian[r, r] + 2 * threshold[2]
                if curvature < 1e-300:
                    v[r] = _flat_minimizer(old, threshold)
                else:
                    v[r] = _minimizer(pull, 1 / curvature, threshold)
                moved += curvature * (v[r] - old) ** 2
            first = max(first, moved)
            if not moved > ratio * first:
                break


@compiled
def _sweep_tiles(
    x: Array,
    x_row: int,
    x_column: int,
    b: Array,
    b_row: int,
    b_column: int,
    count: int,
    hessian: Array,
    threshold: Any,
    most: int,
    ratio: float,
) -> None:
    """With one H for all rows, a tile of them is transposed and each update is a vector's."""
    rank = len(hessian)
    padded = (rank + 3) // 4 * 4
    tile, linear = np.zeros((padded, _TILE)), np.zeros((rank, _TILE))
    pull, coupling = np.empty(_TILE), np.zeros((rank, padded))
    for r in range(rank):
        for s in range(rank):
            coupling[r, s] = hessian[r, s] if r != s else 0.0
    for start in range(0, count, _TILE):
        size, first = min(_TILE, count - start), 0.0
        for r in range(rank):
            for j in range(size):
                tile[r, j] = x[np.uint64((start + j) * x_row + r * x_column)]
                linear[r, j] = b[np.uint64((start + j) * b_row + r * b_column)]
        for _ in range(most):
            moved = _sweep_tile(tile, linear, pull, size, hessian, coupling, threshold)
            first = max(first, moved)
            if not moved > ratio * first:
                break
        for r in range(rank):
            for j in range(size):
                x[np.uint64((start + j) * x_row + r * x_column)] = tile[r, j]


@compiled
def _sweep_tile(
    tile: Array, linear: Array, pull: Array, size: int, hessian: Array, coupling: Array, limits: Any
) -> float:
    moved = 0.0
    for r in range(len(hessian)):
        row, curvature = tile[r], hessian[r, r] + 2 * limits[2]
        if curvature < 1e-300:
            for j in range(size):
                row[j] = _flat_minimizer(row[j], limits)
            continue
        for j in range(size):
            pull[j] = linear[r, j]
        for s in range(0, len(tile), 4):
            p, q, t, u = coupling[r, s], coupling[r, s + 1], coupling[r, s + 2], coupling[r, s + 3]
            a, b, c, d = tile[s], tile[s + 1], tile[s + 2], tile[s + 3]
            for j in range(size):
                pull[j] -= p * a[j] + q * b[j] + t * c[j] + u * d[j]
        inverse, squares = 1 / curvature, 0.0
        for j in range(size):
            new = _minimizer(pull[j], inverse, limits)
            squares += (new - row[j]) ** 2
            row[j] = new
        moved += curvature * squares
    return moved


@compiled
def push(x: Array, before: Array, inertia: float, threshold: Any) -> float:
    """Swaps x into `before`, and moves on by `inertia`, up to a bound or a kink. Returns R(x)."""
    slope, lasso, square, lower, upper = threshold
    penalty = 0.0
    for i in range(x.size):
        old = x[i]
        new = np.float64(old) + inertia * (old - before[i])
        new = 0.0 if (lasso > 0) & (new * old <= 0) else new
        new = lower if new < lower else upper if new > upper else new
        before[i], x[i] = old, new
        penalty += (slope + square * new) * new + lasso * abs(new)
    return penalty
