from types import SimpleNamespace

import numpy as np
import pytest

from bregsym import Problem
from bregsym.language.numeric import evaluate
from bregsym.solvers.inputs.sizes import Layout
from bregsym.solvers.quasi_newton.preconditioner import find_preconditioner

KINDS = {"U": "matrix", "V": "matrix", "W": "matrix", "x": "vector", "y": "vector"}
DATA = {"A": "matrix", "X": "matrix", "b": "vector", "c": "positive"}


def set_up(smooth):
    """A stand-in for a run at a random point, with no module behind it."""
    names = Problem(smooth=smooth, variables=KINDS, data=DATA).smooth.names
    variables, data = ({n: k for n, k in kinds.items() if n in names} for kinds in (KINDS, DATA))
    problem, random = (
        Problem(smooth=smooth, variables=variables, data=data),
        np.random.default_rng(0),
    )
    dimensions = sorted({d for shape in problem.shapes.values() for d in shape})
    outer = {d for name in data for d in problem.shapes[name]}
    sizes = {d: 2 + (d in outer) * (3 + k) for k, d in enumerate(dimensions)}
    if "X" in data:
        sizes[problem.shapes["X"][0]] = 3
    layout = Layout(problem, sizes)
    values = {n: 0.5 + random.random([sizes[d] for d in problem.shapes[n]]) for n in data}
    here = SimpleNamespace(point=random.standard_normal(layout.size))
    parts = {"data": values, "sizes": sizes, "layout": layout, "here": here, "weights": None}
    return SimpleNamespace(problem=problem, **parts)


@pytest.mark.parametrize(
    "smooth",
    [
        "norm(A - U @ V)**2 / 2",
        "3 * sum((U.T @ V.T - A)**2) + c * norm(U, V)**2",
        "trace((A - (U @ V).T).T @ (A - (U @ V).T)) / c",
        "mean((A - U @ V @ W @ X) * (A - U @ V @ W @ X)) + norm(U, V, W)**2 / 50",
        "norm(A - outer(x, y))**2",
        "norm(x @ X - b)**2",
    ],
)
def test_it_inverts_each_blocks_hessian(smooth):
    run = set_up(smooth)
    preconditioner, point = find_preconditioner(run, np.float64), run.here.point
    preconditioner.refresh(point)

    def f(x):
        return evaluate(run.problem.smooth, run.data | run.layout.blocks(x))

    for part in run.layout.parts.values():
        # f is quadratic in one block, so differences give its Hessian times a vector exactly.
        units = np.eye(len(point))[part]
        step = np.arange(1, len(units) + 1) @ units
        image = [f(point + step + e) - f(point + step) - f(point + e) + f(point) for e in units]
        vector = image @ units
        preconditioner.apply(vector)
        np.testing.assert_allclose(vector / preconditioner.unit, step, rtol=1e-2, atol=1e-9)


@pytest.mark.parametrize(
    "smooth",
    [
        "norm(A - U @ V)**2 + c * norm(U.T @ U - V @ V.T)**2",
        "norm(A - U @ tanh(V @ X))**2",
        "norm(x)**4 + b @ x",
        "sum(x**4)",
    ],
)
def test_other_forms_get_none(smooth):
    assert find_preconditioner(set_up(smooth), np.float64) is None
