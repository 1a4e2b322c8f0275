"""The default method on each built-in problem, beside the fastest of our own."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import bregsym
from scripts.benchmarks import completion, losses
from scripts.benchmarks.figures import Bench, Figure, slowdown

_RIVALS = ("bpg-lbfgs", "bpg-inertial", "hals", "am")
_LONG = 500


def default_method(bench: Bench) -> Iterator[Figure]:
    """The target lies 0.1% above the end of a long default run from the same start."""
    for name, data, rank in _cases(bench):
        times: dict[str, list[float]] = {}
        for seed in bench.seeds:
            run = partial(bregsym.solve, name, data, rank=rank, seed=seed, threads=1)
            default = run(max_iter=_LONG)
            target = default.objective + 1e-3 * abs(default.objective)
            for method in ("auto", *_RIVALS):
                with suppress(bregsym.InputError):  # The method does not suit.
                    seconds = _time(bench, partial(run, method=method), target, default.seconds)
                    times.setdefault(method, []).append(seconds)
        ours = median(times.pop("auto"))
        best, winner = min((median(seconds), method) for method, seconds in times.items())
        measure = (
            f"`{name}` by default (`{default.method}`, {'' if default.proved else 'not '}proved)"
        )
        yield slowdown("auto", measure, ours, best, f"`{winner}`", 1.2)


def _time(bench: Bench, run: Any, target: float, patience: float) -> float:
    watched = run(
        max_iter=10 * _LONG, callback=lambda now: now.objective <= target or now.seconds > patience
    )
    if watched.objective > target:
        return math.inf
    return bench.seconds(partial(run, max_iter=watched.iterations))


def _cases(bench: Bench) -> Iterator[tuple[str, dict[str, Any], int | None]]:
    genes, random = bench.read("genes"), np.random.default_rng(0)
    for name in ("mf", "nmf", "kl-nmf", "is-nmf"):
        yield name, {"A": genes}, 5
    yield "orthogonal-nmf", {"A": genes / genes.std(), "lam": 1000.0}, 5
    yield "symmetric", {"A": np.corrcoef(genes[:500])}, 5
    for name, work in {
        "completion": completion.centred(bench),
        "deep-completion-4": completion.plain(bench, 4),
        "logistic-completion": losses.logistic(bench),
        "huber-completion": losses.huber(bench),
    }.items():
        yield name, dict(work.data), work.rank
    X = random.normal(size=(50, 1000))
    Y = random.normal(size=(30, 5)) @ random.normal(size=(5, 50)) @ X + random.normal(
        size=(30, 1000)
    )
    yield "deep-4", {"X": X, "Y": Y, "lam": 10.0}, 5
    A, x = random.random((1000, 100)), random.gamma(1, size=100)
    yield "poisson", {"A": A, "b": random.poisson(A @ x).astype(float)}, None
    A = random.normal(size=(1000, 100))
    yield "phase-retrieval", {"A": A, "b": (A @ x) ** 2 + random.normal(size=1000)}, None
