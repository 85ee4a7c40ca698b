"""Results by key: recent ones in memory, the rest on disk. Both have a size cap."""

import dataclasses
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache

from cellecm_core.engine import archive
from cellecm_core.engine.digests import array_digest, digest_of
from cellecm_core.engine.places import cache_folder

T = TypeVar("T")

MEMORY_BYTES = 600_000_000
# Larger results, such as the patches of hundreds of ROIs, are read from disk when needed.
_LARGE_BYTES = 250_000_000
DEFAULT_DISK_GB = 5
ARRAY_SUFFIX = ".npy"
# Work may still be reading an array's file for this long after it last did.
_IN_USE_S = 3600


@dataclasses.dataclass(frozen=True)
class ArrayFile:
    """A part of a result that has a file of its own, and need not be in memory."""

    path: Path
    size_bytes: int

    def mapped(self) -> np.ndarray:
        os.utime(self.path)
        return np.asarray(np.load(self.path, mmap_mode="c"))

    def renewed(self) -> bool:
        """Marks it as in use, unless it is gone or cut short."""
        with suppress(OSError):
            os.utime(self.path)
            return self.path.stat().st_size == self.size_bytes
        return False


def _parts(value: Any) -> Iterator[Any]:
    if dataclasses.is_dataclass(value) and not isinstance(value, ArrayFile):
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _parts(one)
    else:
        yield value


def _size_bytes(value: Any) -> int:
    def size(part: Any) -> int:
        if isinstance(part, pd.DataFrame):
            return int(part.memory_usage().sum())
        if isinstance(part, np.ndarray):
            return part.nbytes
        return len(part) if isinstance(part, str | bytes) else 32

    return sum(map(size, _parts(value)))


def _files(value: Any) -> list[ArrayFile]:
    return [part for part in _parts(value) if isinstance(part, ArrayFile)]


# An oversized result counts as exactly full, so the latest one is always at hand.
_memory: LRUCache[Path, tuple[Any, list[ArrayFile]]] = LRUCache(
    MEMORY_BYTES, getsizeof=lambda entry: min(_size_bytes(entry[0]), MEMORY_BYTES)
)
_memory_lock = threading.Lock()
_owner: ContextVar[str] = ContextVar("owner", default="")


def work_for(owner: str) -> None:
    """From now on, this thread and its tasks see only the results that were made for `owner`."""
    _owner.set(f"{owner}-")


def entry_path(key: str) -> Path:
    return cache_folder() / "results" / f"{_owner.get()}{key}.zip"


def fetch(path: Path) -> Any:
    """The result stored at `path`, or None where it is absent or damaged."""
    if (value := recall(path)) is not None:
        return value
    try:
        value = archive.load(path)
    except archive.UnreadableArchiveError:
        return None
    if not all(map(ArrayFile.renewed, _files(value))):
        return None
    with suppress(OSError):
        os.utime(path)
    if _size_bytes(value) <= _LARGE_BYTES:
        remember(path, value)
    return value


def recall(path: Path) -> Any:
    with _memory_lock:
        value, files = _memory.get(path, (None, []))
    return value if all(map(ArrayFile.renewed, files)) else None


def remember(path: Path, value: object) -> None:
    with _memory_lock:
        _memory[path] = value, _files(value)


def store(path: Path, value: object) -> None:
    """A full or read-only disk costs only the time to compute the result again."""
    with suppress(OSError):
        archive.save(path, value)
        for file in _files(value):
            file.renewed()
        _trim(path.parent)
    if _size_bytes(value) <= _LARGE_BYTES or not path.is_file():
        remember(path, value)


def forget_memory() -> None:
    with _memory_lock:
        _memory.clear()


def _trim(folder: Path) -> None:
    room = float(os.environ.get("CELLECM_CACHE_GB", DEFAULT_DISK_GB)) * 1e9
    entries = [(path.stat(), path) for path in folder.iterdir()]
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        if path.suffix == ARRAY_SUFFIX and time.time() - status.st_mtime < _IN_USE_S:
            continue
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def checkpoint(name: str, version: int, inputs: Sequence[object], compute: Callable[[], T]) -> T:
    """A part of a step that is worth keeping on its own, as when an interrupted job resumes.

    `inputs` are arrays, and values whose repr is complete; they must determine the result.
    """
    identity = [array_digest(one) if isinstance(one, np.ndarray) else repr(one) for one in inputs]
    path = entry_path(f"{name}-{digest_of(version, identity)}")
    value = fetch(path)
    if value is None:
        store(path, value := compute())
    return value


def forget(key: str) -> None:
    with _memory_lock:
        _memory.pop(entry_path(key), None)
    entry_path(key).unlink(missing_ok=True)
