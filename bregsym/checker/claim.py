"""What the checker is asked to accept: one fact about one side of the inequality."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bregsym.language.problem import Problem
from bregsym.language.tree import Node

Side = Literal["upper", "lower"]
Kind = Literal["holds", "fails", "at_least", "unbounded"]
Proof = Mapping[str, Any]
"""JSON. Its "rule" names the module in `checker.rules` that reads the rest."""


class InvalidProofError(Exception):
    """The proof does not establish the claim. The message says which step fails."""


def is_open(problem: Problem) -> bool:
    """Whether the kernel is still to be found. "anchored" names one, unless steps are joint."""
    named = problem.derives_kernel and problem.update != "joint"
    return (problem.kernel is None and not named) or bool(problem.unknowns)


@dataclass(frozen=True)
class Claim:
    """A fact about `sign * f'' <= constant * h''`, with sign +1 on the upper side, -1 on the lower.

    `problem` is a statement with a `smooth` and a `kernel`, and no unknowns. If it is anchored,
    the fact is about `sign * D_f(x, y) <= constant * D_h(x, y)` instead, where h is the kernel at
    the anchor y, and x differs from y only as far as `update` allows.

    - "holds": for all sizes, admissible data and points of the domain.
    - "fails": it is false for some sizes and admissible data.
    - "at_least": for some sizes and admissible data it is false for every smaller constant.
    - "unbounded": for some fixed sizes and admissible data it is false for every constant.
      Here `constant` is None.
    """

    problem: Problem
    kind: Kind
    side: Side
    constant: Node | None

    @property
    def sign(self) -> int:
        return 1 if self.side == "upper" else -1
