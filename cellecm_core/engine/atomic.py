"""Writes that leave either the old file or the whole new one."""

import errno
import json
import os
import re
import shutil
import socket
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MACHINE = f"{zlib.crc32(socket.gethostname().encode()):08x}"
SCRATCH = re.compile(r"\.cellecm-([0-9a-f]{8})-(\d+)-[0-9a-f]{12}")
# Whether a process on another machine is alive cannot be asked.
_ABANDONED_AFTER_S = 14 * 24 * 3600
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WriteError(OSError):
    """Names the folder and the remedy, as an `InputError` does."""


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Explains a full disk, which names no file by itself, and a folder that is read-only."""
    while SCRATCH.search(str(folder)):
        folder = folder.parent
    try:
        yield
    except OSError as error:
        if error.errno in _FULL:
            raise WriteError(
                f"There is no room left for {folder}. Free some space on its disk, and try again."
            ) from error
        existing = next(place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
        if error.errno in (errno.EROFS, errno.EACCES) and not os.access(existing, os.W_OK):
            raise WriteError(
                f"{folder} cannot be written to. Choose another folder, or ask for the permission."
            ) from error
        raise


def scratch_in(folder: Path, suffix: str = "") -> Path:
    """A hidden name that says which process it belongs to."""
    return folder / f".cellecm-{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex[:12]}{suffix}"


def leftovers(folder: Path) -> list[Path]:
    """The scratch files and folders of processes that were killed."""
    found = []
    for path in folder.glob(".cellecm-*"):
        if not (name := SCRATCH.match(path.name)):
            continue
        with suppress(OSError):
            if name[1] != _MACHINE:
                found += [path] * (time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S)
            elif int(name[2]) != os.getpid():
                import psutil

                found += [path] * (not psutil.pid_exists(int(name[2])))
    return found


def clear_leftovers(folder: Path) -> None:
    """Those of a command's run are left to `results_folder`, which first undoes its moves."""
    for path in leftovers(folder):
        with suppress(OSError):
            if not path.is_dir():
                path.unlink()
            elif path.suffix != ".run":
                shutil.rmtree(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which becomes `path` if the block ends without an error."""
    with writing_in(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        clear_leftovers(path.parent)
        scratch = scratch_in(path.parent, path.suffix)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            with suppress(OSError):
                scratch.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path, suffix: str = "") -> Iterator[Path]:
    """Yields a hidden folder, to be renamed once it is whole. What is left of it is deleted."""
    with writing_in(parent):
        parent.mkdir(parents=True, exist_ok=True)
        clear_leftovers(parent)
        (scratch := scratch_in(parent, suffix)).mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")
