"""The section of a derived anchored kernel: its Update, and the proximal maps that this calls."""

from bregsym.codegen.geometry.proximal import emit_threshold
from bregsym.codegen.geometry.writer import Writer
from bregsym.codegen.names import Names
from bregsym.codegen.section import Section
from bregsym.codegen.sweeps.formulas import Functions
from bregsym.codegen.sweeps.update import emit_update
from bregsym.reports.step import step_summary
from bregsym.steps.anchored.derive import euclidean
from bregsym.steps.fixed import derive_fixed
from bregsym.steps.step import Stage, split_of
from bregsym.steps.sweeps.derive import Sweep


def emit_sweep(sweep: Sweep, names: Names) -> Section:
    writer, functions = Writer(derive_fixed(euclidean(sweep.problem)), names), Functions(names)
    open_ = [block.name for block in sweep.blocks if not block.closed]
    found = {name: _scalar_prox(writer, functions, writer.step.stages[name]) for name in open_}
    proxes = {name: source for name, source in found.items() if source}
    code = emit_update(sweep, functions, proxes, writer.assignments())
    return Section(code, tuple(step_summary(sweep)))


def _scalar_prox(writer: Writer, functions: Functions, stages: tuple[Stage, ...]) -> str | None:
    """Source for the block's `ScalarProx`, if its proximal map acts on each entry alike."""
    stage = stages[0]
    if (
        split_of(stages) != "entries"
        or stages[1:]
        or not stage.cone
        or writer.has_arrays(stage.prox)
    ):
        return None
    source, weights = emit_threshold(writer, "threshold", stage)
    head, *body = source.splitlines()[1:]
    arguments = head[head.index("(") + 1 : -2].split(", ")
    scalar = functions.define("prox", "jit", arguments, *(line[4:] for line in body))
    given = "".join(f", w[{k}]" for k in range(len(weights)))
    lines = ["for j in range(count):", f"    v[j] = {scalar}(v[j], m[j]{given})"]
    loop = functions.define("prox_loop", "jit", ["v", "m", "count", "w"], *lines)
    return f"scalar_prox({', '.join([loop, *map(writer.value, weights)])})"
