"""Cell tables of any pipeline as one table with the columns roi, cell_id, x, y and cell_type."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.io import limits, roles, vendors
from cellecm_core.io.delimited import MISSING, NUMBER
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.layout import Layout
from cellecm_core.io.mapping import (
    CELL_ROLES,
    SOURCE_FILE,
    ask_when_unsure,
    column_roles,
    positions_in_microns,
)
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.panel import Panel
from cellecm_core.io.tables import read_table, table_stem
from cellecm_core.study.names import (
    distinct,
    find_name,
    image_stem,
    relabelled,
    simple,
    usual_spellings,
)

UNASSIGNED = "Unassigned"


@dataclass
class CellTable:
    """`name` is for messages. x and y are in pixels unless `in_microns`."""

    table: pd.DataFrame
    name: str
    in_microns: bool = False
    vendor: str = ""


def read_cells(
    layout: Layout, panel: Panel, options: ImportOptions, findings: Findings
) -> CellTable:
    given = roles.given_roles(options.columns)
    paths = layout.cell_tables
    name = layout.shown(paths[0]) + (f" (one of {len(paths)} tables)" if len(paths) > 1 else "")
    table = _stacked(layout, given)
    vendor = vendors.vendor_of(list(table))
    table = vendors.prepared(table, paths[0], options.compartment, findings)
    if vendor == "CellProfiler":
        images = read_table(layout.image_table) if layout.image_table else None
        table = vendors.cellprofiler_names(table, images, panel, findings)
    findings.choices["columns"] = [column for column in table if column != SOURCE_FILE]
    mapping = column_roles(table, name, given, bool(layout.masks), findings)
    in_microns = positions_in_microns(table, mapping, given, vendor)
    findings.roles["unit"] = "µm" if in_microns else "px"
    ask_when_unsure(table, name, mapping, given, findings)

    cells = pd.DataFrame({role: table[column] for role, column in mapping.items()}, table.index)
    cells["roi"] = _roi_names(cells.get("roi"), table[SOURCE_FILE], layout, findings)
    for axis in sorted({"x", "y"} & set(mapping)):
        _require_numbers(cells[axis], mapping[axis], name)
    if "cell_id" in cells:
        cells["cell_id"] = tidy_ids(cells["cell_id"], name)
    if "cell_type" in cells:
        cells["cell_type"] = tidy_types(cells["cell_type"], name, findings)
    rest = _measurements(table, {*mapping.values(), SOURCE_FILE, roles.ROW_NAMES}, findings)
    return CellTable(pd.concat([cells, rest], axis=1, copy=False), name, in_microns, vendor)


def tidy_ids(ids: pd.Series, name: str) -> pd.Series:
    """Whole numbers, as in masks, or else text."""
    if ids.isna().any():
        raise InputProblem(
            f"Data row {ids.isna().idxmax() + 1} of {name} has no cell id. Fill it in.",
            "Or give --column cell_id=none.",
            {"Use no cell ids": {"columns": {"cell_id": roles.NONE}}},
        )
    is_whole = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and not (ids % 1).any())
    return ids.astype(np.int64 if is_whole else "string[pyarrow]")


def tidy_types(types: pd.Series, name: str, findings: Findings) -> pd.Series:
    types = relabelled(types, lambda label: "" if label == "#N/A" else label)
    remedy = "Choose the column with --column cell_type=NAME."
    count = len(types.cat.categories)
    limits.refuse_beyond(limits.MOST_CELL_TYPES, count, "cell types", name, remedy)
    if blank := int(types.isna().sum()):
        findings.note(f"{counted(blank, 'cell')} with no type are called {UNASSIGNED}.")
    if spellings := usual_spellings(types):
        pairs = listing(f"'{odd}' as '{usual}'" for odd, usual in spellings.items())
        findings.note(f"Cell types that differ only in letter case are one: read {pairs}.")
    return relabelled(types, lambda label: spellings.get(label, label), UNASSIGNED)


def _stacked(layout: Layout, given: dict[str, str]) -> pd.DataFrame:
    """All the tables, one below the other, with columns matched by name."""
    named = {simple(given.get(role) or "") for role in ("roi", "cell_type", "subject")}

    def is_text(column: str) -> bool:
        labels = (roles.propose(role, [column]) for role in ("roi", "cell_type", "subject"))
        return simple(column) in {*named, "tmacore"} or any(labels)

    def read(path: Path) -> pd.DataFrame:
        table = read_table(path, is_text)
        if (twin := layout.intensities.get(path.name)) and "Object" in table:
            means = read_table(twin, is_text)
            if "Object" not in means or sorted(means["Object"]) != sorted(table["Object"]):
                raise InputError(f"{twin} and {path} list different objects. Measure both again.")
            table = table.merge(means, on="Object")
        codes = np.zeros(len(table), np.int8)
        table[SOURCE_FILE] = pd.Categorical.from_codes(codes, [layout.shown(path)])
        return table

    tables = map_tasks(read, layout.cell_tables)
    limits.check_cell_count(layout.root, sum(map(len, tables)))
    tables = [table for table in tables if len(table)] or tables[:1]
    if not len(tables[0]):
        raise InputError(f"{layout.cell_tables[0]} has a header but no cells. Export it again.")
    if len(tables) == 1:
        return tables[0]
    first = list(tables[0])
    for table in tables[1:]:
        if list(table) != first:
            table.columns = distinct(find_name(column, first) or column for column in table)
    stacked = pd.concat(tables)
    return stacked.astype(dict.fromkeys(stacked.select_dtypes(object), "category")).reset_index(
        drop=True
    )


def _roi_names(
    rois: pd.Series | None, files: pd.Series, layout: Layout, findings: Findings
) -> pd.Series:
    if rois is None:
        paths = {name: layout.root / name for name in files.cat.categories}
        stems = {name: table_stem(path).partition("--")[0] for name, path in paths.items()}
        if len(set(stems.values())) < len(stems):
            stems = {name: name.rpartition("/")[0] or name for name in paths}
        if len(stems) == 1:
            findings.note("The cell table has no ROI column, so all its cells are one ROI.")
        ending = r"(?i)[_ .-](cell_seg_data|cells?|cell_?table|quantification|measurements)$"
        return relabelled(files, lambda name: re.sub(ending, "", stems[name]))
    if rois.isna().any():
        row = rois.isna().idxmax()
        raise InputError(
            f"Data row {row + 1} of {files[row]} has no ROI. Fill it in, or delete the row."
        )
    stems = {name: image_stem(name) for name in rois.cat.categories}
    if len(set(stems.values())) == len(stems):
        rois = relabelled(rois, stems.__getitem__)
    if spellings := usual_spellings(rois):
        findings.note(f"ROI names that differ only in letter case are one: {listing(spellings)}.")
        rois = relabelled(rois, lambda name: spellings.get(name, name))
    if len(files.cat.categories) > 1:
        pairs = pd.DataFrame({"roi": rois, "file": files}).drop_duplicates()
        if len(split := pairs[pairs.duplicated("roi", keep=False)]):
            roi = split["roi"].iloc[0]
            names = list(split["file"][split["roi"] == roi])
            fixes = {f"Use only {name}": {"cell_table": name} for name in names[:3]}
            raise InputProblem(
                f"ROI {roi} is in several tables: {listing(names)}.",
                "Choose with --cell-table, or give --column roi=none if each table is an ROI.",
                fixes | {"Each table is one ROI": {"columns": {"roi": roles.NONE}}},
            )
    return rois


def _require_numbers(values: pd.Series, column: str, name: str) -> None:
    if values.dtype.kind not in "iuf":
        texts = values.dropna().astype(str)
        odd = texts[~(texts.str.fullmatch(NUMBER.pattern) | texts.isin(MISSING))]
        row, value = next(iter((odd if len(odd) else texts).items()), (0, ""))
        raise InputError(
            f"Data row {row + 1} of {name} has '{value}' in column '{column}', which must hold "
            "numbers. Correct it, or choose another column with --column."
        )


def _measurements(table: pd.DataFrame, used: set[str], findings: Findings) -> pd.DataFrame:
    """The other columns, less those that were never filled in. Changes `table`, to spare a copy."""
    for column in list(table):
        values = table[column]
        if column in used or (values.iloc[:100].isna().all() and values.isna().all()):
            del table[column]
        elif values.dtype == "category":
            texts = values.cat.categories[:1000]
            odd = [text for text in texts if not NUMBER.fullmatch(text) and text not in MISSING]
            if 0 < 5 * len(odd) <= len(texts):
                findings.note(f"'{column}' holds '{odd[0]}' among its numbers, so it is text.")
    reserved = (*CELL_ROLES, "x_um", "y_um")
    table.columns = distinct([*reserved, *table.columns])[len(reserved) :]
    return table
