"""Matrices that are symmetric by their form, for every size."""

from functools import reduce

from bregsym.language.problem import Problem
from bregsym.language.tree import ENTRYWISE, Node
from bregsym.model.spelling import Factor, factors, matmul, respell, transpose


def is_symmetric(problem: Problem, node: Node) -> bool:
    """Whether the formula equals its transpose wherever it is defined."""
    node = respell(problem, node)
    if node.mask or len(node.shape) != 2:
        return not node.shape
    if node.op == "name":
        return problem.declared[node.name].symmetric
    if node.op == "+" and transpose(problem, node.args[0]) == node.args[1]:
        return True
    if node.op in (*ENTRYWISE, "T"):
        return all(is_symmetric(problem, arg) for arg in node.args)
    return node.op in ("diag", "eye", "inv") or read_congruence(problem, node) is not None


def read_congruence(problem: Problem, node: Node) -> tuple[Node, Node | None] | None:
    """B and M, if the product is `B @ M @ B.T` with a symmetric M. M is None for `B @ B.T`.

    B may be a vector, which is a column.
    """
    chain = factors(node) if node.op in ("@", "outer") and len(node.shape) == 2 else []
    mirrored = all(
        first.node == last.node
        and (first.transposed != last.transposed or is_symmetric(problem, first.node))
        for first, last in zip(chain, chain[::-1], strict=True)
    )
    half = chain[: len(chain) // 2]
    if not (chain and mirrored) or any(len(factor.node.shape) < 2 for factor in half[:-1]):
        return None
    return chain_product(problem, half), chain[len(half)].node if len(chain) % 2 else None


def chain_product(problem: Problem, chain: list[Factor]) -> Node:
    """The product of matrices, the last of which may be a column."""
    trees = (transpose(problem, f.node) if f.transposed else f.node for f in chain)
    return reduce(matmul, trees)
