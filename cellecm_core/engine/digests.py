"""Content digests: the identity of inputs in the cache and in run records."""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from cellecm_core.engine.errors import InputError

_BLOCK_BYTES = 1 << 20


def digest_of(*values: object) -> str:
    """Digest of JSON-like values."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, sort_keys=True).encode())


def array_digest(array: np.ndarray) -> str:
    content = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).ravel().view(np.uint8).data)
    return digest_of(content, array.shape, array.dtype.str)


def table_digest(table: pd.DataFrame) -> str:
    """Digest of every value and column name; the index is left out."""
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return digest_of(array_digest(rows), [str(column) for column in table.columns])


def file_stamp(path: Path) -> tuple[int, int, int]:
    """Changes whenever the file does, and costs no read."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). Put the file back, or open the study's "
            "folder again."
        ) from error
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    return _kept_digest(path, file_stamp(path))


@lru_cache(maxsize=100_000)
def _kept_digest(path: Path, stamp: tuple[int, int, int]) -> str:
    return read_digest(path)


def read_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()
