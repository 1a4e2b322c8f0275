"""The runs of a sweep, and their figures."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bregsym.data.table import Array

CURVES = ("objective", "stationarity", "seconds", "test_rmse")
NEAR = 0.01


class Case(NamedTuple):
    """One point of the grid. `kernel` is a label, and empty for a method that uses none."""

    method: str
    kernel: str
    weights: dict[str, float]
    seed: int

    @property
    def name(self) -> str:
        return f"{self.method} ({self.kernel})" if self.kernel else self.method

    @property
    def setting(self) -> str:
        return ", ".join(f"{name} = {value:.15g}" for name, value in self.weights.items())


@dataclass(frozen=True)
class Outcome:
    """A run. `history` has each of CURVES from the start on, with NaN where it was not measured.

    It is empty if the run broke off with an error, which `advice` then gives.
    """

    case: Case
    status: str
    advice: str
    method: str = ""
    kernel: str = ""
    proved: bool = False
    history: dict[str, Array] = field(default_factory=dict, repr=False)

    def final(self, curve: str) -> float | None:
        value = float(self.history[curve][-1]) if self.history else math.nan
        return value if math.isfinite(value) else None

    def first_below(self, objective: float) -> int | None:
        """The first iteration with at most this objective."""
        below = np.flatnonzero(self.history.get("objective", np.empty(0)) <= objective)
        return int(below[0]) if below.size else None


@dataclass(frozen=True)
class Outcomes:
    """The finished `runs`, in the grid's order. Ctrl-C leaves some `missing`.

    `resumed` counts those that an earlier call had finished.
    """

    title: str
    runs: list[Outcome]
    missing: int = 0
    resumed: int = 0

    @property
    def status(self) -> str:
        failed = any(run.status == "failed" for run in self.runs)
        return "interrupted" if self.missing else "failed" if failed else "complete"

    def groups(self) -> dict[str, list[Outcome]]:
        """The runs by their weights. Objectives compare only within a group."""
        found: dict[str, list[Outcome]] = {}
        for run in self.runs:
            found.setdefault(run.case.setting, []).append(run)
        return found

    def lowest(self, setting: str) -> tuple[float, float]:
        """The lowest objective that a run of this group met, and how far the starts lie above."""
        runs = [run for run in self.groups()[setting] if run.final("objective") is not None]
        best = min((run.history["objective"].min() for run in runs), default=math.nan)
        return best, max((run.history["objective"][0] - best for run in runs), default=math.nan)

    def rows(self) -> list[dict[str, Any]]:
        """The figures of each run. A number that is unknown or not finite is None."""
        rows = []
        for setting, runs in self.groups().items():
            best, fall = self.lowest(setting)
            # The second term serves an exact fit, of which no run is within 1%.
            rows += [_row(run, best + max(NEAR * abs(best), 1e-8 * fall)) for run in runs]
        return rows

    def to_dict(self) -> dict[str, Any]:
        """What `compare --json` prints."""
        counts = {"missing": self.missing, "resumed": self.resumed}
        return {"status": self.status, **counts, "runs": self.rows()}


def _row(run: Outcome, goal: float) -> dict[str, Any]:
    near = run.first_below(goal)
    return {
        "method": run.case.method,
        "kernel_label": run.case.kernel,
        "weights": run.case.weights,
        "seed": run.case.seed,
        "status": run.status,
        "iterations": len(run.history["objective"]) - 1 if run.history else None,
        **{curve: run.final(curve) for curve in CURVES},
        "iterations_to_near": near,
        "seconds_to_near": None if near is None else float(run.history["seconds"][near]),
        "proved": run.proved,
        "method_run": run.method,
        "kernel": run.kernel,
        "advice": run.advice,
    }
