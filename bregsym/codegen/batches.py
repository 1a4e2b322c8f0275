"""The extra "batches": the smooth part as the mean of functions of mini-batches."""

import json
from textwrap import indent

from bregsym.codegen.constants import assign_constants
from bregsym.codegen.names import Names
from bregsym.codegen.objective.emit import block_shapes, objective_class
from bregsym.codegen.section import Section
from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.model.spelling import ONE
from bregsym.model.summands import read_summands

_CLASS = '''\
class Batches(MiniBatches):
    """The smooth part f, in mini-batches."""

    OVER = {over}
    ENTRIES = {entries}
    TOTALS = ({totals},)
    AXES: ClassVar = {axes}

    def __init__(self, data, sizes, dtype, threads, {count}, {random}, tight=True):
{body}
'''


def emit_batches(problem: Problem, names: Names) -> Section:
    """The class that `solvers.contract.Batches` describes, and those of its terms."""
    if (summands := read_summands(problem)) is None:
        raise InputError("the smooth part is no sum over entries, rows or columns of the data.")
    classes, totals, remainder = [], ["Objective"], "None"
    if summands.remainder or list(summands.totals) != [ONE]:
        totals = [names.fresh("Total") for _ in summands.totals]
        for title, total in zip(totals, summands.totals.values(), strict=True):
            classes.append(objective_class(problem, names, total, title, "A sum over the data."))
    if summands.remainder:
        title, doc = names.fresh("Remainder"), "The terms of f that no mini-batch shares."
        classes.append(objective_class(problem, names, summands.remainder, title, doc))
        remainder = f"{title}(data, sizes, dtype, threads)"
    weights = {names.fresh("weight"): weight for weight in summands.totals}
    shapes, count, random = map(names.local, ("shapes", "batch_count", "random"))
    lines = [
        *assign_constants(problem, names, weights),
        f"{shapes} = {block_shapes(problem)}",
        f"{shapes} = dict(zip(BLOCKS, {shapes}, strict=True))",
        f"super().__init__({shapes}, dtype, [{', '.join(weights)}], {remainder})",
        f"self.cut(data, sizes, threads, {count}, {random})",
    ]
    cut = [] if summands.entries else [*problem.variables, *problem.data]
    axes = {n: s.index(summands.over) for n in cut if summands.over in (s := problem.shapes[n])}
    code = _CLASS.format(
        over=json.dumps(summands.over),
        entries=summands.entries,
        totals=", ".join(totals),
        axes=json.dumps(axes),
        count=count,
        random=random,
        body=indent("\n".join(lines), " " * 8),
    )
    return Section("\n\n".join([*classes, code]))
