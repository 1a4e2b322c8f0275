"""Source for the formulas in data alone, which a constructor evaluates once."""

from collections.abc import Mapping

from bregsym.codegen.names import Names
from bregsym.codegen.objective.graph import ordered
from bregsym.codegen.objective.lowering import Lowering
from bregsym.codegen.objective.source import Script, quietly
from bregsym.language.problem import Problem
from bregsym.language.tree import Node
from bregsym.model.monotone import not_rising, opnorms


def assign_constants(problem: Problem, names: Names, formulas: Mapping[str, Node]) -> list[str]:
    """Lines that assign each formula to its identifier, given `data`, `sizes`, `dtype`, `tight`.

    The work is done in float64. A scalar ends as a float, and an array dense, in C order and of
    type `dtype`, with 0 off its mask. A spectral norm is `opnorm_bound` where a larger one is safe,
    and accurate to rounding elsewhere.
    """
    lowering = Lowering(problem, _bounded(problem, list(formulas.values())))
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


def _bounded(problem: Problem, formulas: list[Node]) -> set[Node]:
    """The spectral norms that only raise the kernel and `formulas`, and define nothing else."""
    rising = [*formulas, *filter(None, [problem.kernel])]
    exact = [problem.smooth, problem.regularizer, *problem.constraints, *problem.domain]
    unsafe = {norm for tree in filter(None, exact) for norm in opnorms(tree)}
    unsafe.update(norm for tree in rising for norm in not_rising(problem, tree))
    return {norm for tree in formulas for norm in opnorms(tree)} - unsafe
