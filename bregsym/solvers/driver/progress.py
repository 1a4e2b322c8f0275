"""A progress bar on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from bregsym.solvers.result import Snapshot

_REFRESH = 0.1


@contextmanager
def progress_bar(method: str, total: int) -> Iterator[Callable[[Snapshot], None]]:
    """Yields a callback that moves the bar. It draws without a thread, so forking stays safe."""
    text = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), text)
    console = Console(stderr=True)
    with Progress(*columns, console=console, auto_refresh=False, redirect_stdout=False) as bar:
        task, drawn, last = bar.add_task(method, total=total), 0.0, None

        def draw(now: Snapshot) -> None:
            figures = f"objective {now.objective:.6g}, stationarity {now.stationarity:.1e}"
            bar.update(task, completed=now.iteration, description=f"{method}: {figures}")
            bar.refresh()

        def show(now: Snapshot) -> None:
            nonlocal drawn, last
            last = now
            if time.monotonic() > drawn + _REFRESH:
                drawn = time.monotonic()
                draw(now)

        yield show
        if last:
            draw(last)
