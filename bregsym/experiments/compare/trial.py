"""One run of a sweep, as any process can carry it out."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from bregsym.data.prediction import Holdout, Predictor
from bregsym.experiments.compare.outcomes import Case, Outcome
from bregsym.language.problem import Problem
from bregsym.pipeline.solve import solve
from bregsym.solvers.result import Result, Snapshot

_SPACING = 1.05
_WARM_UP = 3
_warm: set[tuple[Problem, str, str]] = set()
_turn = threading.Lock()  # The threads of a Dask worker would spoil each other's times.


@dataclass(frozen=True)
class Trial:
    """`predictor` has the problem and its data, and `settings` the other arguments of `solve`."""

    case: Case
    predictor: Predictor
    test: Holdout | None
    settings: dict[str, Any]

    def solve(self, **changes: Any) -> Result:
        chosen = {"method": self.case.method, "seed": self.case.seed, **self.settings, **changes}
        result = solve(self.predictor.problem, self.predictor.values, **chosen)
        if result.status == "interrupted":
            raise KeyboardInterrupt
        return result


def run_trial(trial: Trial) -> Outcome:
    """An error becomes a failed outcome, so that the other runs go on."""
    try:
        with _turn:
            _warm_up(trial)
            return _measure(trial)
    except Exception as error:
        return Outcome(trial.case, "failed", f"{type(error).__name__}: {error}")


def _warm_up(trial: Trial) -> None:
    """The clock leaves out compilation by itself, but not imports and other first-time costs."""
    key = (trial.predictor.problem, trial.case.method, str(trial.settings["dtype"]))
    if key not in _warm:
        trial.solve(max_iter=min(_WARM_UP, trial.settings["max_iter"]))
        _warm.add(key)


def _measure(trial: Trial) -> Outcome:
    errors: dict[int, float] = {}
    due = 0.0

    def record(iteration: int, blocks: dict[str, Any]) -> None:
        if trial.test:
            error = trial.predictor.given(blocks).errors(trial.test)["test_rmse"]
            errors[iteration] = math.nan if error is None else error

    def watch(now: Snapshot) -> None:
        """A test costs more than a step, so tests thin out evenly on a logarithmic axis."""
        nonlocal due
        if now.iteration >= due:
            record(now.iteration, now.x)
            due = now.iteration * _SPACING

    result = trial.solve(callback=watch if trial.test else None)
    record(result.iterations, result.x)
    tested = np.full(result.iterations + 1, np.nan)
    tested[list(errors)] = list(errors.values())
    facts = (result.status, result.advice, result.method, result.kernel, result.proved)
    return Outcome(trial.case, *facts, {**result.history, "test_rmse": tested})
