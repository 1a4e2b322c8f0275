import multiprocessing
import signal
import threading

import numpy as np
import pytest

from bregsym import InputError, solve
from bregsym.solvers.methods.registry import METHODS
from tests.solvers.cases import CASES, grid

CASE = CASES["planted"]


def assert_same(first, second):
    np.testing.assert_equal(first.x, second.x)
    for column in ("objective", "stationarity"):
        np.testing.assert_array_equal(first.history[column], second.history[column])


@grid("planted", "nonnegative", "poisson")
def test_resuming_repeats_an_unbroken_run_bit_for_bit(method, case, tmp_path):
    settings = {"method": method, "tol": 0}
    for stop in (0, 3, 11, 22):
        resumed = case.solve(max_iter=stop, checkpoint=tmp_path / "run.npz", **settings)
    assert_same(resumed, case.solve(max_iter=22, **settings))
    assert np.diff(resumed.history["seconds"]).min() >= 0


@grid("planted")
def test_ctrl_c_keeps_the_last_iterate_and_a_checkpoint(method, case, tmp_path):
    def press(now):
        if now.iteration == 4:
            signal.raise_signal(signal.SIGINT)

    settings = {"method": method, "max_iter": 9, "tol": 0}
    stopped = case.solve(callback=press, checkpoint=tmp_path / "run", **settings)
    assert (stopped.status, stopped.iterations) == ("interrupted", 4)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    np.testing.assert_equal(stopped.x, case.solve(**{**settings, "max_iter": 4}).x)
    assert_same(case.solve(checkpoint=tmp_path / "run", **settings), case.solve(**settings))


def test_a_step_that_hangs_is_cut_short_and_leaves_the_periodic_checkpoint(monkeypatch, tmp_path):
    method = METHODS["bpg-lbfgs"]
    step, settings = method.step, {"method": method.name, "max_iter": 9}

    def hang(self):
        step(self)
        if self.run.iteration == 5:
            signal.raise_signal(signal.SIGINT)
            for _ in range(3000):
                threading.Event().wait(0.01)
            pytest.fail("the interrupt never came")

    with monkeypatch.context() as patch:
        patch.setattr(method, "step", hang)
        patch.setattr("bregsym.solvers.driver.interrupts._PATIENCE", 0.01)
        stopped = CASE.solve(checkpoint=tmp_path / "run", checkpoint_every=0, **settings)
    assert (stopped.status, stopped.iterations) == ("interrupted", 5)
    np.testing.assert_equal(stopped.x, CASE.solve(**{**settings, "max_iter": 5}).x)
    seen = []
    resumed = CASE.solve(checkpoint=tmp_path / "run", callback=seen.append, **settings)
    assert seen[0].iteration == 6
    with pytest.raises(InputError, match="during the callback"):
        seen[0].x  # noqa: B018
    assert_same(resumed, CASE.solve(**settings))


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"seed": 1}, "seed"),
        ({"method": "cocain"}, "method"),
        ({"rank": 3}, "shapes"),
        ({"options": {"memory": 2}}, "options"),
        ({"data": {**CASE.data, "lam": 1}}, "data"),
        ({"problem": CASES["truncated"].problem, "data": CASES["truncated"].data}, "problem"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(change, word, tmp_path):
    path = tmp_path / "run.npz"
    settings = {"problem": CASE.problem, "data": CASE.data, "rank": 2, "method": "bpg-lbfgs"}
    solve(checkpoint=path, max_iter=2, **settings)
    content = path.read_bytes()
    with pytest.raises(InputError, match=f"differs in its .*{word}"):
        solve(checkpoint=path, **{**settings, **change})
    assert path.read_bytes() == content


def test_other_files_are_never_overwritten(tmp_path):
    CASE.solve(checkpoint=tmp_path / "whole.npz", max_iter=2)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:-100])
    (tmp_path / "notes.txt").write_text("my notes")
    np.savez(tmp_path / "arrays.npz", x=np.ones(3))
    for name in ("cut.npz", "notes.txt", "arrays.npz"):
        content = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match="It is kept"):
            CASE.solve(checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == content
    with pytest.raises(InputError, match="cannot be written"):
        CASE.solve(checkpoint=tmp_path / "missing" / "run.npz", callback=pytest.fail)


def test_a_callback_sees_every_iterate_and_can_stop_the_run():
    seen = []

    def watch(now):
        seen.append((now.iteration, now.objective, now.x))
        return now.iteration == 3

    result = CASE.solve(callback=watch)
    assert (result.status, result.iterations) == ("stopped", 3)
    assert [row[:2] for row in seen] == list(enumerate(result.history["objective"]))
    np.testing.assert_equal(seen[1][2], CASE.solve(max_iter=1).x)


def test_an_error_in_a_callback_is_the_callers():
    with pytest.raises(ZeroDivisionError):
        CASE.solve(callback=lambda now: 1 / (2 - now.iteration))


def test_callbacks_do_not_count_as_time(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("bregsym.solvers.driver.clock.perf_counter", lambda: clock[0])
    result = CASE.solve(max_iter=3, callback=lambda _: clock.__setitem__(0, clock[0] + 60))
    assert clock[0] == 240
    assert result.seconds == result.history["seconds"][-1] == 0


def test_progress_goes_to_standard_error(capsys):
    CASE.solve(progress=True, max_iter=7, method="bpg")
    out, err = capsys.readouterr()
    assert not out
    assert "7/7" in err


def _objective(threads):
    return CASE.solve(max_iter=20, threads=threads).objective


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_solve_after_their_parent():
    expected, context = _objective(2), multiprocessing.get_context("fork")
    answers = context.Queue()
    workers = [context.Process(target=lambda: answers.put(_objective(2))) for _ in range(2)]
    for worker in workers:
        worker.start()
    try:
        assert [answers.get(timeout=120) for _ in workers] == [expected, expected]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def test_a_checkpoint_that_can_no_longer_be_written_does_not_end_the_run(tmp_path):
    folder = tmp_path / "runs"
    folder.mkdir()
    (folder / "run").touch()  # An empty file holds nothing to lose.

    def remove(now):
        if now.iteration == 1:
            folder.rename(tmp_path / "elsewhere")

    result = CASE.solve(checkpoint=folder / "run", callback=remove, max_iter=3)
    assert (result.status, result.iterations) == ("max_iter", 3)
    assert "cannot be written" in result.advice
