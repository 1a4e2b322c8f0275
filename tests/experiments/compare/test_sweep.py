from dataclasses import replace

import numpy as np
import pytest

import bregsym
from bregsym.errors import InputError
from bregsym.experiments.compare import trial, workers
from bregsym.experiments.compare.comparison import Comparison
from bregsym.solvers.driver import clock
from tests.experiments.compare.tools import (
    DATA,
    TEST,
    TRAIN,
    curves,
    held_out_error,
    objective,
    sweep,
)


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    """Drawing takes longer than the runs, and has its own tests."""
    monkeypatch.setattr(Comparison, "save", lambda *_: None)


def interrupt(run, finished, total):
    raise KeyboardInterrupt


def test_each_run_is_the_solve_of_its_case():
    found = sweep(weights={"lam": [0.1, 2]}, seeds=[0, 5], test=TEST, options={"delta": 0.5})
    assert len(found.runs) == 8 and found.status == "complete"
    for run in found.runs:
        method, _, weights, seed = run.case
        options = {"delta": 0.5} if method == "cocain" else None
        settings = {"rank": 3, "method": method, "seed": seed, "options": options}
        for steps in (0, 7, 30):
            x = bregsym.solve("completion", DATA | weights, max_iter=steps, **settings).x
            assert run.history["objective"][steps] == pytest.approx(objective(x, weights["lam"]))
            assert run.history["test_rmse"][steps] == pytest.approx(held_out_error(x))


def test_kernels_share_a_start_and_a_euclidean_method_runs_once(tmp_path):
    sweep(methods="pgd", kernels="euclidean", out=tmp_path)
    found = sweep(methods=["bpg-backtracking", "pgd"], kernels=["auto", "euclidean"], out=tmp_path)
    assert found.resumed == 1
    names = ["bpg-backtracking (auto)", "bpg-backtracking (euclidean)", "pgd"]
    assert [run.case.name for run in found.runs] == names
    ours, euclidean, pgd = curves(found)
    assert ours[0] == pgd[0] and ours[5] != pgd[5] and euclidean == pytest.approx(pgd)


def test_the_time_of_testing_is_left_out(monkeypatch):
    now = [0.0]

    def slow_errors(*_):
        now[0] += 1
        return {"test_rmse": 1.0}

    monkeypatch.setattr(clock, "perf_counter", lambda: now[0])
    monkeypatch.setattr(trial.Predictor, "errors", slow_errors)
    assert [run.final("seconds") for run in sweep(test=TEST).runs] == [0, 0] and now[0] > 20


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["bpg", "cocaine"]}, "no method 'cocaine'"),
        ({"methods": ["bpg", "bpg"]}, "twice"),
        ({"methods": []}, "at least one"),
        ({"weights": {"lam": [1, -1]}}, "declared positive"),
        ({"weights": {"A": [1]}}, "not known"),
        ({"options": {"bpg.delta": 0.5}}, "not known"),
        ({"options": {"cocain.delta": 7}}, "cocain: options"),
        ({"seeds": range(6000)}, "limit is 10000"),
        ({"test": TEST[:5]}, "5 rows"),
        ({"data": {"lam": 1}}, "give a value for A"),
        ({"jobs": 0}, "jobs"),
        ({"dask": 3}, "expected a Client"),
    ],
)
def test_bad_input_is_refused_before_any_run(changes, message, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "run_trial", lambda _: pytest.fail("a run began"))
    with pytest.raises(InputError, match=message):
        sweep(out=tmp_path / "out", **changes)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("out", [None, "out"])
def test_an_interrupted_sweep_resumes(out, tmp_path):
    out = out and tmp_path / out
    cut = sweep(out=out, report=interrupt)
    assert (cut.status, len(cut.runs), cut.missing) == ("interrupted", 1, 1)
    whole = sweep(out=out)
    assert whole.resumed == 1 and whole.runs[0].final("seconds") == cut.runs[0].final("seconds")
    fresh = sweep()
    assert fresh.resumed == 0 and curves(fresh) == curves(whole)


@pytest.mark.parametrize(
    "changes",
    [
        {"data": DATA | {"A": TRAIN + 1e-9}},
        {"data": DATA | {"lam": 0.2}},
        {"test": TEST},
        {"center": True},
        {"rank": 2},
        {"seeds": 1},
        {"max_iter": 31},
        {"tol": 0.5},
        {"options": {"delta": 0.5}},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_runs_of_other_settings_are_never_mixed_in(changes, tmp_path):
    sweep(out=tmp_path, methods="cocain")
    with pytest.raises(InputError, match="--overwrite"):
        sweep(out=tmp_path, methods="cocain", **changes)
    assert sweep(out=tmp_path, methods="cocain", overwrite=True, **changes).resumed == 0
    assert len(list((tmp_path / "runs").iterdir())) == 1


def test_a_sweep_may_grow_and_a_damaged_run_is_made_again(tmp_path):
    first = sweep(out=tmp_path)
    file = next((tmp_path / "runs").iterdir())
    file.write_bytes(file.read_bytes()[:200])
    grown = sweep(out=tmp_path, seeds=[0, 1])
    assert grown.resumed == 1 and curves(grown)[:2] == curves(first)


@pytest.mark.parametrize("name", ["sweep.json", "runs.csv", "comparison-2.png", "runs"])
def test_another_file_is_kept_even_with_overwrite(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        sweep(out=tmp_path, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_run_that_breaks_loses_no_other_and_is_tried_again(tmp_path, monkeypatch):
    def broken(own):
        rank = {"rank": -1} if own.case.method == "bpg" else {}
        return trial.run_trial(replace(own, settings=own.settings | rank))

    with monkeypatch.context() as patch:
        patch.setattr(workers, "run_trial", broken)
        found = sweep(out=tmp_path)
    assert [row["status"] for row in found.rows()] == ["failed", "max_iter"]
    assert found.status == "failed" and "rank" in repr(found)
    again = sweep(out=tmp_path)
    assert (again.status, again.resumed) == ("complete", 1)
    assert np.isfinite(curves(again)).all()
