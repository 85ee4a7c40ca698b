"""How work tells whoever waits for it (a page, a terminal, a job file) how far it is."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Receives progress, possibly from several threads. This one ignores it."""

    def advanced(self, stage: str, done: int, total: int) -> None:
        pass

    def finished(self, stage: str, seconds: float) -> None:
        pass

    def published(self, name: str, value: object) -> None:
        pass


_SILENT = Listener()
_listener: ContextVar[Listener] = ContextVar("listener", default=_SILENT)
_counting: ContextVar[bool] = ContextVar("counting", default=False)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str, total: int = 0) -> Iterator[Callable[..., None]]:
    """Times a named stage, and yields `advance(n=1)` to count towards `total`.

    Stages inside a counted stage are silent, so the user sees one bar that only moves forward.
    """
    listener = _SILENT if _counting.get() else _listener.get()
    lock = threading.Lock()
    done = 0

    def advance(count: int = 1) -> None:
        nonlocal done
        with lock:
            done += count
            listener.advanced(name, done, total)

    token = _counting.set(_counting.get() or total > 0)
    started = time.perf_counter()
    try:
        advance(0)
        yield advance
    finally:
        _counting.reset(token)
    listener.finished(name, time.perf_counter() - started)


def publish(name: str, value: object) -> None:
    """Offers a JSON-like value, such as a loss curve so far, for live display."""
    _listener.get().published(name, value)
