"""Singular values, and upper bounds on the largest."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from bregsym.runtime.arrays import densified, in_double, joint_norm
from bregsym.runtime.base import Array


class Decomposition:
    """A matrix's singular values and vectors. They are NaN if the matrix is not finite."""

    def __init__(self, matrix: Any) -> None:
        matrix = densified(matrix)
        finite = np.isfinite(matrix).all()
        parts = np.linalg.svd(matrix if finite else np.zeros_like(matrix), full_matrices=False)
        self.left, values, self.right = parts
        noise = 8 * max(matrix.shape) * np.finfo(values.dtype).eps * values[0]
        self.values = np.where(values > noise, values, 0.0) if finite else values + np.nan

    def rank(self) -> Any:
        return np.sign(self.values).sum(dtype=float)

    def recomposed(self, values: Array) -> Array:
        """The matrix with the same singular vectors, and these values."""
        return (self.left * values) @ self.right


def top_eigenpair(apply: Callable[[Array], Array], size: int) -> tuple[float, Array]:
    """The largest eigenvalue of a positive semidefinite map, from below, by restarted Lanczos."""
    vector = np.random.default_rng(0).random(size) + 0.5
    basis = np.empty((min(size, 40), size))
    for _ in range(min(3 + 2_000_000 // size, 50)):
        projection = np.zeros((len(basis), len(basis)))
        for k in range(len(basis)):
            basis[k] = vector / np.linalg.norm(vector)
            vector, known = apply(basis[k]), basis[: k + 1]
            for _ in range(2):  # Once leaves too much of the basis in the new vector.
                overlaps = known @ vector
                vector = vector - overlaps @ known
                projection[k, : k + 1] += overlaps
            values, vectors = np.linalg.eigh(projection[: k + 1, : k + 1])
            if np.linalg.norm(vector) * abs(vectors[-1, -1]) <= 1e-12 * values[-1]:
                return float(values[-1]), vectors[:, -1] @ known
        vector = vectors[:, -1] @ basis
    return float(values[-1]), vector


def at_unit_scale(norm: Callable[[Any], float], matrix: Any) -> Any:
    """norm(matrix), from a tall matrix in float64 whose powers neither overflow nor underflow."""
    matrix = in_double(matrix.T if matrix.shape[0] < matrix.shape[1] else matrix)
    size = joint_norm(matrix)
    if not 0 < size < np.inf:
        return size
    exponent = 0 if 1e-30 < size < 1e30 else max(math.frexp(size)[1], -1000)
    return np.ldexp(norm(matrix * 2.0**-exponent if exponent else matrix), exponent)


def spectral_norm(matrix: Any) -> Any:
    """The largest singular value, to rounding."""

    def norm(tall: Any) -> float:
        wide = tall.T
        return math.sqrt(top_eigenpair(lambda v: wide @ (tall @ v), tall.shape[1])[0])

    return at_unit_scale(norm, matrix)


def perron_bounds(tall: Any) -> tuple[float, float]:
    """Bounds on opnorm(tall)**2 for a nonnegative matrix, from below and from above.

    For G >= 0 and any v > 0, no eigenvalue of G exceeds max (G v) / v (Collatz and Wielandt).
    """
    wide = tall.T
    lower, vector = top_eigenpair(lambda v: wide @ (tall @ v), tall.shape[1])
    upper = float((wide @ (tall @ np.ones(tall.shape[1]))).max())
    for _ in range(100):  # Power steps mend the entries that were too small to be accurate.
        vector = np.maximum(abs(vector), 1e-200)
        image = wide @ (tall @ vector)
        upper = min(upper, float((image / vector).max()))
        if upper <= lower * (1 + 1e-9):
            break
        vector = image / image.max()
    return lower, upper * (1 + 2 * sum(tall.shape) * np.finfo(float).eps)


def gram_bound(tall: Any) -> float:
    """A bound t on opnorm(tall)**2, shown by a Cholesky factor of t I - tall.T @ tall."""
    gram, (rows, size) = densified(tall.T @ tall), tall.shape
    lower, _ = top_eigenpair(lambda v: gram @ v, size)
    trace, diagonal = gram.trace(), gram.diagonal().copy()
    # What rounding can hide in the Gram matrix and in its factor.
    hidden = np.finfo(float).eps / 2 * (rows * trace + (size + 2) ** 2 * lower)
    np.negative(gram, out=gram)
    for margin in (1e-11, 1e-9, 1e-6, 1e-3, 1e-1, 1.0):
        np.fill_diagonal(gram, lower * (1 + margin) - diagonal)
        try:
            np.linalg.cholesky(gram)
        except np.linalg.LinAlgError:
            continue
        return (lower + hidden) * (1 + margin)
    return trace + hidden


def proved_norm(tall: Any) -> float:
    """The best upper bound on the spectral norm that is affordable."""
    size = tall.shape[1]
    stored = tall.data if sparse.issparse(tall) else tall
    one_sign = stored.min() >= 0 or stored.max() <= 0  # Then tall.T @ tall is nonnegative.
    affordable = size <= 4096 or size * size <= stored.size
    if one_sign or not affordable:
        lower, upper = perron_bounds(tall if one_sign else abs(tall))
        if not affordable or upper <= lower * (1 + 2e-9):
            return math.sqrt(upper)
    return math.sqrt(gram_bound(tall))


def rough_norm(tall: Any) -> float:
    """One step of the power method."""
    image = tall @ np.random.default_rng(0).random(tall.shape[1])
    length = joint_norm(image)
    return float(joint_norm(tall.T @ image) / length if length else joint_norm(tall))


def opnorm_bound(matrix: Any, tight: bool = True) -> Any:
    """An upper bound on the spectral norm. Without `tight`, only a quick estimate of it.

    The bound is within about 1e-9 of the norm, except for a sparse matrix of mixed signs with more
    than 4096 rows and columns: there it is the norm of the absolute values.
    """
    return at_unit_scale(proved_norm if tight else rough_norm, matrix)
