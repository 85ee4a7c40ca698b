"""Running the tasks of `map_tasks` on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from cellecm_core import __version__
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import run_task, tasks_sent_to

_CONNECT_S = 15


@contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Inside this block, work over ROIs, folds and trials runs on the scheduler's workers.

    The workers need the same CellECM, and the input files under the same paths.
    """
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
        from distributed.comm import get_address_host_port
    except ImportError as error:
        raise InputError(
            '--scheduler needs the cluster extra: pip install ".[cluster]".'
        ) from error
    try:
        get_address_host_port(address)  # A client with a bad address hangs as it closes.
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error

    def send(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        # The function, with the data it holds, travels once. As a task and not a scattered value,
        # it can be made again when a worker dies. Bytes keep Dask from looking inside.
        shared = client.submit(_load, cloudpickle.dumps(function), __version__, pure=False)
        futures = [
            client.submit(_call, shared, cloudpickle.dumps(item), pure=False) for item in items
        ]
        try:
            yield from (future.result() for future in futures)
        except KilledWorker as error:
            raise InputError(f"Dask workers keep dying; give them more memory. {error}") from error
        finally:
            client.cancel(futures)

    with client, tasks_sent_to(send):
        yield


def _load(pickled: bytes, version: str) -> Any:
    import cloudpickle

    if version != __version__:
        raise InputError(f"A Dask worker has CellECM {__version__}. Install {version} there.")
    return cloudpickle.loads(pickled)


def _call(function: Callable[[Any], Any], pickled_item: bytes) -> Any:
    return copy_context().run(run_task, function, _load(pickled_item, __version__))
