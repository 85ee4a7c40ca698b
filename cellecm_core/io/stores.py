"""Zarr stores on this machine: telling their kind, and refusing those that reach outside."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.folders import files_under, folder_stamp
from cellecm_core.io import limits
from cellecm_core.io.findings import decoding

GROUP_MARKS = ("zarr.json", ".zgroup")
_METADATA = (*GROUP_MARKS, ".zattrs", ".zarray", ".zmetadata", "zmetadata")
_OME_KEYS = {"multiscales", "plate", "well", "bioformats2raw.layout"}
_ELEMENTS = ("images", "labels", "shapes", "tables")
_LEADS_OUT = re.compile(r"^[\\/]|:|(^|[\\/])\.\.([\\/]|$)")


def is_store(folder: Path) -> bool:
    """A store is one item of a source, however many files it holds."""
    return folder.is_dir() and (folder.suffix.lower() == ".zarr" or is_group(folder))


def is_group(folder: Path) -> bool:
    return any((folder / mark).is_file() for mark in GROUP_MARKS)


def attributes(group: Path) -> dict[str, Any]:
    """Alike for Zarr 2 and 3, where OME-Zarr keeps its own under `ome`."""
    if (group / "zarr.json").is_file():
        own = _document(group / "zarr.json").get("attributes", {})
        return own | own.get("ome", {})
    return _document(group / ".zattrs") if (group / ".zattrs").is_file() else {}


def kind_of(store: Path) -> str:
    """Empty for one that is neither OME-Zarr nor SpatialData, and so is not read."""
    if not is_group(store) and not (store / ".zarray").is_file():
        raise InputError(
            f"{store} has no zarr.json or .zgroup. Copy it again with its hidden files."
        )
    with decoding(store):
        if _OME_KEYS & attributes(store).keys():
            return "OME-Zarr"
    return "SpatialData" if any(is_group(store / name) for name in _ELEMENTS) else ""


def check_store(store: Path) -> None:
    """Call it before any library opens the store, as those follow whatever the metadata say."""
    with decoding(store):
        _check(store, folder_stamp(store))


@lru_cache(maxsize=10_000)
def _check(store: Path, stamp: int) -> None:
    for count, entry in enumerate(files_under(store), 1):
        remedy = "Write it with larger chunks, or with shards."
        limits.refuse_beyond(limits.MOST_STORE_FILES, count, "files or more", store, remedy)
        if not entry.is_file(follow_symlinks=False):
            raise InputError(
                f"{entry.path} is a link, and a store is read only within itself. Copy the store "
                "with the files that its links lead to."
            )
        if entry.name in _METADATA:
            for key, text in _texts(_document(Path(entry.path))):
                if key in ("path", "labels", "series") and _LEADS_OUT.search(text):
                    raise InputError(
                        f"{entry.path} names '{text}', which lies outside the store. Write the "
                        "store again with all its data inside."
                    )
                if key in ("id", "name") and text.removeprefix("numcodecs.") == "pickle":
                    raise InputError(
                        f"{entry.path} holds pickled data, and reading that could run a program. "
                        "Write the store again with plain numbers and text."
                    )


def _document(path: Path) -> Any:
    with decoding(path):
        size, remedy = path.stat().st_size, "Write the store again."
        limits.refuse_beyond(limits.MOST_METADATA_BYTES, size, "bytes", path, remedy)
        return json.loads(path.read_bytes())


def _texts(node: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string of a document, with the key that it stands under."""
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, dict):
        for name, value in node.items():
            yield from _texts(value, name)
    elif isinstance(node, list):
        for value in node:
            yield from _texts(value, key)
