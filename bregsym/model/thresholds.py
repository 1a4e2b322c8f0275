"""Linear, l1 and l2 terms and bounds on entries, whose proximal map is a clipped soft threshold."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

from bregsym.language.problem import Problem
from bregsym.language.tree import Node, definite_matrix
from bregsym.model.signs import sign_of
from bregsym.model.spelling import blocks_in
from bregsym.model.terms import read_terms

WEIGHTS = ("linear", "lasso", "square")


@dataclass
class BlockTerms:
    """A block's formulas by their role: one of WEIGHTS, "lower" or "upper".

    `complete` says that it has no other regularizer or constraint. `uniform` says, too, that its
    bounds are numbers and that they are all of its domain. A bound of the domain counts as closed.
    """

    formulas: dict[str, list[Node]] = field(default_factory=dict)
    complete: bool = True
    uniform: bool = True

    def has_only(self, *roles: str) -> bool:
        return self.uniform and self.formulas.keys() <= set(roles)


@lru_cache(maxsize=64)
def read_thresholds(problem: Problem) -> dict[str, BlockTerms]:
    found = {name: BlockTerms() for name in problem.variables}

    def exclude(node: Node, regularizes: bool) -> None:
        for terms in (found[name] for name in blocks_in(problem, node)):
            terms.complete, terms.uniform = terms.complete and not regularizes, False

    for term in read_terms(problem, problem.regularizer) if problem.regularizer else ():
        role = "square" if term.squared else "lasso" if term.entries.op == "abs" else "linear"
        block = term.entries.args[0] if role == "lasso" else term.entries
        convex = role == "linear" or sign_of(problem, term.weight).nonnegative
        if block.name in found and convex and term.weight.names <= problem.data.keys():
            found[block.name].formulas.setdefault(role, []).append(term.weight)
        else:
            exclude(block, True)
    for condition in (*problem.constraints, *problem.domain):
        if bound := as_bound(condition, problem.data):
            name, limit, lower = bound
            found[name].formulas.setdefault("lower" if lower else "upper", []).append(limit)
            found[name].uniform &= not limit.shape
        else:
            exclude(condition, condition in problem.constraints or bool(definite_matrix(condition)))
    return found


def as_bound(condition: Node, data: Collection[str]) -> tuple[str, Node, bool] | None:
    """The block, its bound in terms of `data`, and whether that is a lower one."""
    for (block, limit), above in ((condition.args, ">"), (condition.args[::-1], "<")):
        fixed = all(name in data for name in limit.names)
        if block.name and block.name not in data and fixed and condition.op[0] in "<>":
            return block.name, limit, condition.op[0] == above
    return None
