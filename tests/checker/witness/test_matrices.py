"""Witnesses with `logdet`, `inv`, `diag` and posdef matrices."""

from fractions import Fraction

import pytest
import sympy
from flint import ctx

from bregsym import Problem
from bregsym.checker.claim import Claim, InvalidProofError
from bregsym.checker.domain import check_domain
from bregsym.checker.witness.rule import measure

POINT, DIRECTION = [[2, 1, 0], [1, 3, -1], [0, -1, 1]], [[1, 2, 0], [2, -1, 1], [0, 1, 3]]
WIDE = [[1, 2, 0], [0, 1, 1]]


def texts(array):
    return [texts(part) for part in array] if isinstance(array, list) else str(array)


def second_derivative(smooth, point=POINT, direction=DIRECTION, kind="posdef matrix", **keys):
    data = keys.pop("values", {"A": WIDE})
    keys = {"data": {"A": "matrix"}, **keys}
    problem = Problem(smooth=smooth, kernel="norm(X)**2", variables={"X": kind}, **keys)
    proof = {
        "rule": "witness",
        "data": {name: texts(value) for name, value in data.items()},
        "point": {"X": texts(point)},
        "direction": {"X": texts(direction)},
    }
    with ctx.workprec(200):
        return measure(Claim(problem, "unbounded", "upper", None), proof).smooth.rational


@pytest.mark.parametrize(
    ("smooth", "reference"),
    [
        ("logdet(A @ X @ A.T)", lambda A, X: sympy.log((A * X * A.T).det())),
        ("trace(A @ inv(X) @ A.T)", lambda A, X: (A * X.inv() * A.T).trace()),
        ("logdet(inv(X) + A.T @ A)", lambda A, X: sympy.log((X.inv() + A.T * A).det())),
        ("sum(log(diag(X))) + sum(A)", lambda A, X: sympy.log(sympy.prod(X.diagonal()))),
    ],
)
def test_second_derivatives_are_exact(smooth, reference):
    e = sympy.Symbol("e")
    along = reference(sympy.Matrix(WIDE), sympy.Matrix(POINT) + e * sympy.Matrix(DIRECTION))
    assert second_derivative(smooth) == Fraction(str(along.diff(e, 2).subs(e, 0)))


@pytest.mark.parametrize(
    ("smooth", "changes", "message"),
    [
        ("logdet(X)", {"point": DIRECTION}, "does not hold"),
        ("norm(X)**2", {"direction": [[0, 1, 0], [0, 0, 0], [0, 0, 0]]}, "symmetric"),
        ("logdet(A @ X @ A.T)", {"values": {"A": [[1, 1, 0], [2, 2, 0]]}}, "undefined"),
        ("logdet(X)", {"kind": "matrix"}, "whole domain"),
        ("logdet(X - eye(X) / 100)", {}, "whole domain"),
        ("logdet(X - A.T @ A / 100)", {}, "whole domain"),
        ("logdet(X @ X.T)", {"kind": "matrix"}, "whole domain"),
        ("logdet(diag(X))", {"kind": "vector", "point": [1], "direction": [1]}, "whole domain"),
        ("trace(X)", {"data": {"A": "posdef matrix"}, "values": {"A": [[1, 1], [1, 1]]}}, "kind"),
    ],
)
def test_what_is_not_admissible(smooth, changes, message):
    with pytest.raises(InvalidProofError, match=message):
        second_derivative(smooth, **changes)


@pytest.mark.parametrize("condition", ["logdet(X) > 0", "trace(inv(X)) < 1"])
def test_a_spectral_bound_is_open_among_symmetric_matrices_only(condition):
    check_domain(Problem(domain=[condition], variables={"X": "posdef matrix"}))
    with pytest.raises(InvalidProofError, match="not provably open"):
        check_domain(Problem(domain=[condition], variables={"X": "matrix"}))


def test_a_linear_matrix_inequality_is_a_domain():
    keys = {"variables": {"x": "vector"}, "data": {"A": "matrix", "C": "symmetric matrix"}}
    check_domain(Problem(domain=["posdef(C - A @ diag(x) @ A.T) > 0"], **keys))
    for matrix in ("A - diag(x)", "diag(x**2) - C"):
        with pytest.raises(InvalidProofError, match="not provably convex"):
            check_domain(Problem(domain=[f"posdef({matrix}) > 0"], **keys))
