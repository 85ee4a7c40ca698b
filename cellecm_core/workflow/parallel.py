"""The one map through which work over ROIs, folds and trials runs."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import ContextVar, copy_context
from typing import TypeVar

from cellecm_core.workflow.progress import stage

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each worker may hold a whole image, so more threads cost memory and gain little.
_MOST_WORKERS = 8
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


def worker_count() -> int:
    return int(os.environ.get("CELLECM_WORKERS", 0)) or min(os.cpu_count() or 1, _MOST_WORKERS)


def map_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], stage_name: str = ""
) -> list[Result]:
    """Results in the order of `items`, computed in threads. A stage name shows progress.

    Tasks gain from this where they release the GIL: NumPy, torch and `nogil` numba kernels.
    """
    tasks = list(items)
    workers = 1 if _inside_task.get() else min(worker_count(), len(tasks))

    def run(item: Item) -> Result:
        _inside_task.set(True)
        return function(item)

    counted = stage(stage_name, len(tasks)) if stage_name else nullcontext(lambda: None)
    results = []
    with counted as advance:
        if workers <= 1:
            for item in tasks:
                results.append(function(item))
                advance()
            return results
        pool = ThreadPoolExecutor(workers)
        try:
            for future in [pool.submit(copy_context().run, run, item) for item in tasks]:
                results.append(future.result())
                advance()
        finally:
            pool.shutdown(cancel_futures=True)
    return results
