"""The arithmetic of the checker: arrays of `Series`."""

from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb, fmpq, fmpq_mat

from bregsym.checker.witness.jets import Array
from bregsym.checker.witness.series import ImpreciseError, Series, to_fraction


def each(function: Any, array: Array, dtype: type = object) -> Array:
    return np.vectorize(lambda entry: function(Series.of(entry)), otypes=[dtype])(array)


def enclosure(number: Series) -> tuple[Fraction, Fraction]:
    """Rational bounds on a number that does not depend on t."""
    if not number.is_fixed:
        raise ImpreciseError
    if (value := number.rational) is not None:
        return value, value
    ball = number.coefficient(0)
    return to_fraction(ball.lower()), to_fraction(ball.upper())


def is_psd(matrix: Array, strictly: bool = False) -> bool:
    """Of Fractions: `det(x I + M)` has no positive root if no coefficient is negative."""
    least = min(_rational_matrix(-matrix).charpoly().coeffs())
    return bool((matrix == matrix.T).all() and (least > 0 if strictly else least >= 0))


def _rational_matrix(rows: Any) -> fmpq_mat:
    return fmpq_mat([[fmpq(x.numerator, x.denominator) for x in row] for row in rows])


class Exact:
    def number(self, value: Fraction | int | arb) -> Array:
        return np.full((1,) * 5, Series.of(value), dtype=object)

    def pi(self) -> Array:
        return self.number(arb.pi())

    def sign(self, array: Array) -> Array:
        return each(Series.sign, array, int)

    def is_whole(self, array: Array) -> Array:
        return each(lambda x: x.rational is not None and x.rational.denominator == 1, array, bool)

    def equal(self, first: Array, second: Array) -> Array:
        return self.sign(first - second) == 0

    def apply(self, name: str, array: Array) -> Array:
        return each(lambda x: x.apply(name), array)

    def svals(self, array: Array) -> Array:
        """Of a matrix that is not tall. By Weyl's inequality, an error moves each by at most its
        norm, so those of a rational matrix nearby serve."""
        bounds = [[enclosure(Series.of(x)) for x in row] for row in array[:, :, 0, 0, 0]]
        near = _rational_matrix([[low for low, _ in row] for row in bounds])
        width = sum(high - low for row in bounds for low, high in row)
        roots = []
        factor: Any
        for factor, count in (near * near.transpose()).charpoly().factor()[1]:
            linear = factor.degree() == 1
            found = (
                [-factor[0] / factor[1]] if linear else [r.real for r, _ in factor.complex_roots()]
            )
            roots += [(Series.of(root), count) for root in found]
        roots.sort(key=lambda pair: enclosure(pair[0]), reverse=True)
        if any((large - small).sign() <= 0 for (large, _), (small, _) in pairwise(roots)):
            raise ImpreciseError
        error = Series.of(arb(0, 1)) * width
        values = [
            (x ** Fraction(1, 2) if x.sign() else x) + error for x, n in roots for _ in range(n)
        ]
        return np.array(values, dtype=object).reshape(-1, 1, 1, 1, 1)
