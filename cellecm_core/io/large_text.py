"""Text tables that are too large to hold as text: measured first, and then parsed in parts."""

import codecs
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from cellecm_core.engine.errors import InputError
from cellecm_core.io import delimited, limits
from cellecm_core.io.findings import damaged

PART_BYTES = 1 << 25
_BYTES_PER_VALUE = 8
_SUSPECT_RATIO = 100


def read_in_parts(
    path: Path, is_text: Callable[[str], bool], *, has_header: bool = True
) -> tuple[pa.Table, delimited.Dialect]:
    head = delimited.utf8_bytes(path, head_only=True)
    dialect = delimited.find_dialect(path, head, has_header=has_header)
    _check_limits(path, len(dialect.names))
    tables: list[pa.Table] = []
    lines_before = 0
    for part in _parts(path, dialect.multiline):
        own = replace(dialect, start_byte=0) if tables else dialect
        text = delimited.as_utf8(path, part)
        tables.append(delimited.parse(path, text, own, is_text, lines_before))
        lines_before += part.count(b"\n")
    return _joined(tables), dialect


def _check_limits(path: Path, columns: int) -> None:
    """Stops at the first limit that is passed, without keeping anything."""
    size = rows = 0
    with delimited.opened(path) as file:
        while block := file.read(PART_BYTES):
            if not size and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"{path} is too large for UTF-16. Save it as UTF-8 CSV.")
            lines = block.count(b"\n")
            if not lines and len(block) == PART_BYTES:
                raise damaged(path, f"it has a line of over {PART_BYTES:,} bytes")
            size, rows = size + len(block), rows + lines
            limits.refuse_beyond(
                limits.MOST_TABLE_BYTES, size, "bytes or more", path, delimited.TRIM
            )
            # No real table is this repetitive, so it is not worth unpacking to be sure.
            packed = os.lseek(file.fileno(), 0, os.SEEK_CUR)
            if size > _SUSPECT_RATIO * packed:
                whole = round(size * path.stat().st_size // packed, -8)
                what = "bytes or so unpacked"
                limits.refuse_beyond(limits.MOST_TABLE_BYTES, whole, what, path, delimited.TRIM)
            limits.check_cell_count(path, rows - 1, "rows or more")
            limits.check_memory(path, rows * columns * _BYTES_PER_VALUE, "Export fewer columns.")


def _parts(path: Path, multiline: bool) -> Iterator[bytes]:
    """Each ends where a row does."""
    with delimited.opened(path) as file:
        while part := file.read(PART_BYTES):
            lines = [part, file.readline()]
            quotes = sum(line.count(b'"') for line in lines) if multiline else 0
            while quotes % 2 and lines[-1]:
                lines.append(file.readline())
                quotes += lines[-1].count(b'"')
            yield b"".join(lines)


def _joined(tables: list[pa.Table]) -> pa.Table:
    """A column that is numbers in one part and words in another is text, as if read whole."""
    columns = {}
    for name in tables[0].column_names:
        parts = [table[name] for table in tables]
        kinds = {part.type for part in parts} - {pa.null()} or {pa.null()}
        mixed = pa.float64() if kinds == {pa.int64(), pa.float64()} else pa.string()
        kind = mixed if len(kinds) > 1 else kinds.pop()
        chunks = [chunk for part in parts for chunk in part.cast(kind, safe=False).chunks]
        columns[name] = pa.chunked_array(chunks, kind)
    return pa.table(columns)
