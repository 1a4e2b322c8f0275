"""D-optimal design, against the fastest of accbpg's methods for it."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

import bregsym
from bregsym.solvers.contract import Array
from scripts.benchmarks.figures import Bench, Figure
from scripts.benchmarks.race import Blocks, Call, Peer, Work, race

_SHAPES = ((80, 200), (30, 1000), (100, 5000))


def d_optimal(bench: Bench) -> Iterator[Figure]:
    """On Gaussian points, as accbpg draws them."""
    for rows, columns in _SHAPES[: 1 if bench.quick else None]:
        H = np.random.default_rng(0).normal(size=(rows, columns))
        title = f"D-optimal design, {rows} x {columns:,}"
        problem = bregsym.Problem.load("d-optimal")
        work = Work(title, problem, {"H": H}, None, partial(_objective, H))
        long = 40 * rows + columns
        settings = {
            "away steps, sparse start": partial(_run, partial(_away, H, True), long),
            "away steps": partial(_run, partial(_away, H, False), long),
            "BPG with line search": partial(_run, partial(_bregman, H, "BPG"), 100),
            "ABPG-g": partial(_run, partial(_bregman, H, "ABPG_gain", gamma=2), 100),
        }
        yield from race(bench, work, Peer(f"accbpg {version('accbpg')}", settings, long, (None, 5)))


def _objective(H: Array, blocks: Blocks) -> float:
    return float(-np.linalg.slogdet(H * blocks[0] @ H.T)[1])


def _run(method: Callable[[Call, int], Any], most: int, call: Call) -> Blocks:
    """accbpg has no callback, but it returns the objective and the time before each step."""
    watch, count = call.watch, min(call.iterations, most)
    x, objectives, *_, times = method(call, count + bool(watch))
    if watch:
        before = watch.clock() - watch.origin - times[-1]
        watch.objectives, watch.times = list(objectives[1:]), list(times[1:] + before)
    return [x]


def _away(H: Array, sparse_start: bool, call: Call, count: int) -> Any:
    """Frank-Wolfe with away steps. The sparse start is Kumar and Yildirim's."""
    import accbpg

    np.random.seed(call.seed)
    start = accbpg.D_opt_KYinit(H) if sparse_start else call.start[0]
    return accbpg.D_opt_FW_away(H, start, 1e-8, count, verbose=False)


def _bregman(H: Array, name: str, call: Call, count: int, **options: Any) -> Any:
    import accbpg

    parts = accbpg.DOptimalObj(H), accbpg.BurgEntropySimplex(), 1.0, call.start[0]
    return getattr(accbpg, name)(*parts, maxitrs=count, verbose=False, **options)
