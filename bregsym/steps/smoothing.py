"""The advice for a penalty on a product, such as total variation, which has no exact step."""

from dataclasses import replace

from bregsym.language.problem import Problem
from bregsym.language.tree import Node, entrywise
from bregsym.model.spelling import TWO, blocks_in


def smoothing_advice(problem: Problem, refusal: str) -> str:
    """The smoothed formula, if `refusal` is about a product in the regularizer."""
    width = "eps"
    while width in problem.declared:
        width += "_"

    def products(node: Node) -> list[Node]:
        return [part for part in node.walk() if part.op == "@" and blocks_in(problem, part)]

    def smoothed(node: Node) -> Node:
        if not products(node):
            return node
        if node.op not in ("abs", "sqrt", "norm", "rownorms", "colnorms"):
            even = node.op == "**" and node.args[1].rational == 2
            return node if even else replace(node, args=tuple(map(smoothed, node.args)))
        base = node.args[0] if node.op in ("abs", "sqrt") else node
        square = base if node.op == "sqrt" else entrywise("**", base, TWO)
        floor = entrywise("**", Node("name", name=width), TWO)
        return entrywise("sqrt", entrywise("+", square, floor))

    def terms(node: Node) -> list[Node]:
        return [term for arg in node.args for term in terms(arg)] if node.op == "+" else [node]

    for term in terms(problem.regularizer) if problem.regularizer else ():
        if any(str(product) in refusal for product in products(term)):
            if (formula := smoothed(term)) == term:
                return f" If {term} is differentiable, add it to `smooth` instead."
            return (
                f" Smooth it, and add it to `smooth` instead: {formula}, with a small datum "
                f'{width} = "positive".'
            )
    return ""
