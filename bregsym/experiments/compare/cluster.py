"""A Dask cluster as a backend of joblib."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import joblib

from bregsym.cluster.workers import connect


class _Backend(joblib.ParallelBackendBase):
    """joblib's own Dask backend waits for ever on a task whose worker has died."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.executor = client.get_executor(pure=False)
        self.running: set[Future[Any]] = set()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        self.running.add(future := self.executor.submit(func))
        future.add_done_callback(self.running.discard)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for future in list(self.running):
            future.cancel()


@contextmanager
def connected(dask: Any) -> Iterator[tuple[int, tuple[type[Exception], ...]]]:
    """Points joblib at a Client, or at the scheduler with this address.

    Yields the count of workers, and the error that tells of a task that kills them.
    """
    with connect(dask) as client, joblib.parallel_config(_Backend(client)):
        from distributed import KilledWorker

        yield len(client.nthreads()), (KilledWorker,)
