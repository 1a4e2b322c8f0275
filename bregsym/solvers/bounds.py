"""The bounds on single entries that a problem's domain and constraints state."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from bregsym.language.numeric import dense, evaluate
from bregsym.language.tree import Node

Bounds = tuple[Any, Any]
"""A lower and an upper bound. Each is a number, or an array shaped like the block."""


def read_bounds(conditions: Iterable[Node], name: str, data: Mapping[str, Any]) -> Bounds:
    """The bounds that conditions such as `x >= 0` put on the entries of the block `name`."""
    low, high = -math.inf, math.inf
    for block, limit, lower in filter(None, (as_bound(c, data) for c in conditions)):
        if block == name and lower:
            low = np.maximum(low, dense(evaluate(limit, data)))
        elif block == name:
            high = np.minimum(high, dense(evaluate(limit, data)))
    return low, high


def as_bound(condition: Node, data: Collection[str]) -> tuple[str, Node, bool] | None:
    """The block, its bound in terms of `data`, and whether that is a lower one."""
    for (block, limit), above in ((condition.args, ">"), (condition.args[::-1], "<")):
        fixed = all(name in data for name in limit.names)
        if block.name and block.name not in data and fixed and condition.op[0] in "<>":
            return block.name, limit, condition.op[0] == above
    return None
