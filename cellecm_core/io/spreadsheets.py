"""Tables as Excel workbooks, in which text is never a formula."""

import io

import pandas as pd

from cellecm_core.engine.errors import InputError

_MOST_ROWS = 1_048_575


def xlsx_bytes(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) > _MOST_ROWS:
        raise InputError(f"Excel cannot hold {len(table):,} rows. Download the CSV file instead.")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Data")

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
        text.data_type = "s"
        return text

    sheet.append([cell(str(name)) for name in table.columns])
    for row in table.replace({float("inf"): "inf", -float("inf"): "-inf"}).itertuples(index=False):
        sheet.append([cell(value) for value in row])
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()
