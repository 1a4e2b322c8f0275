"""From a problem whose kernel is written out to its step."""

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.steps.anchored.derive import derive_update
from bregsym.steps.anchored.update import Update
from bregsym.steps.fixed import derive_fixed
from bregsym.steps.smoothing import smoothing_advice
from bregsym.steps.step import Step


def derive_step(problem: Problem) -> Step | Update:
    """The exact step, or InputError with the reason that there is none."""
    if not problem.kernel or problem.unknowns:
        raise InputError("kernel: a step needs it written out, with no unknown weights.")
    try:
        return derive_update(problem) if problem.anchored else derive_fixed(problem)
    except InputError as error:
        if advice := smoothing_advice(problem, str(error)):
            raise InputError(f"{error}{advice}") from None
        raise
