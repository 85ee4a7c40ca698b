"""Cell tables of any pipeline as one table with the columns roi, cell_id, x, y and cell_type."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.io import limits, roles, vendors
from cellecm_core.io.delimited import MISSING
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.headers import NUMBER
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
from cellecm_core.io.roi_names import ask_if_rois_overlap, file_labels, roi_names
from cellecm_core.io.tables import Part, parts_of, read_table, table_columns, typed, with_joined
from cellecm_core.study.names import distinct, find_name, relabelled, simple, usual_spellings

UNASSIGNED = "Unassigned"


@dataclass
class CellTable:
    """`name` is for messages. x and y are in pixels unless `in_microns`.

    uncalibrated: ROIs that are in pixels all the same.
    """

    table: pd.DataFrame
    name: str
    in_microns: bool = False
    vendor: str = ""
    uncalibrated: list[str] = field(default_factory=list)


def read_cells(
    layout: Layout, panel: Panel, options: ImportOptions, findings: Findings
) -> CellTable:
    made = {"roi": "roi", "cell_id": "cell_id", "x_px": "x", "y_px": "y"}
    given = roles.given_roles((made if layout.made_tables else {}) | options.columns)
    paths = layout.cell_tables
    name = layout.shown(paths[0]) + (f" (one of {len(paths)} tables)" if len(paths) > 1 else "")
    parts = _cell_parts(layout, given, options, findings)
    table = _stacked(layout, parts, given)
    vendor = vendors.vendor_of(list(table))
    table = vendors.prepared(table, paths[0], options.compartment, findings)
    if vendor == "CellProfiler":
        images = read_table(layout.image_table) if layout.image_table else None
        table = vendors.cellprofiler_names(table, images, panel, findings)
    if vendor == "histoCAT" and (layout.tiffs or layout.masks) and "roi" not in given:
        table = vendors.without_image_hashes(table, table[SOURCE_FILE])
    own, table = list(table), _with_joined_roi(table, given.get("roi", ""), parts)
    findings.choices["columns"] = [c for c in dict.fromkeys([*own, *table]) if c != SOURCE_FILE]
    mapping = column_roles(table, name, given, bool(layout.masks), findings)
    in_microns = positions_in_microns(table, mapping, given, vendor)
    findings.roles["unit"] = "µm" if in_microns else "px"
    ask_when_unsure(table, name, mapping, given, findings)
    if "roi" in mapping and "roi" not in given:
        ask_if_rois_overlap(table, mapping, findings)

    cells = pd.DataFrame({role: table[column] for role, column in mapping.items()}, table.index)
    cells["roi"] = roi_names(cells.get("roi"), table[SOURCE_FILE], parts, findings)
    for axis in sorted({"x", "y"} & set(mapping)):
        _require_numbers(cells[axis], mapping[axis], name)
    if "cell_id" in cells:
        cells["cell_id"] = tidy_ids(cells["cell_id"], name, options.id_offset)
    if "cell_type" in cells:
        cells["cell_type"] = tidy_types(cells["cell_type"], name, findings)
    used = {*mapping.values(), SOURCE_FILE, roles.ROW_NAMES}
    uncalibrated = _fill_from_pixels(cells, table, used, findings) if in_microns else []
    findings.decided |= _in_words(name, findings.roles, len(parts))
    cells = pd.concat([cells, _measurements(table, used, findings)], axis=1, copy=False)
    return CellTable(cells, name, in_microns, vendor, uncalibrated)


def holds_cells(part: Part, among: list[Part], given: dict[str, str]) -> bool:
    """Whether a tab has positions. Where no tab has, all are tried, so that the error says so."""

    def has_positions(one: Part) -> bool:
        columns = table_columns(*one)
        own = (given.get(role) for role in ("x", "x_um", "x_px"))
        named = any(find_name(name, columns) for name in filter(None, [*own, "XMin"]))
        return named or bool(roles.position_columns(columns))

    return len(among) == 1 or has_positions(part) or not any(map(has_positions, among))


def tidy_ids(ids: pd.Series, name: str, offset: int = 0) -> pd.Series:
    """Whole numbers, as in masks, or else text."""
    if ids.isna().any():
        raise InputProblem(
            f"Data row {ids.isna().idxmax() + 1} of {name} has no cell id. Fill it in.",
            "Or give --column cell_id=none.",
            {"Use no cell ids": {"columns": {"cell_id": roles.NONE}}},
        )
    is_whole = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and not (ids % 1).any())
    return ids.astype(np.int64) + offset if is_whole else ids.astype("string[pyarrow]")


def tidy_types(types: pd.Series, name: str, findings: Findings) -> pd.Series:
    types = relabelled(types, lambda label: "" if label == "#N/A" else label)
    remedy = "Choose the column with --column cell_type=NAME."
    count = len(types.cat.categories)
    limits.refuse_beyond(limits.MOST_CELL_TYPES, count, "cell types", name, remedy)
    if blank := int(types.isna().sum()):
        findings.note(f"{counted(blank, 'cell')} with no type are called {UNASSIGNED}.")
    if spellings := usual_spellings(types, keep_short=findings.guessing):
        pairs = listing(f"'{odd}' as '{usual}'" for odd, usual in spellings.items())
        findings.note(f"Cell types that differ only in letter case are one: read {pairs}.")
    return relabelled(types, lambda label: spellings.get(label, label), UNASSIGNED)


def _cell_parts(
    layout: Layout, given: dict[str, str], options: ImportOptions, findings: Findings
) -> dict[str, Part]:
    """The files, and the tabs of workbooks, by their names in messages."""
    found: dict[str, Part] = {}
    for path in layout.cell_tables:
        parts = parts_of(path, options.sheets, findings)
        own = [part for part in parts if holds_cells(part, parts, given)]
        if len(own) > 1:
            findings.note(f"Cells are from the tabs {listing(p.tab for p in own)} of {path.name}.")
        found |= {layout.shown(path) + f" (tab {p.tab})" * (len(own) > 1): p for p in own}
    return found


def _with_joined_roi(table: pd.DataFrame, wanted: str, parts: dict[str, Part]) -> pd.DataFrame:
    """For A+B. A stays as a fact about the ROI, and `file` stands for the table's own name."""
    if "+" not in wanted or find_name(wanted, table):
        return table
    *outer, inner = (name.strip() for name in wanted.split("+"))
    if "file" in outer and not find_name("file", table):
        table = table.assign(file=file_labels(table[SOURCE_FILE], parts))
    joined = with_joined(table, wanted)
    spent = roles.candidates("roi", [find_name(inner, table) or ""]) * (joined is not table)
    return joined.drop(columns=spent)


def _fill_from_pixels(
    cells: pd.DataFrame, table: pd.DataFrame, used: set[str], findings: Findings
) -> list[str]:
    """QuPath gives an image without a pixel size its own pair of columns. Returns those ROIs."""
    if "x" not in cells or not cells["x"].hasnans:
        return []
    pair = roles.position_columns(c for c in table if c not in used and not roles.in_microns(c))
    if not pair or any(table[column].dtype.kind not in "iuf" for column in pair.values()):
        return []
    rows = ~cells["roi"].isin(cells["roi"][cells["x"].notna()].unique())
    for axis, column in pair.items():
        cells[axis] = cells[axis].mask(rows, table[column])
    used.update(pair.values())
    if rois := list(cells["roi"][rows].unique()):
        findings.note(f"The positions of {listing(rois)} are in pixels, from '{pair['x']}'.")
    return rois


def _in_words(name: str, found: dict[str, str], tables: int) -> dict[str, str]:
    quoted = {role: f"'{column}'" for role, column in found.items()}
    said = {
        "Cells": name,
        "ROI": quoted.get("roi", "each table is one" if tables > 1 else "all cells are one"),
        "Positions": "x" in found and f"{quoted['x']} and {quoted.get('y')}, in {found['unit']}",
        "Cell type": quoted.get("cell_type"),
    }
    return {title: text for title, text in said.items() if text}


def _stacked(layout: Layout, parts: dict[str, Part], given: dict[str, str]) -> pd.DataFrame:
    """All the tables, one below the other, with columns matched by name."""
    wanted = [given.get(role) or "" for role in ("roi", "cell_type", "subject")]
    named = {simple(name) for whole in wanted for name in (whole, *whole.split("+"))}

    def is_text(column: str) -> bool:
        labels = (roles.propose(role, [column]) for role in ("roi", "cell_type", "subject"))
        return simple(column) in {*named, "tmacore"} or any(labels)

    def read(name: str) -> pd.DataFrame:
        path, tab = parts[name]
        if path in layout.made_tables:
            table = typed(layout.made_tables[path].reset_index(drop=True), path, is_text)
        else:
            table = read_table(path, is_text, tab=tab)
        if (twin := layout.intensities.get(path.name)) and "Object" in table:
            means = read_table(twin, is_text)
            if "Object" not in means or sorted(means["Object"]) != sorted(table["Object"]):
                raise InputError(f"{twin} and {path} list different objects. Measure both again.")
            table = table.merge(means, on="Object")
        codes = np.zeros(len(table), np.int8)
        table[SOURCE_FILE] = pd.Categorical.from_codes(codes, [name])
        return table

    tables = map_tasks(read, list(parts))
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
