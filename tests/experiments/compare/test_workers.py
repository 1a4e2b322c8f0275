import os
import subprocess
import sys
from types import SimpleNamespace

import joblib
import pytest
from distributed import Client, KilledWorker, LocalCluster

from bregsym.experiments.compare import workers
from bregsym.experiments.compare.outcomes import Outcome
from tests.experiments.compare.tools import curves, sweep


@pytest.fixture
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=False, host="127.0.0.1", protocol="tcp://", **settings) as local:
        yield local


@pytest.mark.parametrize(
    ("jobs", "threads", "runs", "count"),
    [(None, 1, 20, 8), (None, 3, 20, 2), (99, 1, 20, 8), (3, 1, 20, 3), (None, 16, 20, 1)],
)
def test_threads_never_outnumber_cores(jobs, threads, runs, count, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda only_physical_cores: 8)
    with workers.start_workers(jobs, threads, None, runs) as started:
        assert started.count == count


def test_processes_give_the_same_iterates(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda only_physical_cores: 2)
    assert curves(sweep(jobs=2)) == curves(sweep())


def test_a_cluster_gives_the_same_iterates(cluster):
    assert curves(sweep(dask=cluster.scheduler_address, jobs=None)) == curves(sweep())
    assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 2


def statuses(started):
    heard = {}
    trials = {key: SimpleNamespace(case=key) for key in "abcde"}
    started.run(trials, lambda key, outcome: heard.update({key: outcome.status}))
    return [heard[key] for key in trials]


def test_a_process_that_dies_fails_its_own_run_alone(monkeypatch):
    def task(key, *_):
        return os._exit(1) if key == "b" else (key, SimpleNamespace(status="done"))

    monkeypatch.setattr(joblib, "cpu_count", lambda only_physical_cores: 2)
    monkeypatch.setattr(workers, "_task", task)
    with workers.start_workers(2, 1, None, 5) as started:
        assert statuses(started) == ["done", "failed", "done", "done", "done"]


def test_a_task_that_dask_gives_up_fails_its_own_run_alone(cluster, monkeypatch):
    def run_trial(trial):
        if trial.case == "b":
            raise KilledWorker("b", SimpleNamespace(address="a worker"), 3)
        return Outcome(trial.case, "done", "")

    monkeypatch.setattr(workers, "run_trial", run_trial)
    with Client(cluster) as client, workers.start_workers(None, 1, client, 5) as started:
        assert statuses(started) == ["done", "failed", "done", "done", "done"]


def test_a_worker_ends_with_its_owner_though_its_parent_id_stays():
    python = [sys.executable, "-c"]
    follow = "import sys, time; from bregsym.experiments.compare import workers"
    follow += "; workers._follow_parent(int(sys.argv[1]))"
    follow += "; print(flush=True); time.sleep(60)"
    with subprocess.Popen([*python, "input()"], stdin=subprocess.PIPE) as owner:
        worker = subprocess.Popen([*python, follow, str(owner.pid)], stdout=subprocess.PIPE)
        assert worker.stdout.readline()
        owner.communicate(b"\n")
    with worker:
        assert worker.wait() == 1
