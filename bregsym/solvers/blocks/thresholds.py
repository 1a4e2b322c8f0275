"""Regularizers made of l1 and l2 terms and bounds, whose prox is a clipped soft threshold."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from bregsym.language.numeric import evaluate
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.terms import blocks_in, is_nonnegative, read_terms


class Threshold(NamedTuple):
    """R(x) = sum(slope x + lasso |x| + square x^2), for lower <= x <= upper."""

    slope: float = 0.0
    lasso: float = 0.0
    square: float = 0.0
    lower: float = -math.inf
    upper: float = math.inf

    @property
    def is_ridge(self) -> bool:
        return self == Threshold(square=self.square)


@lru_cache(maxsize=64)
def read_thresholds(problem: Problem) -> dict[str, list[tuple[str, Node]]]:
    """For each block that has such a regularizer, the formulas that make up its fields."""
    found: dict[str, list[tuple[str, Node]]] = {name: [] for name in problem.variables}
    for field, block, formula in (*_penalties(problem), *_bounds(problem)):
        if field and block.name in found:
            found[block.name].append((field, formula))
        else:
            for name in blocks_in(problem, block) or problem.variables:
                found.pop(name, None)
    return found


def thresholds_on(problem: Problem, data: Mapping[str, Any]) -> dict[str, Threshold]:
    """`read_thresholds`, with the numbers that these data give."""
    thresholds = {}
    for name, formulas in read_thresholds(problem).items():
        fields = Threshold()._asdict()
        for field, formula in formulas:
            pair = fields[field], evaluate(formula, data)
            fields[field] = {"lower": max, "upper": min}.get(field, math.fsum)(pair)
        thresholds[name] = Threshold(**fields)
    return thresholds


def _penalties(problem: Problem) -> Iterator[tuple[str | None, Node, Node]]:
    """Each term's field, or None; the node that must be a block; and its weight."""
    for term in read_terms(problem, problem.regularizer) if problem.regularizer else ():
        node = term.entries
        field = "square" if term.squared else "lasso" if node.op == "abs" else "slope"
        plain = is_nonnegative(problem, term.weight) and not _needs_block(problem, term.weight)
        yield field if plain else None, node.args[0] if field == "lasso" else node, term.weight


def _needs_block(problem: Problem, formula: Node) -> bool:
    """Whether a formula needs a block, if only for its size."""
    return not formula.names <= problem.data.keys()


def _bounds(problem: Problem) -> Iterator[tuple[str | None, Node, Node]]:
    for condition in problem.constraints:
        flipped = condition.args[1].name in problem.variables
        block, limit = condition.args[::-1] if flipped else condition.args
        if condition.op in ("<=", ">=") and not limit.shape and not _needs_block(problem, limit):
            yield "lower" if (condition.op == ">=") != flipped else "upper", block, limit
        else:
            yield None, condition, limit
