"""Lets Ctrl-C wait a moment for the end of an iteration, where a checkpoint is whole."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE = 1.0


@contextmanager
def deferred_interrupt() -> Iterator[list[threading.Timer]]:
    """Yields a list that stops being empty at Ctrl-C.

    KeyboardInterrupt is raised only after a second, or at a second Ctrl-C. A handler that the
    program set itself is left alone.
    """
    pending: list[threading.Timer] = []

    def defer(number: int, frame: object) -> None:
        if pending:
            raise KeyboardInterrupt
        pending.append(threading.Timer(_PATIENCE, _thread.interrupt_main))
        pending[0].start()

    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, defer)
    try:
        yield pending
    finally:
        for timer in pending:
            timer.cancel()
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
