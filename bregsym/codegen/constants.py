"""Source for the formulas in data alone, which a constructor evaluates once."""

from collections.abc import Mapping

from bregsym.codegen.names import Names
from bregsym.codegen.objective.graph import ordered
from bregsym.codegen.objective.lowering import Lowering
from bregsym.codegen.objective.source import Script, quietly
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.curvature import Composition
from bregsym.model.signs import sign_of
from bregsym.model.terms import read_terms


def assign_constants(problem: Problem, names: Names, formulas: Mapping[str, Node]) -> list[str]:
    """Lines that assign each formula to its identifier, given `data`, `sizes`, `dtype`, `tight`.

    The work is done in float64. A scalar ends as a float, and an array dense, in C order and of
    type `dtype`, with 0 off its mask. A spectral norm is `opnorm_bound` where a larger one is safe,
    and accurate to rounding elsewhere.
    """
    lowering = Lowering(problem, bounded_norms(problem))
    graph = lowering.graph
    values = {identifier: lowering.value(node) for identifier, node in formulas.items()}
    values = {identifier: graph.dense(value) for identifier, value in values.items()}
    needed = ordered(values.values())
    data = {value: f'data["{value.detail}"]' for value in needed if value.op == "datum"}
    script = Script(graph, names, {value: f"in_double({text})" for value, text in data.items()})
    script.compute(values.values())
    for identifier, value in values.items():
        text = data.get(value, script.spelled[value])
        text = f"np.ascontiguousarray({text}, dtype)" if value.shape else f"float({text})"
        script.lines.append(f"{identifier} = {text}")
    return quietly(script.lines, needed)


def bounded_norms(problem: Problem) -> set[Node]:
    """The spectral norms that define only the kernel, and can only raise its Hessian.

    Each stands in the weights of convex terms, which are nonnegative and rise with it. So the
    kernel is still convex with an estimate of the norm.
    """
    if problem.kernel is None or not (norms := _norms(problem.kernel)):
        return set()
    exact = [problem.smooth, problem.regularizer, *problem.constraints, *problem.domain]
    composition = Composition(problem, (*problem.assume, *problem.domain))
    for term in read_terms(problem, problem.kernel):
        convex = _norms(term.weight) and composition.curvature(term.total).convex
        exact += [term.entries, None if convex and _rises(problem, term.weight) else term.weight]
    return norms.difference(*map(_norms, filter(None, exact)))


def _norms(node: Node) -> set[Node]:
    return {below for below in node.walk() if below.op == "opnorm"}


def _rises(problem: Problem, node: Node) -> bool:
    """Whether `node` is nonnegative, and nondecreasing in each spectral norm."""
    if not _norms(node):
        return sign_of(problem, node).nonnegative
    if node.op == "opnorm":
        return not _norms(node.args[0])
    if node.op in ("/", "**"):
        rising = not _norms(node.args[1])
    else:
        rising = node.op in ("+", "*", "sqrt", "minimum", "maximum")
    return rising and all(_rises(problem, arg) for arg in node.args)
