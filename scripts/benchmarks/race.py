"""The time to come within 1% and 0.1% of the objective at which a peer ends after a long run.

A watched run finds the first iteration that gets there. A plain call with just that many iterations
is then timed, so that nobody pays for being watched.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import median, mode
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import bregsym
from bregsym.pipeline.solve import starting_point
from bregsym.solvers.contract import Array
from scripts.benchmarks.figures import CORES, Bench, Figure, speedup

TOLERANCES = (0.01, 0.001)
_ENDLESS = 100_000

Blocks = Sequence[Array]


@dataclass(frozen=True)
class Work:
    """`objective` is written apart from bregsym, and judges every solver's blocks.

    `residual` gives a peer the loss's gradient, if the work is a completion.
    """

    title: str
    problem: bregsym.Problem
    data: Mapping[str, Any]
    rank: int | None
    objective: Callable[[Blocks], float]
    residual: Any = None


class Watch:
    """Notes each iteration's objective and time, on a clock that stops while it does so."""

    def __init__(self, bench: Bench, target: float = -math.inf, limit: float = math.inf) -> None:
        self.clock, self.target, self.limit = bench.clock, target, limit
        self.objectives: list[float] = []
        self.times: list[float] = []
        self.origin = self.clock()

    def __call__(self, objective: Callable[[], float], overhead: float = 0.0) -> None:
        """Ends the run by raising. `overhead` is time that a plain run would not have spent."""
        self.times.append(self.clock() - self.origin - overhead)
        self.objectives.append(objective())
        if not self.target < self.objectives[-1] < math.inf or self.times[-1] > self.limit:
            raise _OverError
        self.origin = self.clock() - self.times[-1]

    def reach(self, target: float) -> tuple[float, int]:
        """The seconds and the iterations until the objective was at most `target`."""
        first = next((k for k, value in enumerate(self.objectives) if value <= target), None)
        return (math.inf, 0) if first is None else (self.times[first], first + 1)


class _OverError(Exception):
    pass


@dataclass(frozen=True)
class Call:
    """What a solver is asked for. It tells `watch`, if there is one, of each iteration."""

    seed: int
    start: Blocks
    iterations: int
    threads: int = 1
    watch: Watch | None = None


Solver = Callable[[Call], Blocks]


@dataclass(frozen=True)
class Peer:
    """The first of the `settings` makes the long run, of `long` iterations."""

    name: str
    settings: Mapping[str, Solver]
    long: int
    goals: tuple[float | None, float | None]
    threaded: bool = True


def race(bench: Bench, work: Work, peer: Peer) -> Iterator[Figure]:
    """`auto` against the peer's fastest setting for each seed."""
    counts = sorted({1, CORES}) if peer.threaded and not bench.quick else [1]
    settings = dict(peer.settings)
    heats = [_Heat(bench, work, seed) for seed in bench.seeds]
    with threadpool_limits(1), np.errstate(all="ignore"):
        for heat in heats:
            heat.run_peer(settings, peer.long, counts)
            kept = (next(iter(settings)), *heats[0].winners)
            settings = {name: settings[name] for name in kept}
            for threads in counts:
                heat.run_ours("auto", threads)

    def middle(who: str, threads: int, level: int) -> float:
        return median(heat.seconds[who, threads][level] for heat in heats)

    for level, (tolerance, goal) in enumerate(zip(TOLERANCES, peer.goals, strict=True)):
        measure = f"{work.title}, to {100 * tolerance:g}%"
        rival = f"{peer.name} ({mode(heat.winners[level] for heat in heats)})"
        for threads in counts:
            theirs = min(middle("peer", count, level) for count in (1, threads))
            times = middle("auto", threads, level), theirs
            yield speedup("one" if threads == 1 else "all", measure, *times, rival, goal)


class _Heat:
    """One seed. `seconds[who, threads]` has a time for each tolerance."""

    def __init__(self, bench: Bench, work: Work, seed: int) -> None:
        self.bench, self.work, self.seed = bench, work, seed
        blocks = starting_point(work.problem, work.data, rank=work.rank, seed=seed)
        self.call = partial(Call, seed, list(blocks.values()))
        self.seconds: dict[tuple[str, int], list[float]] = {}
        self.targets: list[float] = []
        self.winners: list[str] = []
        self.patience = math.inf

    def run_peer(self, settings: Mapping[str, Solver], long: int, counts: list[int]) -> None:
        """Sets the targets and the peer's times. A setting is cut off at the best time so far."""
        first, *rest = settings
        settings[first](self.call(1))  # Imports.
        watches = {first: self._watch(settings[first], long, 1)}
        end = watches[first].objectives[-1]
        self.targets = [end + tolerance * abs(end) for tolerance in TOLERANCES]
        self.patience = max(1.0, watches[first].times[-1])

        def best(target: float) -> tuple[tuple[float, int], str]:
            return min((watch.reach(target), name) for name, watch in watches.items())

        for name in rest:
            limit = best(self.targets[-1])[0][0]
            watches[name] = self._watch(settings[name], _ENDLESS, 1, self.targets[-1], limit)
        bests = [best(target) for target in self.targets]
        self.winners = [name for _, name in bests]
        for threads in counts:
            self.seconds["peer", threads] = [
                self._time(settings[name], iterations, threads, target)
                for ((_, iterations), name), target in zip(bests, self.targets, strict=True)
            ]

    def run_ours(self, method: str, threads: int) -> None:
        solver = partial(_bregsym, self.work, method)
        solver(self.call(12, threads))  # Compiles.
        watch = self._watch(solver, _ENDLESS, threads, self.targets[-1], self.patience)
        self.seconds[method, threads] = [
            self._time(solver, watch.reach(target)[1], threads, target) for target in self.targets
        ]

    def _watch(self, solver: Solver, iterations: int, threads: int, *limits: float) -> Watch:
        watch = Watch(self.bench, *limits)
        with suppress(_OverError):
            solver(self.call(iterations, threads, watch))
        return watch

    def _time(self, solver: Solver, iterations: int, threads: int, target: float) -> float:
        if not iterations:
            return math.inf
        call, ends = self.call(iterations, threads), []
        with threadpool_limits(threads):
            seconds = self.bench.seconds(lambda: ends.append(solver(call)))
        # More threads round differently, and a peer's iterations were counted with one.
        if threads == 1 and not self.work.objective(ends[-1]) <= target * (1 + 1e-9):
            raise RuntimeError(f"{self.work.title}: a timed run fell short of the watched one.")
        return seconds


def _bregsym(work: Work, method: str, call: Call) -> Blocks:
    """Draws the start itself, in its own time."""
    watch = call.watch
    result = bregsym.solve(
        work.problem,
        work.data,
        rank=work.rank,
        method=method,
        seed=call.seed,
        max_iter=call.iterations,
        threads=call.threads,
        callback=watch and (lambda now: now.iteration and watch(lambda: now.objective)),
    )
    return list(result.x.values())
