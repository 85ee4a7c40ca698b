"""The tabs of an Excel workbook, each as CSV text, so that one parser serves every table."""

import csv
import datetime
import io
import re
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from cellecm_core.engine.digests import file_stamp
from cellecm_core.io import limits
from cellecm_core.io.findings import decoding

# A zip archive, and the container of Excel 97. Many programs give plain text the ending .xls.
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MOST_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


@dataclass(frozen=True)
class Tab:
    name: str
    hidden: bool
    filled_cells: int
    text: bytes


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in (".xlsx", ".xlsm")
    with decoding(path), path.open("rb") as file:
        return file.read(4) in (_ZIP, _OLE)


def tabs_of(path: Path) -> tuple[Tab, ...]:
    """Those that hold anything, in the workbook's order."""
    with decoding(path):
        return _tabs(path, file_stamp(path))


@lru_cache(maxsize=4)
def _tabs(path: Path, stamp: tuple[int, int, int]) -> tuple[Tab, ...]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        _check_size(path)
    tabs = []
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for about in (one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet):
            rows = _rows(book.get_sheet_by_name(about.name, load_merged_cells=True))
            text = io.StringIO()
            csv.writer(text).writerows(row for row in rows if any(row))
            filled = sum(len(row) - row.count("") for row in rows)
            hidden = about.visible != SheetVisibleEnum.Visible
            tabs += [Tab(about.name, hidden, filled, text.getvalue().encode())] * bool(filled)
    return tuple(tabs)


def _rows(sheet: Any) -> list[list[str]]:
    """A cell that is merged over several rows gives each of them its value."""
    rows = [[_text(value) for value in row] for row in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        first, last, column = first - top, last - top, column - left
        if 0 <= first < len(rows) and 0 <= column < len(rows[0]) and (value := rows[first][column]):
            rows += ([""] * len(rows[0]) for _ in range(len(rows), min(last, first + 1000) + 1))
            for row in rows[first : last + 1]:
                row[column] = value
    return rows


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return f"{value} 00:00:00" if type(value) is datetime.date else str(value).strip()


def _check_size(path: Path) -> None:
    """The reader allocates the whole rectangle around a tab's values, and cannot fail gently."""
    from openpyxl.utils import column_index_from_string

    def area(cells: list[tuple[bytes, bytes]]) -> int:
        letters = {column.decode() for column, _ in cells}
        width = max(map(column_index_from_string, letters), default=0)
        return width * max((int(row) for _, row in cells), default=0)

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.filelist)
        limits.refuse_beyond(limits.MOST_WORKBOOK_BYTES, size, "bytes", path, "Save it as CSV.")
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            data = archive.read(name)
            if not 0 < area(_EXTENT.findall(data[:4096])) <= _MOST_CELLS:
                remedy = "Delete the stray value far below or beside its table."
                reach = area(_FILLED_CELL.findall(data))
                limits.refuse_beyond(_MOST_CELLS, reach, "cells in one tab", path, remedy)
