"""What a row of the benchmark is given, how it takes times, and what it gives back."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba

from bregsym.data.read import read

CORES: int = vars(numba.config)["NUMBA_NUM_THREADS"]
_STEADY = 0.25  # A call is repeated until it has taken this many seconds in all.


@dataclass(frozen=True)
class Bench:
    """A `quick` run takes one seed, a tenth of the large data, and processor time."""

    ratings: str | None = None
    genes: str | None = None
    quick: bool = False

    @property
    def seeds(self) -> range:
        return range(1 if self.quick else 3)

    def clock(self) -> float:
        return time.process_time() if self.quick else time.perf_counter()

    def shrunk(self, size: int) -> int:
        return size // 10 if self.quick else size

    def seconds(self, call: Callable[[], object], repeats: int = 5) -> float:
        """The least time of a call. Only short calls are repeated."""
        times: list[float] = []
        while len(times) < repeats and sum(times) < _STEADY:
            start = self.clock()
            call()
            times.append(self.clock() - start)
        return min(times)

    def read(self, name: str) -> Any:
        kind = "incomplete matrix" if name == "ratings" else "matrix"
        return read(getattr(self, name), kind).values


@dataclass(frozen=True)
class Figure:
    """One line of a table. `met` is None where there is no goal."""

    table: str
    measure: str
    ours: str
    against: str = ""
    ratio: str = ""
    goal: str = ""
    met: bool | None = None


def speedup(
    table: str, measure: str, ours: float, theirs: float, peer: str, goal: float | None = None
) -> Figure:
    """How many times as fast we are. Never getting there is a loss, whatever the peer does."""
    ratio = theirs / ours if ours < math.inf else 0.0
    target, met = ("", None) if goal is None else (f"≥ {goal:g}", ratio >= goal)
    against = f"{duration(theirs)}, {peer}"
    return Figure(table, measure, duration(ours), against, digits(ratio), target, met)


def slowdown(
    table: str, measure: str, ours: float, base: float, baseline: str, goal: float
) -> Figure:
    """How many times as long we take as a baseline."""
    against, ratio = f"{duration(base)}, {baseline}", ours / base
    return Figure(
        table, measure, duration(ours), against, digits(ratio), f"≤ {goal:g}", ratio <= goal
    )


def deadline(table: str, measure: str, seconds: float, goal: float) -> Figure:
    return Figure(table, measure, duration(seconds), goal=f"≤ {goal:g} s", met=seconds <= goal)


def fact(table: str, measure: str, holds: bool) -> Figure:
    return Figure(table, measure, "yes" if holds else "no", goal="yes", met=holds)


def duration(seconds: float) -> str:
    if seconds == math.inf:
        return "never"
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{digits(seconds * factor)} {unit}"


def digits(number: float) -> str:
    return f"{float(f'{number:.3g}'):g}"
