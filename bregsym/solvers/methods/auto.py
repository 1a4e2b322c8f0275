"""The choice behind `method="auto"`: the fastest method whose objective is proved never to rise."""

from bregsym.language.problem import Problem
from bregsym.model.fits import Fit, read_model
from bregsym.model.thresholds import read_thresholds
from bregsym.solvers.quasi_newton.directions import is_positive


def favours_sweeps(problem: Problem) -> bool:
    """Whether derived steps in single entries should be tried before a fixed kernel.

    They should for a product of blocks, or for one factor inside a domain. Least squares has two
    exceptions: l2 terms on incomplete data, and regularizers other than l1, l2 and bounds.
    """
    model = read_model(problem)
    factors = problem.domain and all(kind.ndim == 2 for kind in problem.variables.values())
    products = [
        fit for fit in model.fits if len(fit.blocks) > 1 or (factors and fit.argument.op == "@")
    ]
    if model.remainder or model.spectral or not products:
        return False
    if not all(map(_is_least_squares, model.fits)):
        return True
    known = all(terms.uniform for terms in read_thresholds(problem).values())
    return known and not (is_smooth(problem) and any(fit.mask for fit in model.fits))


def choose(problem: Problem) -> str:
    """The method for a problem whose kernel is settled."""
    if not problem.anchored or is_smooth(problem) or is_positive(problem):
        return "bpg-lbfgs"
    return "hals" if problem.derives_kernel and problem.update == "entries" else "bpg-inertial"


def is_smooth(problem: Problem) -> bool:
    """Whether every point is allowed, and the regularizer is a sum of squares."""
    return all(terms.has_only("square") for terms in read_thresholds(problem).values())


def has_cheap_sweeps(problem: Problem) -> bool:
    """Whether derived steps in entries share one Gram matrix: least squares on complete data."""
    fits = read_model(problem).fits
    by_entries = problem.derives_kernel and problem.update == "entries" and is_smooth(problem)
    return by_entries and all(_is_least_squares(fit) and not fit.mask for fit in fits)


def _is_least_squares(fit: Fit) -> bool:
    return all(term.squared for term in fit.terms)
