"""Disposable values as a zip of JSON, NumPy and Arrow files: checksummed, and free of pickle.

It names classes, so it serves the cache and a job's input only. What users keep is a `record`.

It holds dataclasses and settings of this package, made of arrays, tables, paths, dicts, lists,
tuples and JSON scalars.
"""

import dataclasses
import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.settings import Settings

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_LONG_ROWS = 1_000_000


class UnreadableArchiveError(Exception):
    """The file is missing, damaged, or of a format that this release does not know."""


def save(path: Path, value: object) -> None:
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        manifest = {"format": FORMAT_VERSION, "value": _encode(value, archive)}
        archive.writestr(_MANIFEST, json.dumps(manifest))


def load(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT_VERSION:
                raise ValueError(f"format {manifest['format']} needs a newer CellECM")
            return _decode(manifest["value"], archive)
    except Exception as error:  # Damage can surface as nearly any error of the three parsers.
        raise UnreadableArchiveError(f"{path}: {error}") from error


def import_own(qualified_name: str) -> Any:
    """The object that `module:name` stands for, which must belong to this package."""
    module, name = qualified_name.split(":")
    if not module.startswith("cellecm_core."):
        raise ValueError(f"{qualified_name} is not part of CellECM")
    return getattr(import_module(module), name)


def own_name(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__name__}"


def _encode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        name = f"{len(archive.filelist)}.npy"
        with archive.open(name, "w", force_zip64=True) as file:
            np.save(file, value, allow_pickle=False)
        return {"array": name}
    if isinstance(value, pd.DataFrame) and len(value) > _LONG_ROWS and value.shape[1] > 1:
        # Converting a long table in one piece would double the memory that it takes.
        return {"columns": [_encode(own.to_frame(), archive) for _, own in value.items()]}
    if isinstance(value, pd.DataFrame):
        name = f"{len(archive.filelist)}.arrow"
        table = pa.Table.from_pandas(value)
        with (
            archive.open(name, "w", force_zip64=True) as file,
            pa.ipc.new_stream(file, table.schema) as writer,
        ):
            writer.write_table(table)
        return {"table": name}
    if isinstance(value, Path):
        return {"path": str(value)}
    if isinstance(value, Settings):
        return {"settings": own_name(type(value)), "fields": value.as_json()}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        fields = {name: _encode(getattr(value, name), archive) for name in names}
        return {"dataclass": own_name(type(value)), "fields": fields}
    if isinstance(value, dict):
        return {"dict": [_encode(list(item), archive) for item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), archive)}
    if isinstance(value, list):
        return [_encode(item, archive) for item in value]
    raise TypeError(f"A result cannot hold a {type(value).__name__}")


def _decode(node: Any, archive: zipfile.ZipFile) -> Any:
    match node:
        case list():
            return [_decode(item, archive) for item in node]
        case {"array": name}:
            with archive.open(name) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
                file.read()  # The checksum is verified only at the end of a member.
            return array
        case {"table": name}:
            return pa.ipc.open_stream(archive.read(name)).read_pandas()
        case {"columns": columns}:
            return pd.concat(_decode(columns, archive), axis=1, copy=False)
        case {"path": text}:
            return Path(text)
        case {"settings": name, "fields": fields} if issubclass(import_own(name), Settings):
            return import_own(name)(**fields)
        case {"dataclass": name, "fields": fields} if dataclasses.is_dataclass(import_own(name)):
            return import_own(name)(**{key: _decode(item, archive) for key, item in fields.items()})
        case {"dict": items}:
            return dict(_decode(items, archive))
        case {"tuple": items}:
            return tuple(_decode(items, archive))
        case dict():
            raise ValueError(f"unknown entry {list(node)}")
    return node
