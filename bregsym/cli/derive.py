"""`bregsym derive`: the step of a problem, as text or LaTeX."""

from typing import Annotated

from typer import Option

from bregsym.cli.options import Constraints, Kernel, ProblemName, Regularizer, Update, load_problem


def command(
    problem: ProblemName,
    kernel: Kernel = None,
    update: Update = None,
    regularizer: Regularizer = None,
    constraint: Constraints = None,
    latex: Annotated[bool, Option("--latex", help="Print LaTeX, for amsmath.")] = False,
) -> None:
    """Derive the step: its proximal map, and its scalar polynomial or equation."""
    from bregsym.pipeline.generate import derive
    from bregsym.reports import terminal
    from bregsym.reports.step import step_latex, step_text

    step = derive(load_problem(problem, kernel, regularizer, constraint, update=update)).record
    if latex:
        terminal.out.print(f"\\[\n{step_latex(step)}\n\\]")
        return
    keys = step.problem.to_dict()
    shown = {key: keys.get(key) for key in ("kernel", "update", "regularizer")}
    listed = {key: ", ".join(keys.get(key, ())) or None for key in ("constraints", "domain")}
    terminal.fields({**shown, **listed})
    terminal.out.print(f"\n{step_text(step)}")
