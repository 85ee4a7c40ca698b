"""Writing result tables, with users' text kept as text in spreadsheets."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cellecm_core.engine.atomic import replacing

_ROWS_PER_PART = 200_000
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]*$)")


def inert(text: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if isinstance(text, str) and _FORMULA.match(text) else text


def csv_bytes(table: pd.DataFrame, *, header: bool = True) -> bytes:
    """UTF-8 CSV without the index. Missing values are blank."""
    columns = [_arrow_column(table.iloc[:, position]) for position in range(table.shape[1])]
    names = [str(inert(str(name))) for name in table.columns]
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header)
    pyarrow.csv.write_csv(pa.table(columns, names=names), sink, options)
    return sink.getvalue().to_pybytes()


def write_csv(path: Path, table: pd.DataFrame) -> None:
    starts = range(0, max(len(table), 1), _ROWS_PER_PART)
    write_parts(path, (csv_bytes(table.iloc[n : n + _ROWS_PER_PART], header=not n) for n in starts))


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    for stem, table in tables.items():
        write_csv(folder / f"{stem}.csv", table)


def write_parts(path: Path, parts: Iterable[bytes]) -> None:
    file: BinaryIO
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(parts)


def _arrow_column(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    labels = pd.Categorical(values)
    texts = pa.array([str(inert(label)) for label in labels.categories], pa.string())
    return texts.take(pa.array(labels.codes, mask=labels.codes < 0))
