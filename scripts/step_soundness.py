"""Draws penalties, bounds, kernels and scales, and holds each step against brute force.

A drawn formula has parameters, so one derivation serves many draws. The reference evaluates the
formula's text with NumPy on grids, and mpmath confirms a better point before it counts.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from bregsym.errors import InputError
from bregsym.language.problem import Problem
from bregsym.pipeline.generate import write_source
from scripts.uncompiled import run_uncompiled

# The parameters: `a` and `b` are places, `p` and `q` inverse widths, `k` and `h` heights.
SIZES = (
    *("abs(x)", "abs(x)", "x**2", "max(x, 0)", "abs(x - {a})", "(x - {a})**2"),
    *("abs(abs(x) - abs({a}))", "abs(x**2 - {a}**2)", "abs((x - a) * (x - b))"),
)
SHAPES = (
    *("{u}", "{u}**2", "sqrt({u})", "({u})**(2 / 3)", "({u})**1.5", "log1p({u})", "tanh({u})"),
    *("-exp(-{u})", "-exp(-{u})", "exp({u})", "{u} / (1 + {u})", "-1 / (1 + ({u})**2)"),
    *("atan({u})", "min({u}, 1)", "max({u} - 1, 0)", "sqrt(1 + {u})", "sqrt(log1p({u}))"),
    *("{u} * exp(-{u})", "cosh({u})", "-expm1(-{u})", "softplus(3 - {u})", "where({u} > 0, 1, 0)"),
)
SIGNED = ("exp({p} * (x - {a}))", "exp(-{p} * x)", "tanh({p} * (x - {a}))", "softplus({p} * x)")
TESTS = ("x > a", "abs(x) <= 1 / p", "sqrt(abs(x)) > b", "x**3 < b", "x + tanh(q * x) >= a")
JOINS = (
    *("{f}", "{f} + {g}", "{f} + {g}", "{f} + {g}"),
    *("min({f}, {g})", "max({f}, {g})", "where({test}, {f}, {g})"),
)
BOUNDS = (
    *((), (), (), ("x >= 0",), ("x >= lower", "x <= upper"), ("x >= -2", "x <= 0.5")),
    *(("abs(x) <= reach",), ("max(x) <= caps",), ("x <= caps",)),
)


@dataclass(frozen=True)
class Kernel:
    """`formula` in the language, and for the reference: entry(x), plus radial(s) at s = |x|^2."""

    formula: str
    entry: str
    derivative: str
    radial: str = "0 * s"
    domain: tuple[str, ...] = ()


KERNELS = (
    *[Kernel("norm(x)**2 / 2", "x**2 / 2", "x")] * 3,
    *[Kernel("norm(x)**4 / 4 + norm(x)**2 / 2", "x**2 / 2", "x + s * x", "s**2 / 4")] * 2,
    Kernel("sum(x**4) / 4 + norm(x)**2 / 2", "x**4 / 4 + x**2 / 2", "x**3 + x"),
    Kernel("sum(x * log(x))", "x * log(x)", "log(x) + 1", domain=("x > 0",)),
    Kernel("norm(x)**2 / 2 - sum(log(x))", "x**2 / 2 - log(x)", "x - 1 / x", domain=("x > 0",)),
)
DATA = {
    **dict.fromkeys(("a", "b", "lower", "upper"), "scalar"),
    **dict.fromkeys(("p", "q", "k", "h", "reach"), "positive"),
    "caps": "vector",
}
_COMMON = ("sqrt", "exp", "log", "log1p", "expm1", "tanh", "cosh", "sin")
FLOATS = {
    **{name: getattr(np, name) for name in (*_COMMON, "abs", "where")},
    **{"atan": np.arctan, "min": np.minimum, "max": np.maximum},
    "softplus": lambda u: np.logaddexp(0, u),
}
PRECISE = {
    **{name: getattr(mpmath, name) for name in (*_COMMON, "atan")},
    **{"abs": abs, "min": min, "max": max, "where": lambda test, yes, no: yes if test else no},
    "softplus": lambda u: mpmath.log1p(mpmath.exp(u)),
}
_STEPS = 5  # For each draw of the parameters.
_OFFSETS = np.geomspace(1e-12, 1e9, 700)


def draw_formula(rng: np.random.Generator) -> tuple[str, Kernel, tuple[str, ...]]:
    """A penalty that is bounded below, a kernel and constraints."""

    def pick(options: Any) -> Any:
        return options[rng.integers(len(options))]

    def term(place: str, rate: str, height: str) -> str:
        size = f"({rate} * {pick(SIZES).format(a=place)})"
        shape = pick(SIGNED) if rng.random() < 0.2 else pick(SHAPES)
        return f"{height} * ({shape.format(u=size, p=rate, a=place)})"

    penalty = pick(JOINS).format(f=term("a", "p", "k"), g=term("b", "q", "h"), test=pick(TESTS))
    kernel, bounds = pick(KERNELS), pick(BOUNDS)
    if bounds == ("x >= -2", "x <= 0.5") and rng.random() < 0.3:
        penalty += " + sin(9 * x)"
    return penalty, kernel, bounds


def draw_data(rng: np.random.Generator, size: int) -> dict[str, Any]:
    """Half of the draws are near 1. The others spread over up to twelve powers of ten."""
    spread = rng.choice([0.5, 0.5, 3, 6])
    scale = 10 ** rng.uniform(-spread, spread)
    a, b, *ends = scale * rng.standard_normal(4)
    p, q = 10 ** rng.uniform(-0.5, max(spread, 1.5), 2) / scale
    k, h = scale ** rng.integers(3) * 10 ** rng.uniform(-1.5, 1.5, 2)
    values = a, b, min(ends), max(*ends, 0) + scale / 9, p, q, k, h, 2 * scale
    return {
        **dict(zip(DATA, map(float, values), strict=False)),
        "caps": scale * (0.1 + rng.random(size)),
    }


@dataclass
class Reference:
    """One subproblem, evaluated from the text of its formulas."""

    penalty: str
    kernel: Kernel
    bounds: tuple[str, ...]
    data: dict[str, Any]
    linear: Any
    tau: float

    def formula(self, text: str, **values: Any) -> Any:
        return eval(text, {"__builtins__": {}, **FLOATS}, {**self.data, **values})

    def limits(self, i: int) -> tuple[float, float]:
        d, floor = self.data, 5e-324 if self.kernel.domain else -np.inf
        lower = {
            "x >= 0": 0,
            "x >= lower": d["lower"],
            "x >= -2": -2,
            "abs(x) <= reach": -d["reach"],
        }
        upper = {"x <= upper": d["upper"], "x <= 0.5": 0.5, "abs(x) <= reach": d["reach"]}
        upper |= {"max(x) <= caps": d["caps"].min(), "x <= caps": d["caps"][i]}
        low = max([floor, *(lower[bound] for bound in self.bounds if bound in lower)])
        return low, min([np.inf, *(upper[bound] for bound in self.bounds if bound in upper)])

    def line(self, i: int, others: float) -> Callable[[Any], Any]:
        """The objective in entry i, when the squares of the other entries add up to `others`."""

        def objective(x: Any) -> Any:
            kernel = self.formula(
                f"{self.kernel.entry} + {self.kernel.radial}", x=x, s=x * x + others
            )
            value = self.formula(self.penalty, x=x) + self.linear[i] * x + kernel / self.tau
            return np.where(np.isfinite(value), value, np.inf)

        return objective

    def candidates(self, target: Any) -> Iterator[Any]:
        """The ends of searches along one entry after another, from several starts."""
        for start in (target, 0 * target, target * [1, 0], target * [0, 1]):
            x = start.copy()
            for i in [0, 1] * (1 if self.kernel.radial == "0 * s" else 2):
                marks = [
                    0,
                    self.data["a"],
                    -self.data["a"],
                    self.data["b"],
                    -self.data["b"],
                    target[i],
                ]
                x[i] = line_minimum(self.line(i, x[1 - i] ** 2), marks, *self.limits(i))
            yield x
            if self.kernel.radial == "0 * s":
                return

    def objective(self, x: Any, pick: Callable[..., Any]) -> tuple[Any, Any]:
        """The objective, and the sum of the sizes of its terms.

        On a jump, rounding decides the penalty. `pick` chooses between its two readings.
        """
        names = {name: mpmath.mpf(value) for name, value in self.data.items() if name != "caps"}
        names |= {"s": mpmath.fsum(x, squared=True), **PRECISE}
        terms = [eval(self.kernel.radial, names) / self.tau]
        for c, entry in zip(self.linear, x, strict=True):
            own = {**names, "x": mpmath.mpf(entry)}
            rounded, exact = self.formula(self.penalty, x=entry), eval(self.penalty, own)
            on_jump = "where" in self.penalty and np.isfinite(rounded)
            terms.append(pick(exact, mpmath.mpf(float(rounded))) if on_jump else exact)
            terms += [c * own["x"], eval(self.kernel.entry, own) / self.tau]
        return mpmath.fsum(terms), mpmath.fsum(terms, absolute=True)

    def fault(self, x: Any, target: Any) -> str | None:
        if not all(low <= x[i] <= high for i in (0, 1) for low, high in [self.limits(i)]):
            return f"{x.tolist()} is not feasible"
        own, size = self.objective(x, min)
        for rival in self.candidates(target):
            # An entry that agrees to rounding is the same, however steep the penalty is there.
            rival = np.where(np.isclose(rival, x, rtol=1e-13, atol=1e-150), x, rival)
            value, rival_size = self.objective(rival, max)
            if not own <= value + 1e-11 * min(size, rival_size) + 1e-140:
                return f"{rival.tolist()} is lower than {x.tolist()}, by {float(own - value):.3g}"
        return None


def line_minimum(objective: Callable[[Any], Any], marks: list[Any], low: float, high: float) -> Any:
    """The best point on grids around the marks, refined around its eight lowest local minima."""
    marks = [mark for mark in (*marks, low, high) if np.isfinite(mark)]
    x = np.unique(np.clip(np.add.outer(marks, np.r_[-_OFFSETS, 0, _OFFSETS]), low, high))
    values = np.r_[np.inf, objective(x), np.inf]
    dips = np.flatnonzero((values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:]))
    dips = dips[np.argsort(values[1 + dips])[:8]] if len(dips) else np.zeros(1, int)
    left, best, right = (x[np.clip(dips + side, 0, len(x) - 1)] for side in (-1, 0, 1))
    for _ in range(9):
        grid = np.c_[
            np.linspace(left, best, 24, axis=1), np.linspace(best, right, 24, axis=1)[:, 1:]
        ]
        found, rows = objective(grid).argmin(1), np.arange(len(grid))
        left, best, right = (grid[rows, np.clip(found + side, 0, 46)] for side in (-1, 0, 1))
    return best[objective(best).argmin()]


@np.errstate(all="ignore")
@mpmath.workdps(40)
def check_formula(seed: int, draws: int) -> list[tuple[str, str]]:
    """The outcome of each draw for one formula: right, refused or wrong, and what to tell of it."""
    rng = np.random.default_rng(seed)
    penalty, kernel, bounds = draw_formula(rng)
    label = f"seed {seed}: sum({penalty}), kernel {kernel.formula}, constraints {list(bounds)}"
    words = " ".join([penalty, *bounds]).translate(str.maketrans("()*-,", "     ")).split()
    problem = Problem(
        kernel=kernel.formula,
        regularizer=f"sum({penalty})",
        constraints=list(bounds),
        domain=list(kernel.domain),
        variables={"x": "vector"},
        data={name: kind for name, kind in DATA.items() if name in words},
    )
    try:
        module = run_uncompiled(write_source(problem))
    except InputError as error:
        return [("no step", f"{label}: {error}")]
    outcomes = []
    for draw in range(draws):
        if draw % _STEPS == 0:
            data, geometry = draw_data(rng, 2), None
        tau = 10 ** rng.uniform(-1.5, 1.5)
        places = rng.choice([0, data["a"], data["b"], -data["a"]], 2)
        target = places + data["reach"] * rng.standard_normal(2) * 10 ** rng.uniform(-2, 0.5)
        target = np.abs(target) if kernel.domain else target
        reference = Reference(penalty, kernel, bounds, data, None, tau)
        reference.linear = -reference.formula(kernel.derivative, x=target, s=target @ target) / tau
        used = {name: data[name] for name in problem.data}
        told, x = f"{label}, at C = {reference.linear.tolist()}, tau = {tau}, {used}", np.empty(2)
        try:
            sizes = {problem.shapes["x"][0]: 2}
            geometry = geometry or module.Geometry(used, sizes, np.float64)
            geometry.step(reference.linear, tau, x)
        except ArithmeticError as error:
            outcomes.append(("refused", f"{told}: {error}"))
            continue
        fault = reference.fault(x, target)
        outcomes.append(("wrong", f"{told}: {fault}") if fault else ("right", told))
    return outcomes


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="scripts/soundness", description=__doc__)
    parser.add_argument("--formulas", type=int, default=134, help="how many formulas to draw")
    parser.add_argument("--draws", type=int, default=15, help="subproblems for each formula")
    parser.add_argument("--seed", type=int, help="that of the first formula; fresh by default")
    options = parser.parse_args(arguments)
    first = int(np.random.default_rng().integers(10**9)) if options.seed is None else options.seed
    counts = Counter[str]()
    for seed in range(first, first + options.formulas):
        for outcome, told in check_formula(seed, options.draws):
            counts[outcome] += 1
            if outcome != "right":
                print(f"{outcome}: {told}", flush=True)
    print(
        f"{options.formulas} formulas from seed {first}, {counts['no step']} of them refused. "
        f"Of the others' steps {counts['right']} were right, {counts['refused']} refused and "
        f"{counts['wrong']} wrong, in {time.process_time():.0f} s."
    )
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
