"""A small linear program in exact rationals: coefficients here span a hundred decades."""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import fmpq

Vector = dict[int, fmpq]

_PENALTY = fmpq(10) ** 400
_MAX_PIVOTS = 2_000
_RIGHT = -1


@dataclass(frozen=True)
class Solution:
    """`x[j] = sum(inverse[j][i] * bounds[i])` for the columns in use. `prices` are by row."""

    x: Vector
    inverse: dict[int, Vector]
    prices: Vector
    feasible: bool
    bounded: bool


def minimize(columns: Sequence[Vector], costs: Vector, bounds: Sequence[fmpq]) -> Solution:
    """The least `costs . x` with `sum(x[j] * columns[j]) <= bounds` and `x >= 0`.

    The tableau has a slack for each row, then the columns. A row that 0 violates starts with a
    penalized artificial variable, of negative index. Bland's rule picks the pivots.
    """
    size = len(bounds)
    rows: list[Vector] = [{i: fmpq(1), _RIGHT: bound} for i, bound in enumerate(bounds)]
    for j, column in enumerate(columns):
        for i, entry in column.items():
            rows[i][size + j] = entry
    reduced = {size + j: cost for j, cost in costs.items()}
    basis = [i if bound >= 0 else -1 - i for i, bound in enumerate(bounds)]
    for i in (i for i in range(size) if basis[i] < 0):
        rows[i] = {j: -entry for j, entry in rows[i].items()}
        _subtract(reduced, _PENALTY, rows[i])
    bounded = _pivot_to_optimum(rows, reduced, basis)
    used = {j - size: row for j, row in zip(basis, rows, strict=True) if j >= size}
    return Solution(
        x={j: row.get(_RIGHT, fmpq(0)) for j, row in used.items()},
        inverse={j: {i: e for i, e in row.items() if 0 <= i < size} for j, row in used.items()},
        prices={i: reduced.get(i, fmpq(0)) for i in range(size)},
        feasible=all(j >= 0 or not row.get(_RIGHT) for j, row in zip(basis, rows, strict=True)),
        bounded=bounded,
    )


def _pivot_to_optimum(rows: list[Vector], reduced: Vector, basis: list[int]) -> bool:
    """Whether the cost is bounded below."""
    for _ in range(_MAX_PIVOTS):
        if (entering := min((j for j, c in reduced.items() if j >= 0 and c < 0), default=-1)) < 0:
            break
        blocking = [i for i, row in enumerate(rows) if row.get(entering, 0) > 0]
        if not blocking:
            return False
        k = min(blocking, key=lambda i: (rows[i].get(_RIGHT, 0) / rows[i][entering], basis[i]))
        pivot = {j: entry / rows[k][entering] for j, entry in rows[k].items()}
        for row in (*rows, reduced):
            if entering in row:
                _subtract(row, row[entering], pivot)
        rows[k], basis[k] = pivot, entering
    return True


def _subtract(row: Vector, factor: fmpq, other: Vector) -> None:
    for j, entry in other.items():
        if value := row.get(j, 0) - factor * entry:
            row[j] = value
        else:
            row.pop(j, None)
