"""Any table file as a DataFrame of numbers and categorical text, with blanks missing."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import anndata_table, delimited, large_text, limits, roles, workbooks
from cellecm_core.io.delimited import MISSING
from cellecm_core.io.findings import Findings, decoding
from cellecm_core.io.headers import NUMBER
from cellecm_core.study.names import find_name, relabelled, tidy

TABLE_SUFFIX = re.compile(r"\.((csv|tsv|txt|tab)(\.gz)?|parquet|xls[xm]?|h5ad)$", re.IGNORECASE)
_SAMPLED_ROWS = 5000
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\D\d*)?") for mark in ".,"}


class Part(NamedTuple):
    """One table: a file, or a tab of a workbook that has several."""

    path: Path
    tab: str = ""

    @property
    def name(self) -> str:
        return self.path.name + f" (tab {self.tab})" * bool(self.tab)

    def __str__(self) -> str:
        return str(self.path.parent / self.name)


def parts_of(path: Path, chosen: Sequence[str], findings: Findings) -> list[Part]:
    """Of a workbook, the tabs that are `chosen`, or else all that Excel shows."""
    tabs = workbooks.tabs_of(path) if workbooks.is_workbook(path) else ()
    if len(tabs) < 2:
        return [Part(path)]
    findings.choices["sheets"] = [*findings.choices.get("sheets", []), *(t.name for t in tabs)]
    used = [tab for tab in tabs if find_name(tab.name, chosen)]
    if not used and findings.guessing:
        used = [max(tabs, key=lambda tab: tab.filled_cells)]
        findings.note(f"As in release 0.1.0, only the tab {used[0].name} of {path.name} is read.")
    elif not used:
        used = [tab for tab in tabs if not tab.hidden] or list(tabs)
        if hidden := [tab.name for tab in tabs if tab not in used]:
            findings.note(f"Hidden tabs of {path.name} are not read: {listing(hidden)}.")
    return [Part(path, tab.name) for tab in used]


def with_joined(table: pd.DataFrame, wanted: str) -> pd.DataFrame:
    """For A+B, where both are columns, adds a column of that name which joins their values."""
    names = [find_name(part.strip(), table) for part in wanted.split("+")]
    if len(names) < 2 or find_name(wanted, table) or None in names:
        return table
    groups = table.groupby(names, observed=True, sort=False, dropna=False).ngroup()
    firsts = table.loc[~groups.duplicated(), names].apply(lambda own: relabelled(own, str))
    rows = firsts.astype(object).fillna("").to_numpy()
    labels = dict(zip(groups.unique(), ("_".join(r) * all(r) for r in rows), strict=True))
    joined = relabelled(groups, lambda group: labels[int(group)])
    is_sheet = table[names[0]].dtype == object
    return table.assign(**{wanted: joined.astype(object).fillna("") if is_sheet else joined})


def table_stem(path: Path) -> str:
    return TABLE_SUFFIX.sub("", path.name)


def table_columns(path: Path, tab: str = "") -> list[str]:
    """The column names, from the header alone."""
    with decoding(path):
        match path.suffix.lower():
            case ".parquet":
                from pyarrow import parquet

                return delimited.column_names(parquet.read_schema(path).names)
            case ".h5ad":
                return anndata_table.columns(path)
        data, delimiter = _text(path, tab, head_only=True)
        return delimited.find_dialect(path, data, delimiter=delimiter).names


def read_table(
    path: Path,
    is_text: Callable[[str], bool] = lambda name: True,
    *,
    has_header: bool = True,
    tab: str = "",
) -> pd.DataFrame:
    """Columns for which `is_text` holds stay as written; others become numbers where they can."""
    decimal = "."
    with decoding(path):
        if path.suffix.lower() == ".h5ad":
            table = anndata_table.read(path)
        elif path.suffix.lower() == ".parquet":
            table = _frame(_parquet(path))
        else:
            parsed, dialect = _parsed(path, tab, is_text, has_header)
            table, decimal = _frame(parsed), dialect.decimal
    return typed(table, path, is_text, decimal)


def typed(
    table: pd.DataFrame, path: Path, is_text: Callable[[str], bool], decimal: str = "."
) -> pd.DataFrame:
    """The table with tidy names, and each column as numbers or as categorical text."""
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


def _parsed(
    path: Path, tab: str, is_text: Callable[[str], bool], has_header: bool
) -> tuple[pa.Table, delimited.Dialect]:
    with suppress(delimited.LargeTextError):
        data, delimiter = _text(path, tab)
        dialect = delimited.find_dialect(path, data, has_header=has_header, delimiter=delimiter)
        return delimited.parse(path, data, dialect, is_text), dialect
    return large_text.read_in_parts(path, is_text, has_header=has_header)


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
        size = file.metadata.num_rows * len(flat) * 4
        limits.check_memory(path, size, "Export fewer columns.")
        return file.read([name for name in flat if not name.startswith("__index_level")])


def _text(path: Path, tab: str, *, head_only: bool = False) -> tuple[bytes, str]:
    """With the delimiter, where that is known. Unless a tab is named, the one most like data."""
    if not workbooks.is_workbook(path):
        return delimited.utf8_bytes(path, head_only=head_only), ""

    def likeness(one: workbooks.Tab) -> tuple[bool, int, int]:
        names = delimited.find_dialect(path, one.text, delimiter=",").names
        return not one.hidden, roles.known_roles(names), one.filled_cells

    tabs = [one for one in workbooks.tabs_of(path) if tab in ("", one.name)]
    return max(tabs, key=likeness).text if tabs else b"", ","
