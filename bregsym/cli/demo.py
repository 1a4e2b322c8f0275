"""`bregsym demo`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from bregsym.errors import InputError
from bregsym.files import check_target
from bregsym.language.problem import Problem
from bregsym.reports.terminal import fields, heading, out

_RANK, _WEIGHT, _ITERATIONS = 20, 50.0, 1500


def command(
    plot: Annotated[Path, Option(metavar="FILE.png", help="Where to draw the result.")] = Path(
        "bregsym-demo.png"
    ),
) -> None:
    """Verify, derive, generate and solve: complete hidden pixels of handwritten digits."""
    import numpy as np

    from bregsym import derive, generate, solve, verify
    from bregsym.experiments import digits
    from bregsym.reports.verdict import rows

    if plot.suffix.lower() != ".png":
        raise InputError(f"--plot {plot}: the name must end in .png.")
    check_target(plot, digits.MARK)
    problem = Problem.load("completion")
    heading("1. Prove that f is smooth relative to a kernel h")
    fields(rows(verify(problem).certified))
    heading("\n2. Derive the step")
    out.print(derive(problem))
    heading("\n3. Generate the solver")
    solver = generate(problem)
    fields({"module": solver.path})
    heading("\n4. Run it with the proved constant step")
    data = digits.Digits.load()
    values = {"A": data.observed, "lam": _WEIGHT}
    result = solve(solver, values, rank=_RANK, method="bpg", max_iter=_ITERATIONS, progress=True)
    if result.status == "interrupted":
        raise Exit(130)
    guess = result.x["U"] @ result.x["Z"]
    data.draw(guess, result, plot)
    means = np.nanmean(data.observed, axis=0)
    fields(
        {
            "data": f"{len(guess)} digits with {digits.HIDDEN_SHARE:.0%} of the pixels hidden",
            **result.summary(),
            "test RMSE": f"{data.error(guess):.3f}; pixel means give {data.error(means):.3f}",
            "plot": plot,
        }
    )
