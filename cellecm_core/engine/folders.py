"""Noticing changes in many files, and the identity of a folder that holds one image."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from cachetools import LRUCache

from cellecm_core.engine.digests import digest_of, file_digest, read_digest

# Watching more files than this may take at most a twentieth of the time.
_MANY_FILES = 1000
_REST_PER_LISTING = 20
# What Finder and Explorer leave in a folder that was looked at.
_LITTER = ("._", ".DS_Store", "Thumbs.db", "desktop.ini")


def watcher(stamps_of: Callable[[Path], list[object]]) -> Callable[[Path], int]:
    """A function whose value changes when the stamps do. Long lists are not made at every call."""
    known: LRUCache[Path, tuple[float, int]] = LRUCache(4096)
    lock = threading.Lock()

    def fingerprint(path: Path) -> int:
        with lock:
            trusted_until, value = known.get(path, (0.0, 0))
        if (started := time.monotonic()) < trusted_until:
            return value
        stamps = stamps_of(path)
        value, now = hash(tuple(stamps)), time.monotonic()
        rest = (now - started) * _REST_PER_LISTING * (len(stamps) > _MANY_FILES)
        with lock:
            known[path] = now + rest, value
        return value

    return fingerprint


def files_under(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    """Also hidden ones, in an order that is the same on every system. No link is followed."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(entry.path)
        elif not entry.name.startswith(_LITTER):
            yield entry


def file_stamps(folder: Path) -> list[object]:
    statuses = ((entry.path, entry.stat(follow_symlinks=False)) for entry in files_under(folder))
    return [(path, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for path, one in statuses]


folder_stamp = watcher(file_stamps)


def content_digest(path: Path) -> str:
    """Of a file, or of the names and contents of a folder's files."""
    return _folder_digest(path, folder_stamp(path)) if path.is_dir() else file_digest(path)


@lru_cache(maxsize=10_000)
def _folder_digest(folder: Path, stamp: int) -> str:
    files = (Path(entry.path) for entry in files_under(folder))
    return digest_of([(f.relative_to(folder).as_posix(), read_digest(f)) for f in files])
