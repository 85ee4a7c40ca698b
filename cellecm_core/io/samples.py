"""What is known of each ROI: from the cell table itself, and from the sheets beside it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import roles, sources
from cellecm_core.io.findings import Findings
from cellecm_core.io.layout import Layout
from cellecm_core.io.mapping import CELL_ROLES
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.sheets import joined_sheets, read_sheet
from cellecm_core.io.tables import read_table, table_columns, table_stem
from cellecm_core.study.names import find_name, relabelled, simple

_LARGEST_SHEET_BYTES = 2_000_000
_COMPARTMENTS = ("tissuecategory", "classifierlabel", "compartment", "parent", "analysisregion")


def split_off_samples(
    cells: pd.DataFrame, rois: list[str], options: ImportOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Moves columns with one value per ROI, such as the patient or an outcome, to the samples.

    Left among the cells, an outcome would reach the models as a measurement.
    """
    samples = pd.DataFrame(index=pd.Index(rois, dtype=object))
    extra = [c for c in cells if c not in CELL_ROLES and simple(c) not in _COMPARTMENTS]
    if not extra or not len(cells):
        return cells, samples
    given = roles.given_roles(options.columns).get("subject", "")
    subjects = {*roles.candidates("subject", extra), find_name(given, extra)}
    codes = cells["roi"].cat.codes.to_numpy()
    some_row = np.zeros(len(cells["roi"].cat.categories), int)
    some_row[codes] = np.arange(len(codes))
    present = np.flatnonzero(np.bincount(codes))
    for column in extra:
        is_text = cells[column].dtype == "category"
        values = (cells[column].cat.codes if is_text else cells[column]).to_numpy()
        telling = len(present) > 1 and len(cells) >= (2 if is_text else 10) * len(present)
        if column not in subjects and not telling and simple(column) != "id":
            continue
        if all(
            np.array_equal(
                values[:n], values[some_row[codes[:n]]], equal_nan=values.dtype.kind == "f"
            )
            for n in (1000, len(codes))
        ):
            rows = cells.iloc[some_row[present]]
            facts = relabelled(rows[column], str).astype(object).fillna("")
            if (
                is_text
                or column in subjects
                or facts.nunique() > 1
                or roles.propose("pixel_size_um", [column])
            ):
                name = "pixel_size_um" if roles.propose("pixel_size_um", [column]) else column
                samples[name] = facts.set_axis(list(rows["roi"])).reindex(rois, fill_value="")
                del cells[column]
        elif column in subjects:
            raise InputError(
                f"Cells of one ROI differ in '{column}'. An ROI belongs to one subject: give "
                "--column roi=NAME for the column that tells the fields or cores apart."
            )
    return cells, samples


def with_sheets(
    samples: pd.DataFrame,
    layout: Layout,
    added: Mapping[Path, bool],
    source: Path,
    left_out: list[str],
    options: ImportOptions,
    findings: Findings,
) -> pd.DataFrame:
    given = roles.given_roles(options.columns)
    named = [path for path in layout.tables if sources.SHEET_NAME.search(path.name.casefold())]
    named.sort(key=lambda path: table_stem(path).casefold() != "samples")
    if source.is_dir() and not (source / "run.json").exists():  # Results look like sheets.
        named += [path for path in layout.tables if path not in named and _is_keyed(path)]
    sheets = {path: read_sheet(path, given, findings) for path in (*named, *added)}
    others = [
        path for path in layout.tables if path not in sheets and path not in layout.cell_tables
    ]
    if others and source.is_dir():
        findings.note(
            f"Unused tables: {listing(map(layout.shown, others), 4)}. To use one as a sample "
            "sheet, put 'samples' or 'clinical' in its name."
        )
    required = [
        *added,
        *(p for p in named if source.is_dir() and table_stem(p).lower() == "samples"),
    ]
    samples = samples.reindex([*samples.index, *left_out], fill_value="")
    corrections = [path for path, replaces in added.items() if replaces]
    joined = joined_sheets(samples, sheets, required, corrections, given, findings)
    return joined.drop(index=left_out)


def _is_keyed(path: Path) -> bool:
    """Whether a table of any name has one row for each ROI or subject."""
    if path.stat().st_size > _LARGEST_SHEET_BYTES or "summary" in path.name.casefold():
        return False
    try:
        columns = table_columns(path)
        key = roles.propose("roi", columns) or roles.propose("subject", columns)
        return key is not None and read_table(path)[key].is_unique
    except InputError:
        return False
