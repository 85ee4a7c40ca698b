"""Delimited text as people save it: any usual separator, encoding, decimal mark and preamble."""

import csv
import gzip
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits
from cellecm_core.io.headers import find_header
from cellecm_core.io.roles import ROW_NAMES
from cellecm_core.study.names import distinct, tidy

MISSING = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "null",
    "NULL",
    "None",
    "-",
    "<NA>",
    "#DIV/0!",
    "#VALUE!",
    "#NUM!",
)
TRIM = "Export fewer columns, or save it as Parquet."
# Larger tables are read in parts.
WHOLE_BYTES = 1 << 28
_HEAD_BYTES = 1 << 19
_HEAD_ROWS = 60
_ENCODINGS = ["ascii", "utf_8", "utf_32", "utf_16", "cp1252"]
_SURELY_DECIMAL = {
    mark: re.compile(rf"[-+−]?((0|\d{{4,}})?\{mark}\d+|[\d{other} ]+\{mark}(\d\d?|\d{{4,}}))( ?%)?")
    for mark, other in ((",", "."), (".", ","))
}


@dataclass(frozen=True)
class Dialect:
    """`decimal` is "" where the first rows do not settle it. The rows begin at `start_byte`."""

    names: list[str]
    delimiter: str
    decimal: str
    start_byte: int
    multiline: bool


class LargeTextError(InputError):
    """Whoever can, reads such a file in parts instead."""


def opened(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def utf8_bytes(path: Path, *, head_only: bool = False) -> bytes:
    size = path.stat().st_size
    limits.refuse_beyond(limits.MOST_TABLE_BYTES, size, "bytes", path, TRIM)
    with opened(path) as file:
        if head_only:
            data = file.read(_HEAD_BYTES)
            return as_utf8(path, data[: data.rfind(b"\n")] if len(data) == _HEAD_BYTES else data)
        blocks: list[bytes] = []
        while size <= WHOLE_BYTES and (block := file.read(max(size, 1 << 22))):
            blocks.append(block)
            size = max(size, sum(map(len, blocks)))
    if size > WHOLE_BYTES:
        raise LargeTextError(f"{path} is too large for a file of its kind. {TRIM}")
    return as_utf8(path, b"".join(blocks))


def as_utf8(path: Path, data: bytes) -> bytes:
    if data.isascii():
        return data
    from charset_normalizer import from_bytes

    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    text = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
    if text is None:
        raise InputError(f"{path} is not text in a usual encoding. Save it as UTF-8 CSV.")
    return str(text).removeprefix("\ufeff").encode()


def decimal_mark(values: Iterable[str]) -> str:
    """The mark that more of these values cannot be using for thousands; "" where none tells."""
    marked = [value for value in values if "," in value or "." in value]
    commas, points = (
        sum(bool(pattern.fullmatch(value)) for value in marked)
        for pattern in _SURELY_DECIMAL.values()
    )
    return "," if commas > points else "." if points else ""


def find_dialect(
    path: Path, data: bytes, *, has_header: bool = True, delimiter: str = ""
) -> Dialect:
    raw_lines = data[:_HEAD_BYTES].splitlines(keepends=True)[: 2 * _HEAD_ROWS]
    lines = [line.decode(errors="replace") for line in raw_lines]
    filled = [line for line in lines if line.strip()]
    uncommented = [line for line in filled if not line.startswith("#")] or filled
    delimiter = delimiter or _delimiter(uncommented[:_HEAD_ROWS])
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in islice(reader, _HEAD_ROWS)]
    multiline = bool(rows) and rows[-1][1] > len(rows)
    rows = [(row, line) for row, line in rows if any(row)]
    if not rows:
        raise InputError(f"{path} is empty. Export it again.")
    if has_header:
        names, start = find_header([row for row, _ in rows])
        end, body = rows[start - 1][1], [row for row, _ in rows[start:]]
    else:
        names, end, body = [""] * len(rows[0][0]), 0, []
    if body and all(len(row) == len(names) + 1 for row in body[:20]):
        # R leaves its row names without a heading; other programs end each row with a separator.
        names = ["", *names] if any(row[-1] for row in body[:20]) else [*names, ""]
    decimal = decimal_mark(cell for row in body[:20] for cell in row)
    decimal = decimal or {",": "."}.get(delimiter, "")
    return Dialect(
        column_names(names), delimiter, decimal, sum(map(len, raw_lines[:end])), multiline
    )


def column_names(headings: Iterable[object]) -> list[str]:
    names = [tidy(str(heading)) for heading in headings]
    return distinct(name or (f"column {n + 1}" if n else ROW_NAMES) for n, name in enumerate(names))


def parse(
    path: Path, data: bytes, dialect: Dialect, is_text: Callable[[str], bool], lines_before: int = 0
) -> pa.Table:
    if len(data) > 4 * limits.MOST_CELLS:
        limits.check_cell_count(path, data.count(b"\n") - 1)
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{dialect.delimiter}') and not row.text.startswith("#"):
            ragged.append(row)
        return "error" if ragged else "skip"

    text = pa.dictionary(pa.int32(), pa.string())
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[dialect.start_byte :] or b"\n"),
            pyarrow.csv.ReadOptions(column_names=dialect.names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                newlines_in_values=dialect.multiline,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: text for name in dialect.names if is_text(name)},
                null_values=MISSING,
                decimal_point=dialect.decimal or ".",
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    row = ragged[0]
    line = lines_before + data.count(b"\n", 0, data.rfind(row.text.encode())) + 1
    raise InputError(
        f"Line {line} of {path} has {row.actual_columns} values where the header has "
        f"{row.expected_columns}: '{row.text[:60]}'. If the file is truncated, copy it again; "
        "otherwise mend or delete that line."
    )


def _delimiter(lines: list[str]) -> str:
    usual = [mark for mark in ",;\t|" if 2 * sum(mark in line for line in lines) >= len(lines)]
    if len(usual) == 1:
        return usual[0]
    if not usual:
        return " " if all(line.count(" ") > 1 for line in lines) else ","
    from clevercsv import Sniffer  # Slow to import, and needed only where there is a choice.

    dialect = Sniffer().sniff("".join(lines[:12]), delimiters=usual)
    return dialect.delimiter if dialect and dialect.delimiter else usual[-1]
