from contextvars import copy_context

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  Its BLAS is loaded before the threads are counted.
from threadpoolctl import threadpool_info, threadpool_limits

from bregsym import solve
from bregsym.solvers import threads, vectors


@pytest.fixture
def short_shares(monkeypatch):
    monkeypatch.setattr(threads, "LEAST_SHARE", 16)


def test_a_divided_loop_fills_and_adds_every_entry(short_shares):
    g, x = np.random.default_rng(0).normal(size=(2, 101))
    out = np.zeros(101)
    with threads.using_threads(3, observed=1000, others=101):
        sums = vectors.combine(1.0, g, 2.0, x, out)
    assert out == pytest.approx(g + 2 * x)
    assert sums == pytest.approx((out @ out, x @ x))


def test_threads_change_a_run_by_rounding_alone_and_repeatably(short_shares):
    A = np.random.default_rng(0).random((40, 30))
    one, three, again = (
        solve("completion", {"A": A, "lam": 0.1}, rank=3, max_iter=10, threads=count).x["U"]
        for count in (1, 3, 3)
    )
    assert three == pytest.approx(one, abs=1e-9)
    assert np.array_equal(three, again)


def test_overlapping_small_runs_hold_blas_to_one_thread_and_then_restore_it():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    runs = [(copy_context(), threads.using_threads(None, 0, 10_000)) for _ in range(2)]
    with threadpool_limits(2):
        before = counts()
        for context, run in runs:
            context.run(run.__enter__)
        assert counts() <= {1}
        for context, run in runs:
            context.run(run.__exit__, None, None, None)
        assert counts() == before
