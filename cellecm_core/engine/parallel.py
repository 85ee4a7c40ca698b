"""The one map through which work over ROIs, folds and trials runs."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

from cellecm_core.engine.progress import stage

Item = TypeVar("Item")
Result = TypeVar("Result")
Runner = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]

# Each worker may hold a whole image, so more threads cost memory and gain little.
_MOST_WORKERS = 8
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)
_cluster: ContextVar[Runner | None] = ContextVar("cluster", default=None)


def worker_count() -> int:
    return int(os.environ.get("CELLECM_WORKERS", 0)) or min(os.cpu_count() or 1, _MOST_WORKERS)


def map_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    stage_name: str = "",
    *,
    remote: bool = False,
    alone: Sequence[bool] = (),
    then: Callable[[Result], Any] = lambda result: result,
) -> list[Result]:
    """Results in the order of `items`, computed in threads. A stage name shows progress.

    Tasks gain from threads where they release the GIL: NumPy, torch and `nogil` numba kernels.
    `remote` tasks go to the Dask cluster if there is one. They must be worth the journey, hold
    nothing that cannot be pickled, and have no effect but their result.

    alone: for each item, whether it needs too much memory to run beside another on this machine.
        The maps inside it then have all the threads.
    then: applied here to each result as it arrives, to put a large one away.
    """
    tasks = list(items)
    runner = (remote and _cluster.get()) or partial(_taking_turns, alone or [False] * len(tasks))
    counted = stage(stage_name, len(tasks)) if stage_name else nullcontext(lambda: None)
    results = []
    with counted as advance:
        for result in map(then, runner(function, tasks)):
            results.append(result)
            advance()
    return results


def run_task(function: Callable[[Item], Result], item: Item) -> Result:
    """Call this in a context of its own. Maps inside a task then run one after the other."""
    _inside_task.set(True)
    return function(item)


@contextmanager
def tasks_sent_to(runner: Runner) -> Iterator[None]:
    token = _cluster.set(runner)
    try:
        yield
    finally:
        _cluster.reset(token)


def _taking_turns(
    alone: Sequence[bool], function: Callable[[Item], Result], tasks: Sequence[Item]
) -> Iterator[Result]:
    for is_alone, run in groupby(zip(alone, tasks, strict=True), lambda pair: pair[0]):
        own = [task for _, task in run]
        yield from map(function, own) if is_alone else _in_threads(function, own)


def _in_threads(function: Callable[[Item], Result], tasks: Sequence[Item]) -> Iterator[Result]:
    workers = 1 if _inside_task.get() else min(worker_count(), len(tasks))
    if workers <= 1:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        futures = deque(pool.submit(copy_context().run, run_task, function, one) for one in tasks)
        while futures:  # A future holds on to its result.
            yield futures.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
