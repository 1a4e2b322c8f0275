"""`bregsym generate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bregsym.cli.options import Constraints, Kernel, ProblemName, Regularizer, Update, load_problem
from bregsym.reports.terminal import fields


def command(
    problem: ProblemName,
    out: Annotated[Path | None, Option(metavar="FILE.py", help="Where to write it.")] = None,
    kernel: Kernel = None,
    update: Update = None,
    regularizer: Regularizer = None,
    constraint: Constraints = None,
) -> None:
    """Write the Numba module of a problem, after testing its step."""
    from bregsym.pipeline.generate import generate

    solver = generate(load_problem(problem, kernel, regularizer, constraint, update=update), out)
    keys = solver.problem.to_dict()
    fields({"kernel": keys.get("kernel"), "update": keys.get("update"), "module": solver.path})
