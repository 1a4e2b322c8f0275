"""A run's own time: set-up counts, while compilation and callbacks do not."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from numba.core import event


class Clock(event.Listener):
    """Stands still while Numba holds its compiler lock, which covers loading cached code too."""

    def __init__(self) -> None:
        self.origin = perf_counter()
        self.paused_at = 0.0
        self.pauses = 0

    def seconds(self) -> float:
        return (self.paused_at if self.pauses else perf_counter()) - self.origin

    def on_start(self, _: object = None) -> None:
        if not self.pauses:
            self.paused_at = perf_counter()
        self.pauses += 1

    def on_end(self, _: object = None) -> None:
        if self.pauses == 1:
            self.origin += perf_counter() - self.paused_at
        self.pauses = max(0, self.pauses - 1)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.on_start()
        try:
            yield
        finally:
            self.on_end()


@contextmanager
def running_clock() -> Iterator[Clock]:
    clock = Clock()
    with event.install_listener("numba:compiler_lock", clock):
        yield clock
