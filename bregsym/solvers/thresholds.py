"""Regularizers made of linear, l1 and l2 terms, whose proximal map is a soft threshold."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from bregsym.language.numeric import evaluate
from bregsym.language.problem import Problem
from bregsym.model.thresholds import WEIGHTS, read_thresholds


class Threshold(NamedTuple):
    """R(x) = sum(linear x + lasso |x| + square x^2)."""

    linear: float = 0.0
    lasso: float = 0.0
    square: float = 0.0


def thresholds_on(problem: Problem, data: Mapping[str, Any]) -> dict[str, Threshold]:
    """The blocks that have such a regularizer, and no constraints other than bounds."""
    return {
        name: Threshold(
            *(math.fsum(evaluate(w, data) for w in terms.formulas.get(r, ())) for r in WEIGHTS)
        )
        for name, terms in read_thresholds(problem).items()
        if terms.complete
    }
