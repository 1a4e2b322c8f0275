"""Turns a user's linear operator into an Operator, and tests what is declared of it by probes."""

import math
from collections import deque
from collections.abc import Mapping
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from bregsym.errors import InputError
from bregsym.language.declarations import Declaration
from bregsym.solvers.contract import Array
from bregsym.solvers.inputs.operator import Operator, estimated_norm

_SEARCH = 3  # Columns and rows that are read in each search for a negative entry.
_NARROW = 64
_KEPT = 3


class _Product:
    """One direction of an operator. It keeps its last results, and reuses them by linearity."""

    def __init__(self, name: str, function: Any, length: int) -> None:
        self.name, self.function, self.length = name, function, length
        self.kept: deque[tuple[Array, Array]] = deque(maxlen=_KEPT)
        self.eps, self.nonnegative = 0.0, False

    def __call__(self, vector: Array) -> Array:
        for known, kept in self.kept:
            if np.array_equal(known, vector):
                return kept.copy()
        image = self._extrapolated(vector)
        if image is None:
            image = self._apply(np.array(vector, float))
        if self.nonnegative and vector.min() >= 0:
            np.maximum(image, 0, out=image)  # An FFT rounds zeros to either side.
        self.kept.appendleft((vector.copy(), image))
        return image.copy()

    def _extrapolated(self, vector: Array) -> Array | None:
        """The product for a + w (a - b), which inertia asks for, from those for a and b."""
        sample = slice(None, None, len(vector) // 64 + 1)
        for (a, image_a), (b, image_b) in combinations(self.kept, 2):
            move = a[sample] - b[sample]
            weight = (vector[sample] - a[sample]) @ move / (move @ move or 1.0)
            if 0 < weight <= 1 and all(
                _equal(a[k] + weight * (a[k] - b[k]), vector[k], abs(a[k]) + abs(b[k]))
                for k in (sample, ...)
            ):
                return image_a + weight * (image_a - image_b)
        return None

    def _apply(self, vector: Array) -> Array:
        try:
            image = np.asarray(self.function(vector))
        except (NotImplementedError, ValueError) as error:
            raise InputError(f"the product with {self.name} failed: {error!r:.200}") from error
        if image.dtype.kind not in "biuf" or image.size != self.length:
            raise InputError(
                f"the product with {self.name} has {image.size} entries of the type {image.dtype}, "
                f"and {self.length} real numbers are needed."
            )
        self.eps = float(np.finfo(np.result_type(image, np.float32)).eps)
        return np.array(image, float).reshape(-1)


def _equal(first: Array, second: Array, sizes: Array) -> bool:
    return bool(np.all(abs(first - second) <= 8 * np.finfo(float).eps * sizes))


def read_operator(name: str, value: Any, kind: Declaration, bound: Any = None) -> Operator:
    """`bound` is the user's bound on the spectral norm, if there is one."""
    if kind.ndim != 2 or kind.incomplete:
        raise InputError(
            f"{name} is declared {kind}, and an operator can only be a complete matrix."
        )
    if isinstance(value, Operator):  # `compare` reads the data once for all its runs.
        return value
    rows, columns = shape = tuple(map(int, value.shape))
    if not (rows and columns):
        raise InputError(f"{name} is empty: its shape is {shape}.")
    if bound is not None and not (isinstance(bound, Real) and 0 <= float(bound) < math.inf):
        raise InputError(f"opnorms: {name} must be a finite number from 0 up, not {bound!r:.80}.")
    products = _Product(name, value.matvec, rows), _Product(f"{name}.T", value.rmatvec, columns)
    operator = Operator(name, shape, *products, math.inf if bound is None else float(bound))
    random = np.random.default_rng(0)
    _test_products(operator, kind, random.normal(size=columns), random.normal(size=rows))
    if kind.nonnegative:
        _test_signs(operator, kind, random)
        products[0].nonnegative = products[1].nonnegative = True
    if kind != Declaration(2):
        operator.probed[f"{name} is a {kind}"] = None
    if bound is not None:
        if (least := estimated_norm(operator)) > bound:
            raise InputError(
                f"opnorms: the spectral norm of {name} is {least:.6g} or more, not {bound}."
            )
        operator.probed[f"opnorm({name}) <= {bound:g}"] = None
    return operator


def probe_notes(data: Mapping[str, Any]) -> list[str]:
    """What a run on these data has taken on trust."""
    facts = [
        fact for value in data.values() if isinstance(value, Operator) for fact in value.probed
    ]
    return [
        f"An operator's entries cannot be read, so this was only probed: {'; '.join(facts)}."
    ] * bool(facts)


def _test_products(operator: Operator, kind: Declaration, x: Array, y: Array) -> None:
    """The dot-product test, <A x, y> = <x, A.T y>, and the like for a symmetric or psd kind."""
    name, image, back = operator.name, operator @ x, operator.T @ y
    if not (np.isfinite(image).all() and np.isfinite(back).all()):
        raise InputError(f"a product with {name} is NaN or infinite.")
    tolerance = math.sqrt(max(operator.forward.eps, operator.backward.eps))
    size = float(np.linalg.norm(image) + np.linalg.norm(back))
    if not abs(image @ y - x @ back) <= tolerance * size:
        raise InputError(
            f"the rmatvec of {name} is not the transpose of its matvec: for random x and y, "
            f"<{name} x, y> is {image @ y:.9g} and <x, {name}.T y> is {x @ back:.9g}."
        )
    operator.probed[f"rmatvec is the transpose of {name}"] = None
    if kind.symmetric and (x.size != y.size or abs(operator @ y - back).max() > tolerance * size):
        raise InputError(f"{name} is declared {kind}, but it differs from its transpose.")
    if kind.psd:  # The least eigenvalue on a small Krylov space.
        basis = (x / np.linalg.norm(x))[:, None]
        while basis.shape[1] < min(len(x), 8):
            basis = np.linalg.qr(np.column_stack([basis, operator @ basis[:, -1]]))[0]
        values = np.linalg.eigvalsh(basis.T @ (operator @ basis))
        if values[0] < -tolerance * abs(values).max():
            raise InputError(f"{name} is declared psd, but it has a negative eigenvalue.")


def _test_signs(operator: Operator, kind: Declaration, random: np.random.Generator) -> None:
    """Reads a narrow matrix whole. In any other, it follows the least entries from line to line."""

    def least(turned: bool, line: int) -> int:
        matrix = operator.T if turned else operator
        entries = matrix @ np.eye(1, matrix.shape[1], line)[0]
        at, rounding = int(np.argmin(entries)), 1000 * matrix.forward.eps * abs(entries).max()
        if entries[at] < -rounding or (kind.positive and entries[at] == 0):
            place = f"{operator.name}[{line}, {at}]" if turned else f"{operator.name}[{at}, {line}]"
            raise InputError(f"{place} is {entries[at]:g}, but it is declared {kind}.")
        return at

    if (width := min(operator.shape)) <= _NARROW:
        for line in range(width):
            least(operator.shape[0] == width, line)
        return
    for turned, matrix in ((True, operator), (False, operator.T)):
        line = int(np.argmin(matrix @ random.random(matrix.shape[1]) ** 16))  # A few heavy weights.
        for step in range(_SEARCH):
            line = least(turned ^ bool(step % 2), line)
