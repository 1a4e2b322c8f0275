"""The choice behind `method="auto"`: the fastest method whose objective never rises."""

from bregsym.language.problem import Problem
from bregsym.model.squares import read_squares
from bregsym.solvers.blocks.thresholds import read_thresholds
from bregsym.solvers.methods.hals import Hals


def choose(problem: Problem, bregman: bool = False) -> str:
    """With `bregman`, the user has brought a module or a proof, and the method must use it.

    So it must with a kernel that the user wrote.
    """
    free = not bregman and problem.kernel is None
    return "hals" if free and _favours_hals(problem) else "bpg-lbfgs"


def _favours_hals(problem: Problem) -> bool:
    """Kinks and bounds slow quasi-Newton steps down. Sweeps are cheap on one small Gram matrix."""
    if len(problem.variables) < 2 or Hals.objection(problem):
        return False
    fields = {field for formulas in read_thresholds(problem).values() for field, _ in formulas}
    return bool(fields - {"square"}) and all(_is_factor(problem, n) for n in problem.variables)


def _is_factor(problem: Problem, block: str) -> bool:
    """Whether the data are complete, and only other blocks multiply this one, from one side."""
    squares, _ = read_squares(problem, block)
    nearest = [side[0].node for s in squares for side in (s.left, s.right) if side]
    return (
        not any(s.rest and s.rest.node.mask for s in squares)
        and not (any(s.left for s in squares) and any(s.right for s in squares))
        and all(node.name in problem.variables for node in nearest)
    )
