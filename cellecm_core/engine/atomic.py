"""Writes that leave either the old file or the whole new one."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder, whose files move into `folder` if the block ends without an error.

    A run that fails therefore never leaves its files among those of an earlier run.
    """
    existed, scratch = folder.exists(), folder / f".{uuid.uuid4().hex}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for made in list(scratch.iterdir()):
            made.replace(folder / made.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")
