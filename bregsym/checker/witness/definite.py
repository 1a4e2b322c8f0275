"""Shows, for given data, that a matrix is positive definite on the whole domain.

The null space of a sum of positive semidefinite matrices is the intersection of theirs. That of
`B @ M @ B.T` holds the v for which `B.T @ v` is in the null space of M.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from bregsym.checker.witness.evaluation import Evaluation
from bregsym.checker.witness.exact import each, is_psd
from bregsym.checker.witness.jets import Array
from bregsym.language.problem import Problem
from bregsym.language.tree import Node, definite_matrix
from bregsym.model.spelling import blocks_in, respell
from bregsym.model.symmetry import read_congruence


class _NotShownError(Exception):
    pass


def stays_definite(
    problem: Problem, at: Evaluation, ranges: Callable[[Node], Array], matrix: Node
) -> bool:
    """`ranges` gives intervals that hold the entries of a tree throughout the domain."""
    given = [respell(problem, m) for c in problem.domain if (m := definite_matrix(c))]

    def constant(node: Node) -> Array:
        value = each(lambda x: x.rational, at.jet(node).value[:, :, 0, 0, 0])
        if any(entry is None for entry in value.flat):
            raise _NotShownError
        return value

    def indicator(node: Node) -> list[int]:
        """For entries that are never negative, 1 for those that are never 0."""
        if any(interval.low < 0 for interval in ranges(node).flat):
            raise _NotShownError
        return [int(interval.positive) for interval in ranges(node).flat]

    def support(node: Node) -> Array:
        """A psd matrix whose null space holds that of `node`, which is shown to be psd."""
        size = at.jet(node).size[0]
        if any(part.mask for part in node.walk()) or len(node.shape) != 2:
            raise _NotShownError
        if node.op == "inv" or node in given:
            return _identity(size)
        if not blocks_in(problem, node) and is_psd(value := constant(node)):
            return value
        match node.op, node.args:
            case _ if size == 1:
                return _identity(1) * indicator(node)
            case "diag", [vector]:
                return _identity(size) * indicator(vector)
            case "+", [a, b]:
                return support(a) + support(b)
            case ("*", [scale, a]) | ("*" | "/", [a, scale]) if not scale.shape:
                return support(a) * indicator(scale)
        if not (congruence := read_congruence(problem, node)):
            raise _NotShownError
        outer, middle = congruence
        inner = support(middle) if middle else _identity(at.jet(outer).size[1])
        if blocks_in(problem, outer):
            return 0 * _identity(size)
        return constant(outer) @ inner @ constant(outer).T

    try:
        return is_psd(support(respell(problem, matrix)), strictly=True)
    except _NotShownError:
        return False


def _identity(size: int) -> Array:
    return np.array([[Fraction(int(i == j)) for j in range(size)] for i in range(size)], object)
