"""The `Objective` class of a generated module."""

from collections.abc import Iterable
from textwrap import indent

from bregsym.codegen.names import Names
from bregsym.codegen.objective.adjoints import gradients
from bregsym.codegen.objective.graph import Value, ordered
from bregsym.codegen.objective.lowering import Lowering
from bregsym.codegen.objective.methods import ClassWriter, MethodWriter
from bregsym.codegen.objective.source import quietly
from bregsym.codegen.objective.summary import summarize
from bregsym.codegen.section import Section
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.language.tree import Node

_CLASS = '''\
class {title}:
    """{doc}"""

    def __init__(self, data, sizes, dtype, threads=1):
{constructor}

    def value(self, point):
{value}

    def gradient(self, point, out):
        """Fills `out` with the gradient, and returns the value."""
{gradient}
'''


def emit_objective(problem: Problem, names: Names) -> Section:
    """The class that `solvers.contract.Objective` describes, with the loops that it calls."""
    if problem.smooth is None:
        raise InputError('the problem has no smooth part. Add one, such as smooth = "norm(x)**2".')
    code = objective_class(problem, names, problem.smooth, "Objective", "The smooth part f.")
    data = tuple(name for name in problem.data if name in problem.smooth.names)
    return Section(code, summarize(problem, problem.smooth), data)


def objective_class(problem: Problem, names: Names, formula: Node, title: str, doc: str) -> str:
    """A class like `Objective` for any scalar formula."""
    lowering = Lowering(problem)
    variables = {name: lowering.name(name) for name in problem.variables}
    objective = lowering.value(formula)
    found = gradients(lowering.graph, objective, list(variables.values()))
    targets = {
        names.local(f"d{names[name]}"): lowering.graph.dense(value)
        for name, value in zip(variables, found, strict=True)
    }
    owner = ClassWriter(lowering.graph, names)
    layout = f"self.{names.local('layout')}"
    owner.lines.append(f"{layout} = Layout({block_shapes(problem)})")
    owner.prepare([objective, *targets.values()])
    blocks = {value: owner.identifier(value) for value in variables.values()}

    def method(targets: dict[str, Value]) -> str:
        needed = ordered([objective, *targets.values()])
        used = [name if value in needed else "_" for value, name in blocks.items()]
        lines = [f"[{', '.join(used)}] = {layout}.blocks(point)"]
        if targets:
            lines.append(f"[{', '.join(targets)}] = {layout}.blocks(out)")
        return body([*lines, *MethodWriter(owner, blocks, targets).finish(objective)], needed)

    code = _CLASS.format(
        title=title,
        doc=doc,
        constructor=body(owner.lines, ordered(owner.attributes)),
        value=method({}),
        gradient=method(targets),
    )
    return "\n\n".join([*owner.functions, code])


def block_shapes(problem: Problem) -> str:
    """The list of the blocks' shapes, in `sizes`."""
    sizes = [[f'sizes["{d}"]' for d in problem.shapes[name]] for name in problem.variables]
    shapes = [f"({', '.join(shape)}{',' * (len(shape) == 1)})" for shape in sizes]
    if len(shapes) <= 2:
        return f"[{', '.join(shapes)}]"
    return "\n".join(
        ["[", *(f"    {', '.join(shapes[k : k + 3])}," for k in range(0, len(shapes), 3)), "]"]
    )


def body(lines: list[str], values: Iterable[Value]) -> str:
    return indent("\n".join(quietly(lines, values)), " " * 8)
