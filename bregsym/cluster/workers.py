"""The connection to a Dask cluster, and objects that live on its workers and outlast them."""

from asyncio import run_coroutine_threadsafe
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from bregsym.errors import InputError, RunError

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
_RESTART_SECONDS = 15  # How long a lost worker may take to come back, before another does its work.
_POLL_SECONDS = 1
_ATTEMPTS = 4


@contextmanager
def connect(dask: Any) -> Iterator[Any]:
    """A Client with at least one worker, from a Client or from a scheduler's address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a Dask cluster needs the extra: pip install 'bregsym[dask]'.") from None
    if not (isinstance(dask, Client | str) and dask):
        raise InputError(f"dask: expected a Client or a scheduler's address, not {dask!r:.80}.")
    opened: Any = nullcontext(dask)
    if isinstance(dask, str):
        try:
            opened = Client(dask, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"dask: no scheduler answers at {dask:.80} ({error}).") from None
    with opened as client:
        if client.status != "running":
            raise InputError(f"dask: this Client is {client.status}.")
        _await_worker(client)
        yield client


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise RunError(f"the Dask cluster had no worker after {_WORKER_SECONDS} s.") from None


class Residents:
    """`count` objects, each on one worker. `recipe(k)` gives a function that builds number k.

    An object whose worker is lost is built again on another, and its task is repeated there. Tasks
    are pinned, since Dask would otherwise copy a large object to whichever worker is idle.
    """

    def __init__(self, client: Any, count: int, recipe: Callable[[int], Callable[[], Any]]) -> None:
        self.client, self.count, self.recipe = client, count, recipe
        self.homes: dict[int, str] = {}
        self.objects: dict[int, Any] = {}

    def map(self, functions: Sequence[Callable[[Any], Any]]) -> list[Any]:
        """Each function's result on its object."""
        from distributed import KilledWorker

        for attempt in range(_ATTEMPTS):
            try:
                if attempt or len(set(self.homes.values())) < self.count:
                    self._place()
                return self._run(functions)
            except (OSError, CancelledError, KilledWorker) as error:
                cause = error
                if self.client.status != "running":
                    raise RunError("The connection to the Dask scheduler was lost.") from error
        raise RunError(
            f"Workers were lost {_ATTEMPTS} times in a row ({cause!s:.200}). If they lack memory, "
            "start more of them."
        )

    def close(self) -> None:
        """Frees the workers' memory."""
        for future in self.objects.values():
            future.release()

    def _place(self) -> None:
        """Gives a worker to each object that has none, or that shares one while another is idle."""
        live = self.client.nthreads()
        if not live or set(self.homes.values()) - live.keys():
            with suppress(TimeoutError):
                self.client.wait_for_workers(len({*self.homes.values()}), timeout=_RESTART_SECONDS)
            _await_worker(self.client)
            live = self.client.nthreads()
        for k, future in self.objects.items():
            if self.homes.get(k) not in live or future.status not in ("pending", "finished"):
                self.homes.pop(k, None)
        for k in range(self.count):
            loads = Counter(self.homes.values())
            least = min(live, key=loads.__getitem__)
            if k not in self.homes or loads[self.homes[k]] > loads[least] + 1:
                [recipe] = self.client.scatter([self.recipe(k)], workers=[least], hash=False)
                self.objects[k] = self.client.submit(_build, recipe, workers=[least], pure=False)
                self.homes[k] = least

    def _run(self, functions: Sequence[Callable[[Any], Any]]) -> list[Any]:
        """Dask would wait for ever on a task that is pinned to a lost worker, so this polls."""
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            tasks = [
                self.client.submit(function, self.objects[k], workers=[self.homes[k]], pure=False)
                for k, function in enumerate(functions)
            ]
        gathering = self.client.gather(tasks, asynchronous=True)
        results = run_coroutine_threadsafe(gathering, self.client.loop.asyncio_loop)
        try:
            while not wait([results], _POLL_SECONDS).done:
                if results.cancelled() or self.client.status != "running":
                    raise CancelledError
                if lost := set(self.homes.values()) - self.client.nthreads().keys():
                    raise ConnectionError(f"{min(lost)} has gone")
            return results.result()
        finally:
            results.cancel()
            for task in tasks:
                task.release()


def _build(recipe: Callable[[], Any]) -> Any:
    return recipe()
