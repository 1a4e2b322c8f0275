"""Runs trials through joblib, on the local cores or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
import psutil

from bregsym.experiments.compare import cluster
from bregsym.experiments.compare.outcomes import Outcome
from bregsym.experiments.compare.trial import Trial, run_trial
from bregsym.solvers.inputs.sizes import whole


@dataclass(frozen=True)
class Workers:
    """`count` runs go at once. `deaths` are the errors by which joblib tells of a lost worker."""

    count: int
    deaths: tuple[type[Exception], ...]
    owner: int | None = None

    def run(self, trials: Mapping[str, Trial], hear: Callable[[str, Outcome], None]) -> None:
        """Tells `hear` of each run as it ends.

        A worker that dies takes the whole batch along. The runs that were under way are then
        tried one by one, so that only the one at fault fails.
        """
        pending = dict(trials)

        def survives(keys: list[str], count: int) -> bool:
            parallel = joblib.Parallel(
                count, return_as="generator_unordered", batch_size=1, max_nbytes=None
            )
            try:
                for key, outcome in parallel(
                    joblib.delayed(_task)(key, trials[key], self.owner) for key in keys
                ):
                    del pending[key]
                    hear(key, outcome)
            except self.deaths:
                return False
            return True

        while pending and not survives(list(pending), self.count):
            for key in list(pending)[: self.count]:
                if not survives([key], self.count):
                    advice = "Its worker process died, perhaps for lack of memory."
                    hear(key, Outcome(pending.pop(key).case, "failed", advice))


@contextmanager
def start_workers(jobs: int | None, threads: int, dask: Any, runs: int) -> Iterator[Workers]:
    """Local workers never have more threads in all than there are physical cores."""
    most = min(runs, runs if jobs is None else whole("jobs", jobs, least=1))
    if dask is not None:
        with cluster.connected(dask) as (size, deaths):
            yield Workers(max(2, min(most, size)), deaths)  # With 1, joblib would run it here.
        return
    count = max(1, min(most, joblib.cpu_count(only_physical_cores=True) // threads))
    with joblib.parallel_config("loky", inner_max_num_threads=threads):
        yield Workers(count, (BrokenExecutor,), os.getpid())


def _task(key: str, trial: Trial, owner: int | None) -> tuple[str, Outcome]:
    if owner is not None and owner != os.getpid():
        _follow_parent(owner)
    return key, run_trial(trial)


@cache
def _follow_parent(owner: int) -> None:
    """A local worker leaves Ctrl-C to its parent, and ends if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent, launcher = psutil.Process(owner), os.getppid()

    def watch() -> None:
        # On Windows an orphan keeps its parent's id. Elsewhere a dead parent may stay listed.
        while parent.is_running() and os.getppid() == launcher:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
