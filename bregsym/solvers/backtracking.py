"""The Bregman step with a local constant, found by tests that still work at rounding level."""

import math

from bregsym.errors import RunError
from bregsym.solvers import vectors
from bregsym.solvers.curvature import local_constant
from bregsym.solvers.run import Iterate, Run

MARGIN = 0.99
"""A step is MARGIN / L, since descent needs tau < 1 / L."""

CLEAR = 10
"""A difference of values is trusted when it is this many times their noise."""

_TRIALS = 400


def first_constant(run: Run) -> float:
    """A guess at the local constant at the start, in the problem's own units."""
    guess = local_constant(run, run.here) / 2
    return min(guess, run.constant) if run.constant and run.constant > 0 else guess


def linearization_error(run: Run, at: Iterate, anchor: Iterate, resolution: float) -> float:
    """D_f(at, anchor), accurately enough to compare it with `resolution`.

    Near convergence the values' difference is noise. Then <f'(at) - f'(anchor), at - anchor> / 2,
    which differs in the third order only, takes its place.
    """
    linear = vectors.dot_difference(run.gradient(anchor), at.point, anchor.point)
    error, noise = at.value - anchor.value - linear, CLEAR * run.noise
    if resolution > noise or not abs(error) <= noise:
        return error
    return (vectors.dot_difference(run.gradient(at), at.point, anchor.point) - linear) / 2


def backtrack(
    run: Run, anchor: Iterate, constant: float, gradient: bool = True, margin: float = MARGIN
) -> tuple[float, float]:
    """Fills `run.next` with the step margin / L from `anchor`, raising L until D_f <= L D_h.

    Returns L, and the L to try next if it may fall. `gradient` tells whether the method will need
    the gradient at the new point.
    """
    new, undefined = run.next, False
    for _ in range(_TRIALS):
        try:
            step = run.geometry.descend(
                anchor.point, run.gradient(anchor), margin / constant, new.point
            )
        except ArithmeticError as error:  # A shorter step may exist.
            reason, constant = f"No step exists: {error}", _raised(run, constant, 2)
            continue
        new.penalty, distance = step
        run.evaluate(new, gradient)
        bound = constant * distance
        excess = linearization_error(run, new, anchor, bound)
        if new.value == -math.inf:
            raise RunError("The objective seems to be unbounded below.")
        if not math.isfinite(new.objective + bound + excess):
            reason, undefined = "The objective is NaN or infinite next to this point.", True
            constant = _raised(run, constant, 10)
        elif excess > bound + run.eps * run.noise:
            reason = "No step is short enough to descend. Is the objective smooth here?"
            constant = _raised(run, constant, min(10, max(2, excess / bound if bound else 2)))
        elif anchor is run.here and CLEAR * run.noise < new.objective - anchor.objective <= bound:
            # Rounding a huge block has inflated the distance, and F rises although the test holds.
            reason, constant = "No step is short enough to descend.", _raised(run, constant, 10)
        elif undefined and bound <= run.noise:
            break
        else:
            return constant, constant * min(1, max(0.5, 1.2 * excess / bound if bound else 1))
        if constant == math.inf:
            break
    raise RunError(reason)


def _raised(run: Run, constant: float, factor: float) -> float:
    """`factor` times the constant, but stopping at the proved one on the way."""
    below = run.constant is not None and constant < run.constant < factor * constant
    return run.constant if below and run.constant else factor * constant
