"""`bregsym list`."""

from bregsym.catalogue.kernels import KERNELS
from bregsym.catalogue.regularizers import REGULARIZERS
from bregsym.language import builtin
from bregsym.language.problem import Problem
from bregsym.reports.terminal import fields, heading, out


def command() -> None:
    """Show the built-in problems, kernels, regularizers and methods."""
    from bregsym.solvers.methods.registry import METHODS

    sections = {
        "Problems": {
            name: _describe(Problem.load(example)) for name, example in builtin.families().items()
        },
        "Kernels, for --kernel": {
            "auto": "the smallest kernel that can be proved",
            **{name: kernel.formula() for name, kernel in KERNELS.items()},
        },
        "Regularizers, for --regularizer": {name: r.formula() for name, r in REGULARIZERS.items()},
        "Methods, for --method": {
            "auto": "the fastest method whose objective never rises",
            **{name: method.summary for name, method in METHODS.items()},
        },
    }
    for title, rows in sections.items():
        heading(title)
        fields(rows)
        out.print()


def _describe(problem: Problem) -> str:
    objective = " + ".join(str(tree) for tree in (problem.smooth, problem.regularizer) if tree)
    conditions = map(str, (*problem.constraints, *problem.domain))
    return f"{problem.title}\n  {', '.join([objective, *conditions])}"
