"""The proximal map and the kernel of a positive definite block, which act on its eigenvalues."""

import math
from typing import Any

import numpy as np

from bregsym.runtime.base import Array
from bregsym.runtime.steps.distances import Separable
from bregsym.runtime.steps.magnitudes import Wrapper


def eigenpairs(x: Array) -> tuple[Array, Array]:
    """Those of the symmetric part. The values are NaN if the matrix is not finite."""
    if not np.isfinite(x).all():
        return np.full(len(x), np.nan), np.eye(len(x))
    return np.linalg.eigh(np.add(x, x.T, dtype=np.float64) / 2)


def with_eigenvalues(vectors: Array, values: Array) -> Array:
    matrix = (vectors * values) @ vectors.T
    return (matrix + matrix.T) / 2


class Eigenvalues(Wrapper):
    """A penalty on the eigenvalues. By Fan's inequality, the vectors are those of v."""

    def __init__(self, inner: Any, dtype: Any) -> None:
        self.inner, self.eps = inner, float(np.finfo(dtype).eps)

    def load(self, v: Array) -> None:
        self.v = v
        values, self.vectors = eigenpairs(v)
        self.inner.load(values)

    def write(self, m: Any, out: Array) -> None:
        """An eigenvalue within rounding of 0 is raised, so that the matrix stays definite."""
        values = self.shrunk(m)
        least = self.rounding(values)
        out[...] = with_eigenvalues(self.vectors, np.maximum(values, least))

    def rounding(self, values: Array) -> float:
        return max(8 * self.eps * math.sqrt(len(values)), 2e-14 * len(values)) * values.max()

    def value(self, x: Array, slack: float) -> float:
        values = eigenpairs(x)[0]
        if values[0] <= 0 or abs(x - x.T).max() > slack * values[-1]:
            return math.inf
        rounding = 2 * len(values) * self.rounding(values) / values[0]
        return self.inner.value(values, max(slack, min(rounding, math.sqrt(slack))))


class SpectralKernel(Separable):
    """The kernel sum(k(eigenvalues of x)).

    Its Bregman distance is the sum, over each eigenvalue of x and each of y, of their distance
    times the squared inner product of their vectors.
    """

    def value(self, x: Array) -> float:
        return self.of_magnitudes(eigenpairs(x)[0])

    def of_magnitudes(self, x: Array) -> float:
        return Separable.value(self, x)

    def gradient(self, x: Array) -> Array:
        values, vectors = eigenpairs(x)
        return with_eigenvalues(vectors, np.where(values > 0, self.apply(1, values), np.nan))

    def distance(self, x: Array, y: Array) -> float:
        (new, left), (old, right) = eigenpairs(x), eigenpairs(y)
        if self.outside(new) or self.outside(old):
            return math.inf
        return self.apply(2, *np.meshgrid(new, old, indexing="ij"), (left.T @ right) ** 2)
