"""Builds an Objective alone, and checks it against `language.numeric` and finite differences."""

import importlib.util
import os
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import FunctionType
from unittest import mock

import numpy as np
from scipy import sparse

from bregsym.codegen.linker import imports
from bregsym.codegen.names import Names
from bregsym.codegen.objective.emit import emit_objective
from bregsym.language.numeric import evaluate
from bregsym.language.problem import Problem
from bregsym.pipeline.cache import digest
from bregsym.runtime.objective import dense_fit, linear_fit, observed

VARIABLES = {
    **dict.fromkeys(("U", "Z", "V", "W", "P", "Q"), "matrix"),
    **dict.fromkeys(("x", "y", "u"), "vector"),
    **dict.fromkeys(("s", "t"), "scalar"),
}
DATA = {
    **dict.fromkeys(("A", "B", "X"), "matrix"),
    **dict.fromkeys(("M", "K"), "incomplete matrix"),
    "G": "symmetric matrix",
    "H": "incomplete symmetric matrix",
    "N": "nonnegative matrix",
    **dict.fromkeys(("b", "c"), "vector"),
    "n": "nonnegative vector",
    "m": "incomplete vector",
    **dict.fromkeys(("lam", "mu"), "positive"),
}


def problem_of(smooth):
    """The problem with this smooth part, and the names above that it mentions."""
    used = Problem(smooth=smooth, variables=VARIABLES, data=DATA).smooth.names
    return Problem(
        smooth=smooth,
        variables={name: kind for name, kind in VARIABLES.items() if name in used},
        data={name: kind for name, kind in DATA.items() if name in used},
    )


def source_of(problem):
    code = emit_objective(problem, Names(problem)).code
    return f"{imports(code)}\n\n\n{code}"


def write(problem):
    source = source_of(problem)
    path = Path(os.environ["BREGSYM_CACHE"]) / f"objective_{digest(source)}.py"
    path.parent.mkdir(exist_ok=True)
    if not path.exists():
        path.write_text(source, encoding="utf-8")
    return path


@cache
def compiled(problem):
    path = write(problem)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Objective


def _with_loss(loop, loss):
    """The runtime's loop in plain Python."""
    plain = {
        "entry_loss": loss,
        "operands_at": lambda operands, k: [
            np.float64(a[k] if np.ndim(a) else a) for a in operands
        ],
        "accumulated": lambda sums, results: np.add(sums, [results[0], *results[2:]]).tolist(),
        "zero_row": lambda matrix, _: np.zeros(matrix.shape[1]),
        "load_row": lambda matrix, index, _: matrix[index].copy(),
        "store_row": np.ndarray.__setitem__,
        "prefetch_row": lambda matrix, index, _: matrix[index],
        "prefetch_entries": lambda entry, arrays: None,
        "row_dot": np.dot,
        "row_axpy": lambda scale, x, y: scale * x + y,
    }
    return np.errstate(all="ignore")(FunctionType(loop.__code__, loop.__globals__ | plain))


@cache
def interpreted(problem):
    """The generated class with its loops left to Python, which saves compiling each."""
    code, scope = emit_objective(problem, Names(problem)).code, {}
    exec(imports(code), scope)
    scope["jit"] = lambda function: function
    exec(code, scope)

    def build(*arguments):
        with ExitStack() as stack:
            for module in (dense_fit, linear_fit, observed):
                stack.enter_context(mock.patch.object(module, "with_loss", _with_loss))
            return scope["Objective"](*arguments)

    return build


def draw_data(problem, sizes, rng, stored=False):
    """Data as the contract has them. With `stored`, every `matrix` is sparse."""
    data = {}
    for name, kind in problem.data.items():
        shape = [sizes[d] for d in problem.shapes[name]]
        value, kept = rng.normal(size=shape), rng.random(shape) < 0.6
        if kind.ndim:
            kept.flat[0] = True
        if kind.symmetric:
            value, kept = value + value.T, kept & kept.T
        value = abs(value) if kind.nonnegative else value
        if kind.ndim == 2:
            value = sparse.csr_array(value * kept) if kind.incomplete or stored else value * kept
        elif kind.ndim == 1:
            value = np.where(kept, value, np.nan if kind.incomplete else 0.0)
        data[name] = value if kind.ndim else float(value)
    return data


def draw_sizes(problem, rng, most=6):
    dimensions = sorted({d for shape in problem.shapes.values() for d in shape})
    return {d: int(rng.integers(1, most + 1)) for d in dimensions}


def point_size(problem, sizes):
    return sum(int(np.prod([sizes[d] for d in problem.shapes[n]])) for n in problem.variables)


def reference(problem, data, sizes, point):
    values, start = dict(data), 0
    for name in problem.variables:
        shape = [sizes[d] for d in problem.shapes[name]]
        values[name] = point[start : (start := start + int(np.prod(shape)))].reshape(shape)
    return evaluate(problem.smooth, values)


def check(problem, objective_class, seed, stored=False, sizes=None, positive=False):
    rng = np.random.default_rng(seed)
    sizes = sizes or draw_sizes(problem, rng)
    data = draw_data(problem, sizes, rng, stored)
    objective = objective_class(data, sizes, np.float64)
    size = point_size(problem, sizes)
    for _ in range(2):  # Twice, since buffers are kept between calls.
        point = 0.2 + rng.random(size) if positive else 0.7 * rng.normal(size=size)
        before, gradient = point.copy(), np.full(size, np.nan)
        value = objective.gradient(point, gradient)
        expected = reference(problem, data, sizes, point)
        assert isinstance(value, float)
        assert np.isfinite(expected)
        np.testing.assert_allclose([value, objective.value(point)], expected, 1e-9, 1e-11)
        np.testing.assert_array_equal(point, before)
        direction = rng.normal(size=size)
        ends = [reference(problem, data, sizes, point + e * direction) for e in (1e-6, -1e-6)]
        noise = 1e-7 * (1 + abs(expected)) + 1e-6 * np.linalg.norm(gradient)
        assert abs(gradient @ direction - (ends[0] - ends[1]) / 2e-6) <= noise
