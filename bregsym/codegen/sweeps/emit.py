"""The section of a derived anchored kernel: its Update, and the proximal maps that this calls."""

from bregsym.codegen.geometry.curves import Curves
from bregsym.codegen.geometry.proximal import box_arguments
from bregsym.codegen.geometry.writer import Writer
from bregsym.codegen.names import Names
from bregsym.codegen.printer import python
from bregsym.codegen.section import Section
from bregsym.codegen.sweeps.formulas import Functions
from bregsym.codegen.sweeps.update import emit_update
from bregsym.steps.anchored.derive import euclidean
from bregsym.steps.fixed import derive_fixed
from bregsym.steps.step import Stage, split_of
from bregsym.steps.sweeps.derive import Sweep
from bregsym.steps.symbols import M, V, X


def emit_sweep(sweep: Sweep, names: Names) -> Section:
    writer, functions = Writer(derive_fixed(euclidean(sweep.problem)), names), Functions(names)
    open_ = [block.name for block in sweep.blocks if not block.closed]
    found = {name: _scalar_prox(writer, functions, writer.step.stages[name]) for name in open_}
    proxes = {name: source for name, source in found.items() if source}
    code = emit_update(sweep, functions, proxes, writer.assignments())
    return Section(code)


def _scalar_prox(writer: Writer, functions: Functions, stages: tuple[Stage, ...]) -> str | None:
    """Source for the block's `ScalarProx`, if its proximal map acts on each entry alike."""
    stage, *others = stages
    box = stage.bounds & stage.domain
    if others or split_of(stages) != "entries" or writer.has_arrays(stage.penalty, *box.ends):
        return None
    if not stage.cone:
        search = Curves(writer).call(stage, box_arguments(writer, stage.bounds, stage.domain))
        return f"scalar_prox(search_entries, {search}.packed({'folded=True' * stage.folded}))"
    v, m, j, w, count = *map(writer.name, (V, M)), *map(writer.names.local, ("j", "w", "count"))
    weights = writer.weights(stage.prox)
    entry = {V: f"{v}[{j}]", M: f"{m}[{j}]"} | {s: writer.name(s) for s in weights}
    objective = writer.text(stage.penalty + M * X**2 / 2 - V * X)
    lines = [
        f'"""Turns each {v} into the argmin of {objective} within the bounds."""',
        *(f"{writer.name(weight)} = {w}[{k}]" for k, weight in enumerate(weights)),
        f"for {j} in range({count}):",
        f"    {v}[{j}] = {python(stage.prox, entry)}",
    ]
    loop = functions.define("prox_entries", "jit", [v, m, count, w], *lines)
    return f"scalar_prox({', '.join([loop, *map(writer.value, weights)])})"
