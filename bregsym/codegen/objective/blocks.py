"""The extra "blocks": the smooth part as a least squares problem in each block."""

from bregsym.codegen.names import Names
from bregsym.codegen.objective.emit import block_shapes, body
from bregsym.codegen.objective.graph import Value, ordered
from bregsym.codegen.objective.lowering import Lowering
from bregsym.codegen.objective.methods import ClassWriter, MethodWriter
from bregsym.codegen.section import Section
from bregsym.language.problem import Problem
from bregsym.model.squares import Factor, Square, read_squares

_CLASS = '''\
class Blocks:
    """f in one block X: terms weight * |scale * L @ X @ R.T + rest|^2.

    Each is `given(weight, scale, factors of L, factors of R, rest)`, from X outwards.
    """

    def __init__(self, data, sizes, dtype, threads=1):
{constructor}

    def quadratic(self, name, point):
        return getattr(self, "in_" + name)(point)
{methods}'''
_METHOD = """
    def in_{name}(self, point):
{body}
"""

Parts = list[list[Value]]
"""The weight, the scale, the factors of L, those of R, and the rest if there is one."""


def emit_blocks(problem: Problem, names: Names) -> Section:
    """The class that `solvers.contract.Blocks` describes."""
    lowering = Lowering(problem)
    owner = ClassWriter(lowering.graph, names)
    layout = f"self.{names.local('layout')}"
    owner.lines.append(f"{layout} = Layout({block_shapes(problem)})")
    read = {name: read_squares(problem, name) for name in problem.variables}
    parts = {s: _lower(lowering, s) for squares, _ in read.values() for s in squares}
    owner.prepare(value for lists in parts.values() for values in lists for value in values)
    blocks = {value: owner.identifier(value) for value in map(lowering.name, problem.variables)}
    methods = []
    for name, (squares, whole) in read.items():
        writer = MethodWriter(owner, blocks, {})
        values = [value for square in squares for group in parts[square] for value in group]
        writer.compute(values)
        terms = []
        for square in squares:
            term = f"self.{names.fresh(f'square_in_{name}')}"
            owner.lines.append(f"{term} = {_kind(square)}()")
            terms.append(f"    {term}.given({_arguments(writer, parts[square])}),")
        listed, block = names.local("terms"), lowering.name(name)
        needed = ordered([*values, block])
        used = ", ".join(spelled if value in needed else "_" for value, spelled in blocks.items())
        lines = [f"[{used}] = {layout}.blocks(point)", *writer.lines, f"{listed} = [", *terms, "]"]
        lines.append(f"return Quadratic({blocks[block]}, {listed}, whole={whole})")
        methods.append(_METHOD.format(name=name, body=body(lines, needed)))
    constructor = body(owner.lines, ordered(owner.attributes))
    code = _CLASS.format(constructor=constructor, methods="".join(methods))
    return Section("\n\n".join([*owner.functions, code]))


def _lower(lowering: Lowering, square: Square) -> Parts:
    graph = lowering.graph

    def matrix(factor: Factor) -> Value:
        value = lowering.value(factor.node)
        if not value.shape:
            value = graph.map(value.expression, ("1",))
        value = graph.column(value) if len(value.shape) == 1 else value
        return graph.flipped(value) if factor.transposed else value

    groups = (square.left, square.right, filter(None, [square.rest]))
    scalars = [[lowering.value(node)] for node in (square.weight, square.scale)]
    return scalars + [[matrix(factor) for factor in group] for group in groups]


def _kind(square: Square) -> str:
    if not (square.rest and square.rest.node.mask):
        return "Square"
    return "ObservedSquare" if square.left or square.right else "ObservedEntries"


def _arguments(writer: MethodWriter, parts: Parts) -> str:
    weight, scale, left, right, rest = (", ".join(writer.spelled[v] for v in p) for p in parts)
    return f"{weight}, {scale}, [{left}], [{right}], {rest or None}"
