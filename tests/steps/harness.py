"""Generated modules without the compiler, and references that share no code with them."""

import functools

import numpy as np

from bregsym.errors import InputError
from bregsym.language.numeric import evaluate, holds
from bregsym.language.parser import parse_conditions, parse_formula
from bregsym.language.problem import Problem
from bregsym.language.source import Source
from bregsym.pipeline.generate import write_source
from bregsym.solvers.inputs.sizes import Layout, known_sizes
from scripts.uncompiled import run_uncompiled

QUARTIC = "norm({0})**4 / 4 + norm({0})**2 / 8"
BLOCKS = {"U": "matrix", "Z": "matrix", "x": "vector", "y": "vector", "a": "scalar", "b": "scalar"}
DATA = {"k": "count", "w": "positive vector", "W": "positive matrix", "x0": "vector", "c": "scalar"}


def problem_of(kernel=None, regularizer=None, constraints=(), domain=()):
    """A problem whose names are declared by BLOCKS and DATA. Any other name is positive."""
    trees = [parse_formula(Source("f", f)) for f in (kernel, regularizer) if f]
    trees += [tree for c in (*constraints, *domain) for tree in parse_conditions(Source("c", c))]
    names = sorted(set().union(*(tree.names for tree in trees)) - {"pi"})
    variables = {name: BLOCKS[name] for name in names if name in BLOCKS}
    return Problem(
        kernel=kernel or QUARTIC.format(", ".join(variables)),
        regularizer=regularizer,
        constraints=list(constraints),
        domain=list(domain),
        variables=variables,
        data={name: DATA.get(name, "positive") for name in names if name not in BLOCKS},
    )


def _source(problem):
    """With the proximal maps, if the problem has them."""
    try:
        return write_source(problem, ["proxes"])
    except InputError:
        return write_source(problem)


@functools.cache
def interpreted(problem):
    return run_uncompiled(_source(problem))


class Case:
    """A module's Geometry for blocks of given shapes, beside the problem's own trees."""

    def __init__(self, problem, shapes, data=None, module=None, dtype=np.float64):
        self.problem, self.data, self.dtype = problem, data or {}, dtype
        self.module = module or interpreted(problem)
        self.sizes = known_sizes(problem, C=shapes)
        self.layout = Layout(problem, self.sizes)
        with np.errstate(all="ignore"):
            self.geometry = self.module.Geometry(self.data, self.sizes, dtype)

    def step(self, linear, tau=1.0):
        out = np.empty(self.layout.size, self.dtype)
        self.reported = self.geometry.step(np.array(linear, self.dtype).ravel(), tau, out)
        return out

    def values(self, point):
        return {**self.data, **self.layout.blocks(np.asarray(point, float))}

    def value(self, tree, point):
        return evaluate(tree, self.values(point)) if tree else 0.0

    def feasible(self, point, slack=1e-9):
        values = self.values(point)
        closed = all(holds(c, values, slack) for c in self.problem.constraints)
        return closed and all(holds(c, values) for c in self.problem.domain)

    def objective(self, point, linear, tau):
        kernel = self.value(self.problem.kernel, point) / tau
        return self.value(self.problem.regularizer, point) + np.dot(linear, point) + kernel


def vector_step(problem, linear, tau=1.0, **data):
    """The step of a problem in one vector."""
    return Case(problem, {"x": (len(linear),)}, data).step(linear, tau)


def brute_force(penalty, phi, linear, tau, marks=(0.0,), bounds=(-np.inf, np.inf)):
    """The least sum(penalty(x)) + <linear, x> + phi(|x|^2) / tau on ever finer grids."""
    sizes = np.geomspace(1e-13, 1e13, 1500)
    wide = np.unique(np.clip([*-sizes, *sizes, *marks], *bounds))

    def on(axes):
        with np.errstate(all="ignore"):
            own = [penalty(x) + c * x for x, c in zip(axes, linear, strict=True)]
            total = sum(np.ix_(*own)) + phi(sum(np.ix_(*(x * x for x in axes)))) / tau
        total = np.where(np.isnan(total), np.inf, total)
        where = np.unravel_index(total.argmin(), total.shape)
        return total[where], np.array([x[i] for x, i in zip(axes, where, strict=True)])

    count = {1: 4001, 2: 301, 3: 61}[len(linear)]
    scale = max(abs(wide[np.argmin(_line(penalty, phi, wide, c, tau))]) for c in linear)
    lowest, best = on(
        [np.union1d(wide[:: 3000 // min(count, 3000)], marks).clip(*bounds)] * len(linear)
    )
    start = np.union1d(np.linspace(-1.2, 1.2, count) * scale, marks).clip(*bounds)
    for value, point in [on([start] * len(linear)), (lowest, best)]:
        for width in scale * 0.2 ** np.arange(1, 12):
            near = np.linspace(-width, width, 21)
            value, point = on([np.append(x + near, [x, *marks]).clip(*bounds) for x in point])
        lowest, best = min((lowest, best), (value, point), key=lambda found: found[0])
    return lowest, best


def _line(penalty, phi, x, c, tau):
    with np.errstate(all="ignore"):
        return np.nan_to_num(penalty(x) + c * x + phi(x * x) / tau, nan=np.inf)
