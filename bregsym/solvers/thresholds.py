"""Regularizers made of linear, l1 and l2 terms, whose proximal map is a soft threshold."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from bregsym.language.numeric import evaluate
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.signs import Signs
from bregsym.model.spelling import blocks_in
from bregsym.model.terms import read_terms
from bregsym.solvers.bounds import as_bound


class Threshold(NamedTuple):
    """R(x) = sum(linear x + lasso |x| + square x^2)."""

    linear: float = 0.0
    lasso: float = 0.0
    square: float = 0.0


def read_thresholds(problem: Problem, data: Mapping[str, Any]) -> dict[str, Threshold]:
    """The blocks that have such a regularizer, and no constraints other than bounds."""
    return {
        name: Threshold(*(sum(evaluate(w, data) for w in field) for field in fields))
        for name, fields in _weights(problem).items()
    }


@lru_cache(maxsize=64)
def _weights(problem: Problem) -> dict[str, list[list[Node]]]:
    found: dict[str, list[list[Node]]] = {name: [[], [], []] for name in problem.variables}
    others = [c for c in problem.constraints if not as_bound(c, problem.data)]
    for term in read_terms(problem, problem.regularizer) if problem.regularizer else ():
        field = 2 if term.squared else int(term.entries.op == "abs")
        block = term.entries.args[0] if field == 1 else term.entries
        convex = not field or Signs(problem, ()).of(term.weight).nonnegative
        if block.name in found and convex and term.weight.names <= problem.data.keys():
            found[block.name][field].append(term.weight)
        else:
            others.append(block)
    excluded = {name for node in others for name in blocks_in(problem, node)}
    return {name: fields for name, fields in found.items() if name not in excluded}
