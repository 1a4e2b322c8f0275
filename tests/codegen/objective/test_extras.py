"""Block models and mini-batches, against differences of the formula's plain NumPy value."""

import numpy as np
import pytest
from scipy import sparse

from bregsym import Problem
from bregsym.codegen.batches import emit_batches
from bregsym.codegen.linker import imports
from bregsym.codegen.names import Names
from bregsym.codegen.objective.emit import emit_objective
from bregsym.codegen.sweeps.blocks import emit_blocks
from bregsym.language.numeric import evaluate
from bregsym.pipeline.modules import install
from bregsym.solvers.inputs.sizes import Layout

KINDS = {
    **dict.fromkeys("AXUVSW", "matrix"),
    **dict.fromkeys("bxuv", "vector"),
    **{"M": "incomplete matrix", "c": "scalar", "mu": "positive", "lambda": "matrix"},
}
VARIABLES = ("U", "V", "S", "W", "lambda", "x", "u", "v", "c")


class Instance:
    def __init__(self, smooth, *emitters, sparse_data=False):
        words = set("".join(c if c.isalpha() else " " for c in smooth).split())
        kinds = {name: kind for name, kind in KINDS.items() if name in words}
        variables = {name: kinds.pop(name) for name in VARIABLES if name in kinds}
        self.problem = problem = Problem(smooth=smooth, variables=variables, data=kinds)
        names, random = Names(problem), np.random.default_rng(0)
        code = "\n\n".join(emit(problem, names).code for emit in emitters)
        self.module = install("\n\n".join([imports(code), f"BLOCKS = {tuple(variables)}", code]))
        dimensions = sorted({d for shape in problem.shapes.values() for d in shape})
        self.sizes = {d: 3 + k % 3 for k, d in enumerate(dimensions)}
        self.data = {}
        for name, kind in problem.data.items():
            value = random.normal(size=[self.sizes[d] for d in problem.shapes[name]])
            if kind.incomplete or (sparse_data and kind.ndim == 2):
                value = sparse.csr_array(value * (random.random(value.shape) < 0.7))
            self.data[name] = value if kind.ndim else 0.7
        self.layout = Layout(problem, self.sizes)
        self.point = random.normal(size=self.layout.size)

    def f(self, move=0):
        return evaluate(self.problem.smooth, self.data | self.layout.blocks(self.point + move))

    def slopes(self, moves):
        return np.array([self.f(move) - self.f(-move) for move in moves]) / 2


@pytest.mark.parametrize(
    ("smooth", "sparse_data"),
    [
        ("sum((U @ V.T - A)^2) / 3 + mu * norm(V, U)**2", True),
        ("trace((A.T - 2 * lambda @ U).T @ (A.T - 2 * lambda @ U)) + norm(A)", False),
        ("0.5 * norm(A - U @ W @ V @ X)**2", False),
        ("mean((A - (U @ V).T / mu - S - c - outer(u, ones(v)) - outer(ones(u), v))**2)", False),
        ("(x @ A - b) @ (x @ A - b) + sum(0.5 * (X @ x) * (X @ x))", True),
        ("norm(U @ V)**2 + sum(rownorms(V @ X - 1)**2)", False),
        ("norm(M.T - U @ W @ V.T - S - c)**2 + mu * norm(U)**2", False),
    ],
)
def test_block_models_are_the_formula(smooth, sparse_data):
    case = Instance(smooth, emit_blocks, sparse_data=sparse_data)
    blocks = case.module.Blocks(case.data, case.sizes, np.float64)
    for _ in range(2):  # Nothing stale may be kept from the first point.
        case.point *= -0.8
        for name, x in case.layout.blocks(case.point).items():
            check_block(case, blocks.quadratic(name, case.point), name, x)


def check_block(case, quadratic, name, x):
    units = np.eye(case.layout.size)[case.layout.parts[name]]
    slope, ups = case.slopes(units), np.array([case.f(unit) for unit in units])
    pairs = np.array([[case.f(a + b) for a in units] for b in units])
    hessian = pairs - ups - ups[:, None] + case.f()
    slack = 1e-10 * abs(hessian).max()
    np.testing.assert_allclose(quadratic.gradient(x).ravel(), slope, atol=slack)
    assert quadratic.value(x) in (None, pytest.approx(case.f()))
    top = np.linalg.eigvalsh(hessian)[-1]
    assert top - slack <= quadratic.lipschitz() <= 5 * top
    assert np.linalg.eigvalsh(np.diag(quadratic.majorant(x).ravel()) - hessian)[0] >= -slack
    if quadratic.width < np.inf:
        found = x.copy()
        for view, grams, linear in quadratic.lines(found):
            view[...] = (grams @ view[:, :, None])[:, :, 0] - linear
        np.testing.assert_allclose(found.ravel(), slope, atol=slack)
    if parts := quadratic.kronecker(x):
        np.testing.assert_allclose(np.kron(*parts[:2]), hessian, atol=slack)


@pytest.mark.parametrize(
    ("smooth", "sparse_data"),
    [
        ("mean((M.T - U @ V)**2) + mu * norm(U.T @ U)**2", False),
        ("norm(A - U @ V)**2 / norm(A)**2 + norm(V)**2 + norm(V @ V.T)**2", True),
        ("norm(A - U @ V @ X)**2", True),
        ("sum(log(1 + exp(A @ x + c))) - sum(b * (A @ x)) + mean(b)", False),
    ],
)
def test_mini_batches_are_unbiased(smooth, sparse_data):
    case = Instance(smooth, emit_objective, emit_batches, sparse_data=sparse_data)
    random = np.random.default_rng(0)
    batches = case.module.Batches(case.data, case.sizes, np.float64, 1, 3, random)
    table = np.empty((3, case.layout.size))
    for index, row in enumerate(table):
        batches.gradient(index, case.point, row)
    slope = case.slopes(1e-5 * np.eye(case.layout.size)) / 1e-5
    np.testing.assert_allclose(table.mean(axis=0), slope, atol=1e-6 * abs(slope).max())
    assert table.std(axis=0).max() > 1e-3
