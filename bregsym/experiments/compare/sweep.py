"""Compares methods, kernels, weights and seeds from shared starts."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bregsym.data.baseline import Baseline
from bregsym.data.prediction import Holdout, Predictor, hold_out, model_of, target_of
from bregsym.data.table import Table
from bregsym.errors import InputError
from bregsym.experiments.compare import grid, store
from bregsym.experiments.compare.comparison import Comparison
from bregsym.experiments.compare.outcomes import Outcome
from bregsym.experiments.compare.trial import Trial
from bregsym.experiments.compare.workers import Workers, start_workers
from bregsym.experiments.completion import centre
from bregsym.language.problem import Problem, as_problem
from bregsym.pipeline import cache
from bregsym.pipeline.solve import Start
from bregsym.solvers.inputs.checks import check_names, read_data
from bregsym.solvers.inputs.sizes import whole

Report = Callable[[Outcome, int, int], None]


def compare(
    problem: Problem | str | PathLike[str],
    data: Mapping[str, Any] | None = None,
    *,
    methods: str | Iterable[str],
    kernels: Iterable[str] | Mapping[str, str] | None = None,
    weights: Mapping[str, Iterable[float]] | None = None,
    seeds: int | Iterable[int] = 0,
    test: Any = None,
    center: bool = False,
    rank: int | None = None,
    shapes: Mapping[str, Any] | None = None,
    start: Start = None,
    options: Mapping[str, Any] | None = None,
    L: object = None,
    certificate: Any = None,
    max_iter: int = 1000,
    tol: float | None = None,
    dtype: DTypeLike = np.float64,
    threads: int = 1,
    jobs: int | None = None,
    dask: Any = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    report: Report | None = None,
) -> Comparison:
    """Runs each method with each kernel, set of weights and seed. Other arguments are `solve`'s.

    - `methods` may be "all": those that suit. `kernels` are names or formulas, or a dict by label.
    - `weights` gives scalars their values, as in {"lam": [0.1, 1]}.
    - `test` is held-out values of the fitted datum, or a dict with them and the model's inputs.
    - `options` go to each method that has them, or to one, as in {"cocain.delta": 0.5}.
    - At most `jobs` runs go at once, with `threads` each. `dask` is a Client or an address.
    - `out` is a folder for the runs, CSV files and plots. With or without it, a sweep that was cut
      short goes on where it was. `overwrite` lets it replace another sweep in `out`.
    - `report(run, finished, total)` hears of each run as it ends.
    """
    problem = as_problem(problem)
    points = grid.weight_grid(problem, weights)
    seeds = [whole("seeds", seed, least=0) for seed in grid.listed("seeds", seeds)]
    max_iter, threads = whole("max_iter", max_iter, least=0), whole("threads", threads, least=1)
    limits: dict[str, Any] = {"max_iter": max_iter, "tol": tol, "dtype": dtype, "threads": threads}
    settings = {**limits, "rank": rank, "shapes": shapes, "start": start, "options": options}
    settings |= {"L": L, "certificate": certificate}
    variants = grid.with_kernels(problem, kernels)
    setups = grid.find_setups(problem, variants, methods, L, certificate)
    predictor = _predictor(problem, {} if data is None else data, center)
    holdout = _holdout(predictor.given(points[0]), test)
    trials = grid.make_trials(setups, points, seeds, predictor, holdout, settings)
    digest = store.data_key(predictor, holdout)
    keyed = [(store.run_key(trial, digest), trial) for trial in trials]
    keys = [key for key, _ in keyed]
    with start_workers(jobs, threads, dask, len(trials)) as workers:
        about = {"problem": problem.to_dict(), **limits}
        folder = store.claim(Path(out), keys, about, overwrite) if out else cache.folder("runs")
        comparison = _run(problem.title, keyed, folder, workers, report)
    if out:
        comparison.save(out)
    elif not comparison.missing:
        store.forget(folder, keys)
    return comparison


def _run(
    title: str,
    keyed: list[tuple[str, Trial]],
    folder: Path,
    workers: Workers,
    report: Report | None,
) -> Comparison:
    """Runs what `folder` lacks. Trials that differ only in a label have one key, and one run."""
    trials = dict(keyed)
    done = {key: run for key, trial in keyed if (run := store.recall(folder, key, trial.case))}
    resumed = sum(key in done for key, _ in keyed)

    def hear(key: str, run: Outcome) -> None:
        if run.history:  # An error may be the machine's, so such a run is tried again next time.
            store.keep(folder, key, run)
        done[key] = run
        if report:
            report(run, len(done), len(trials))

    with suppress(KeyboardInterrupt):
        workers.run({key: trial for key, trial in trials.items() if key not in done}, hear)
    runs = [replace(done[key], case=trial.case) for key, trial in keyed if key in done]
    return Comparison(title, runs, len(keyed) - len(runs), resumed)


def _predictor(problem: Problem, data: Mapping[str, Any], center: bool) -> Predictor:
    check_names("data", data, problem.data)
    values, baseline = read_data(problem, data, list(data), float), Baseline()
    if (target := target_of(problem)) and target not in values:
        return Predictor(problem, values)  # The start says what is missing.
    if center:
        values, baseline = centre(problem, values)
    elif target:
        baseline = Baseline.flat(values[target], problem.data[target].incomplete)
    return Predictor(problem, values, baseline=baseline)


def _holdout(predictor: Predictor, test: Any) -> Holdout | None:
    if test is None or isinstance(test, Holdout):
        return test
    problem, model = predictor.problem, model_of(predictor.problem)
    if (target := target_of(problem)) not in predictor.values or target is None:
        raise InputError(f"test: no one datum has the shape of the model {model}.")
    given = test if isinstance(test, Mapping) else {target: test}
    arrays = read_data(problem, given, {target, *given}, float)
    tables = {name: Table(value, (None,) * np.ndim(value)) for name, value in arrays.items()}
    return hold_out(predictor, tables, target)
