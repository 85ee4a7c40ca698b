"""Results as files that outlast the code: JSON, named Parquet tables and safetensors arrays.

No class is named. A dataclass is stored as its fields, and comes back through the annotations of
whichever class now declares the result. A field that is new since then needs a default.
"""

import dataclasses
import json
import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import safetensors.numpy

from cellecm_core.engine.settings import Settings

RESULT, _ARRAYS = "result.json", "arrays.safetensors"


def write_record(folder: Path, value: object) -> None:
    """Into a new folder."""
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any, place: str) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "UO":
            return {"texts": value.tolist()}
        if isinstance(value, np.ndarray):
            arrays[name := f"{len(arrays)}{place}"] = np.asarray(value, order="C")
            return {"array": name}
        if isinstance(value, pd.DataFrame):
            return _write_table(folder, place, value)
        if isinstance(value, list | tuple):
            items = [encode(item, f"{place}.{n}") for n, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Settings):
            value = value.as_json()
        elif dataclasses.is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if all(isinstance(key, str) for key in value):
            return {"fields": {key: encode(item, f"{place}.{key}") for key, item in value.items()}}
        return {"pairs": [encode(list(pair), place) for pair in value.items()]}

    tree = encode(value, "")
    (folder / _ARRAYS).write_bytes(safetensors.numpy.save(arrays))
    (folder / RESULT).write_text(json.dumps(tree), encoding="utf-8")


def read_record(folder: Path) -> Any:
    """Dicts, lists, tuples, tables and arrays."""
    arrays = safetensors.numpy.load((folder / _ARRAYS).read_bytes())

    def decode(node: Any) -> Any:
        match node:
            case list():
                return list(map(decode, node))
            case {"texts": texts}:
                return np.array(texts, str)
            case {"array": name}:
                return arrays[name]
            case {"table": name, "categories": categories}:
                table = pd.read_parquet(folder / Path(name).name)
                for column, levels in categories.items():
                    table[column] = pd.Categorical(table[column], levels)
                return table
            case {"tuple": items}:
                return tuple(decode(items))
            case {"fields": fields}:
                return {key: decode(item) for key, item in fields.items()}
            case {"pairs": pairs}:
                return dict(decode(pairs))
        return node

    return decode(json.loads((folder / RESULT).read_bytes()))


def typed(value: Any, annotation: Any) -> Any:
    """What `read_record` gave, as the dataclasses and settings that `annotation` asks for."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if value is None:
        return None
    if origin in (Union, UnionType):
        return typed(value, next(one for one in arguments if one is not NoneType))
    if origin is dict:
        return {key: typed(item, arguments[1]) for key, item in value.items()}
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return origin(typed(item, arguments[0]) for item in value)
    if origin is None and isinstance(annotation, type):
        if issubclass(annotation, Settings):
            return annotation.recorded(value)
        if dataclasses.is_dataclass(annotation):
            hints = get_type_hints(annotation)
            return annotation(**{n: typed(value[n], hints[n]) for n in value if n in hints})
    return value


def _write_table(folder: Path, place: str, table: pd.DataFrame) -> dict[str, Any]:
    stem = re.sub(r"[^a-z0-9_.+-]+", "_", place.lower()).strip(".")[:80] or "result"
    while (folder / f"{stem}.parquet").exists():
        stem += "_"
    table.to_parquet(folder / f"{stem}.parquet")
    # Parquet forgets the categories that no row has.
    levels = {n: own.cat.categories.tolist() for n, own in table.items() if own.dtype == "category"}
    return {"table": f"{stem}.parquet", "categories": levels}
