"""Any table file as a DataFrame of numbers and categorical text, with blanks missing."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cellecm_core.engine.errors import InputError
from cellecm_core.io import anndata_table, delimited, limits
from cellecm_core.io.delimited import MISSING, NUMBER
from cellecm_core.io.findings import decoding
from cellecm_core.study.names import relabelled, tidy

TABLE_SUFFIX = re.compile(r"\.((csv|tsv|txt|tab)(\.gz)?|parquet|xlsx|h5ad)$", re.IGNORECASE)
_SAMPLED_ROWS = 5000
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\D\d*)?") for mark in ".,"}


def table_stem(path: Path) -> str:
    return TABLE_SUFFIX.sub("", path.name)


def table_columns(path: Path) -> list[str]:
    """The column names, from the header alone."""
    with decoding(path):
        match path.suffix.lower():
            case ".parquet":
                from pyarrow import parquet

                return delimited.column_names(parquet.read_schema(path).names)
            case ".h5ad":
                return anndata_table.columns(path)
        return delimited.find_dialect(path, _text(path, head_only=True)).names


def read_table(
    path: Path, is_text: Callable[[str], bool] = lambda name: True, *, has_header: bool = True
) -> pd.DataFrame:
    """Columns for which `is_text` holds stay as written; others become numbers where they can."""
    decimal = "."
    with decoding(path):
        if path.suffix.lower() == ".h5ad":
            table = anndata_table.read(path)
        elif path.suffix.lower() == ".parquet":
            table = _frame(_parquet(path))
        else:
            data = _text(path)
            dialect = delimited.find_dialect(path, data, has_header=has_header)
            table, decimal = _frame(delimited.parse(path, data, dialect, is_text)), dialect.decimal
    table.columns = delimited.column_names(table.columns)
    for name in table:
        if is_text(name) or (
            table[name].dtype.kind not in "iufb" and table[name].dtype != "string"
        ):
            table[name] = text = relabelled(table[name], tidy)
            if not is_text(name) and (numbers := as_numbers(text, decimal, path)) is not None:
                table[name] = numbers
    if table.iloc[:, 0].isna().any():
        table = table.dropna(how="all").copy()
    for name in list(table):
        if re.fullmatch(r"column \d+", name) and table[name].isna().all():
            del table[name]
    return table


def as_numbers(text: pd.Series, decimal: str, path: Path) -> np.ndarray | None:
    """Categorical text as floats, or None where some value is no number."""
    points = with_decimal_points(list(text.cat.categories), decimal, f"'{text.name}' in {path}")
    if points is None:
        return None
    return np.array([*(value.rstrip("%") or "nan" for value in points), "nan"], float)[
        text.cat.codes
    ]


def with_decimal_points(values: list[str], decimal: str, place: str) -> list[str] | None:
    """Numbers respelled as Python writes them, and "" for missing; None if any is no number."""
    if not all(value in MISSING or NUMBER.fullmatch(value) for value in values):
        return None
    decimal = delimited.decimal_mark(values[:1000]) or decimal
    if not decimal and (doubt := next(filter(_GROUPED[","].fullmatch, values), None)):
        raise InputError(
            f"{doubt} in column {place} may have a decimal comma or a thousands separator. "
            "Save the file without thousands separators, or with decimal points."
        )
    thousands = "." if decimal == "," else ","
    respelled = []
    for value in values:
        value = "" if value in MISSING else re.sub(r"['\s]", "", value).replace("−", "-")
        if _GROUPED[thousands].fullmatch(value):
            value = value.replace(thousands, "")
        respelled.append(value.replace(",", "."))
    return None if any(value.count(".") > 1 for value in respelled) else respelled


def _frame(table: pa.Table) -> pd.DataFrame:
    """Text is categorical, but for generated ids: a million UUIDs stay in Arrow's own memory."""
    for position, column in enumerate(table.columns):
        if column.type in (pa.string(), pa.large_string()) and not _is_generated(column):
            table = table.set_column(
                position, table.column_names[position], column.dictionary_encode()
            )
    text = dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow"))
    return table.to_pandas(types_mapper=text.get, ignore_metadata=True)


def _is_generated(column: pa.ChunkedArray) -> bool:
    head = set(column[:_SAMPLED_ROWS].to_pylist())
    return len(head) == _SAMPLED_ROWS and not any(NUMBER.fullmatch(text or "") for text in head)


def _parquet(path: Path) -> pa.Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        limits.check_cell_count(path, file.metadata.num_rows)
        flat = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        return file.read([name for name in flat if not name.startswith("__index_level")])


def _text(path: Path, *, head_only: bool = False) -> bytes:
    if path.suffix.lower() != ".xlsx":
        return delimited.utf8_bytes(path, head_only=head_only)
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.filelist)
    limits.refuse_beyond(limits.MOST_WORKBOOK_BYTES, size, "bytes", path, "Save it as CSV.")
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        # Workbooks often open on a cover or a legend; the data are the fullest sheet.
        rows = max((list(sheet.values) for sheet in book.worksheets), key=_filled_cells)
    width = max(map(len, rows), default=0)
    text = io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue().encode()


def _filled_cells(rows: list[tuple[object, ...]]) -> int:
    return sum(value is not None for row in rows for value in row)
