"""Importing what later pages need, while the user looks at the first."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# Not torch: only jobs and saved models need it, and it would take 400 MB.
_MODULES = (
    *("scipy.sparse", "scipy.spatial", "scipy.ndimage", "scipy.optimize"),
    *("cellecm_core.report.contents", "scipy.stats", "lifelines"),
)


class _Preloader:
    """Never imports while a page runs: two threads can see each other's half-made modules."""

    def __init__(self) -> None:
        self.turn, self.pages_running = threading.Condition(), 0
        self.thread = threading.Thread(target=self._import_all, daemon=True)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self.turn:
            self.pages_running += 1
            if self.thread.ident is None and os.environ.get("CELLECM_PREPARE") != "0":
                self.thread.start()
        try:
            yield
        finally:
            with self.turn:
                self.pages_running -= 1
                self.turn.notify()

    def _import_all(self) -> None:
        for name in _MODULES:
            with self.turn:
                self.turn.wait_for(lambda: not self.pages_running)
                import_module(name)
            time.sleep(0.02)  # A page that waits goes first.


preloading_paused = _Preloader().paused
