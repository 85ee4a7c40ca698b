"""What is known of each ROI: from the cell table itself, and from the sheets beside it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io import roles, sources, workbooks
from cellecm_core.io.cells import holds_cells
from cellecm_core.io.findings import Findings
from cellecm_core.io.layout import Layout
from cellecm_core.io.mapping import CELL_ROLES
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.sheets import Joining, by_core, read_sheet
from cellecm_core.io.subjects import with_subjects
from cellecm_core.io.tables import Part, parts_of, read_table, table_columns, table_stem
from cellecm_core.study.names import find_name, matched, relabelled, simple
from cellecm_core.study.values import canonical

_LARGEST_SHEET_BYTES = 2_000_000
_COMPARTMENTS = ("tissuecategory", "classifierlabel", "compartment", "parent", "analysisregion")


def split_off_samples(
    cells: pd.DataFrame, rois: list[str], options: ImportOptions, findings: Findings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Moves columns with one value per ROI, such as the patient or an outcome, to the samples.

    Left among the cells, an outcome would reach the models as a measurement.
    """
    samples = pd.DataFrame(index=pd.Index(rois, dtype=object))
    extra = [c for c in cells if c not in CELL_ROLES and simple(c) not in _COMPARTMENTS]
    if not extra or not len(cells):
        return cells, samples
    given = roles.given_roles(options.columns).get("subject", "")
    named = (find_name(name, extra) for name in (given, *given.split("+")))
    subjects = {*roles.candidates("subject", extra), *named}
    parts = {find_name(name, extra) for name in findings.roles.get("roi", "").split("+")}
    moved = {}
    codes = cells["roi"].cat.codes.to_numpy()
    some_row = np.zeros(len(cells["roi"].cat.categories), int)
    some_row[codes] = np.arange(len(codes))
    present = np.flatnonzero(np.bincount(codes))
    for column in extra:
        is_text = cells[column].dtype == "category"
        values = (cells[column].cat.codes if is_text else cells[column]).to_numpy()
        telling = len(present) > 1 and len(cells) >= (2 if is_text else 10) * len(present)
        if column not in {*subjects, *parts} and not telling and simple(column) != "id":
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
                moved[name] = facts.set_axis(list(rows["roi"])).reindex(rois, fill_value="")
                del cells[column]
        elif column in subjects and not (findings.problems or findings.guessing):
            raise InputError(
                f"Cells of one ROI differ in '{column}'. An ROI belongs to one subject: give "
                f'--column "roi={column}+{findings.roles.get("roi", "file")}".'
            )
    return cells, pd.DataFrame(moved, samples.index)


# Among the choices of `Findings`: the subjects of the ROIs that were left out.
ABSENT_SUBJECTS = "absent_subjects"


def with_sheets(
    samples: pd.DataFrame,
    cells: pd.DataFrame,
    layout: Layout,
    added: Mapping[Path, bool],
    source: Path,
    left_out: list[str],
    slides: Mapping[str, str],
    options: ImportOptions,
    findings: Findings,
) -> pd.DataFrame:
    """`samples`, indexed by ROI, with the sheets' columns and a `subject` column.

    slides: of each ROI that was cut from one. It takes the slide's values where it has none.
    """
    given, rois = roles.given_roles(options.columns), list(samples.index)
    named = [path for path in layout.tables if sources.SHEET_NAME.search(path.name.casefold())]
    named.sort(key=lambda path: table_stem(path).casefold() != "samples")
    if source.is_dir():
        named += [path for path in layout.tables if path not in named and _is_keyed(path)]
    others = [path for path in layout.tables if path not in (*named, *layout.cell_tables)]
    others = [path for path in others if not path.stem.endswith("_seg_data_summary")]
    if others and source.is_dir():
        findings.note(
            f"Unused tables: {listing(map(layout.shown, others), 4)}. To use one as a sample "
            "sheet, put 'samples' or 'clinical' in its name."
        )
    sheets: dict[Part, pd.DataFrame] = {}
    for path in (*named, *filter(workbooks.is_workbook, layout.cell_tables), *added):
        # Beside a lone table, a file may be named like a sheet and be anything.
        other, has_cells = source.is_file() and path not in added, path in layout.cell_tables
        sheets |= _sheets_in(
            path, given, options, findings, has_cells=has_cells, may_be_other=other
        )
    known = [*findings.choices.get("sheets", []), *(part.path.name for part in sheets)]
    if unknown := [name for name in options.sheets if not find_name(name, known)]:
        findings.refuse(
            f"{listing(unknown)} is none of the tabs and sheets to choose from: "
            f"{listing(dict.fromkeys(known), 20) or 'there are none'}.",
            "Correct --sheet.",
        )
    preferred = [p for p in sheets if {p.tab, p.path.name} & set(options.sheets)]
    order = sorted(sheets, key=lambda part: 2 if part.path in added else part not in preferred)
    sheets = {part: sheets[part] for part in order}
    corrections = [part for part in sheets if added.get(part.path)]
    slides = {roi: slides[roi] for roi in rois if roi in slides}
    sheets = {part: by_core(sheet, slides, given) for part, sheet in sheets.items()}
    samples = samples.reindex([*rois, *left_out], fill_value="")
    joining = Joining(samples, given, corrections, preferred, findings)
    subject = joining.join_all(sheets)

    is_plain = (path for path in named if source.is_dir() and table_stem(path).lower() == "samples")
    used = {part.path for part in sheets if part not in joining.unused}
    required = {*added, *is_plain} - used
    for part in joining.unused:
        if "roi" not in given and _ask_about_cell_column(part, sheets[part], cells, findings):
            continue
        if part.path in required:
            raise InputError(
                f"No row of {part.path} belongs to this study. It needs a column 'roi' with names "
                f"such as {listing(rois, 3)}, or a column 'patient' that the sample sheet also "
                "has. Name another column with --column sample_roi=NAME or --column subject=NAME."
            )
        findings.note(f"{part.name} names no ROI or subject of this study, and is unused.")
    findings.choices[ABSENT_SUBJECTS] = (
        joining.samples.get(subject, pd.Series()).reindex(left_out).dropna().tolist()
    )
    samples = _without_missing(joining.samples.drop(index=left_out), options.missing, findings)
    return with_subjects(samples, subject, rois, given, findings)


def _sheets_in(
    path: Path,
    given: dict[str, str],
    options: ImportOptions,
    findings: Findings,
    *,
    has_cells: bool,
    may_be_other: bool,
) -> dict[Part, pd.DataFrame]:
    try:
        parts = parts_of(path, options.sheets, findings)
        parts = [part for part in parts if not (has_cells and holds_cells(part, parts, given))]
        return {part: read_sheet(part, given, findings) for part in parts}
    except InputError as error:
        if not may_be_other:
            raise
        findings.note(f"{path.name} is unused. {str(error).replace(str(path), 'It')}")
        return {}


def _ask_about_cell_column(
    part: Part, sheet: pd.DataFrame, cells: pd.DataFrame, findings: Findings
) -> bool:
    """A sheet that names no ROI may list the values of a column that is the real ROI."""
    keys = sheet[[*sheet.columns[:1], *roles.candidates("roi", sheet.iloc[:, 1:])]]
    for column in cells.select_dtypes("category").columns.difference(CELL_ROLES):
        values = set(cells[column].cat.categories[:5000])
        if len(values) > 1 and any(2 * len(matched(keys[k], values)) > len(values) for k in keys):
            now = findings.roles.get("roi", roles.NONE)
            findings.ask(
                f"{part.name} lists the values of the cells' column '{column}'. Is that the ROI?",
                f'Give --column "roi={column}", or --column "roi={now}".',
                {f"Use {name}": {"columns": {"roi": name}} for name in (column, now)},
                guess="it is not",
            )
            return True
    return False


def _without_missing(
    samples: pd.DataFrame, marks: tuple[str, ...], findings: Findings
) -> pd.DataFrame:
    """Each of `marks` is A,B for all columns, or COLUMN=A,B."""
    for mark in marks:
        name, _, typed = mark.rpartition("=")
        if name and not find_name(name, samples):
            raise InputError(f"No sheet has the column '{name}' of the missing values {mark}.")
        own = samples[[find_name(name, samples)] if name else list(samples)]
        marked = own.map(canonical).isin([canonical(text) for text in typed.split(",")])
        samples = samples.assign(**own.mask(marked, ""))
        where = listing(f"'{column}' ({n})" for column, n in marked.sum().items() if n)
        findings.note(f"At your request, {typed} is missing in {where or 'no column'}.")
    return samples


def _is_keyed(path: Path) -> bool:
    """Whether a table of any name has one row for each ROI or subject."""
    if path.stat().st_size > _LARGEST_SHEET_BYTES or "summary" in path.name.casefold():
        return False
    try:
        columns = table_columns(path)
        key = roles.propose("roi", columns) or roles.propose("subject", columns)
        return key is not None and read_table(path)[key].dropna().is_unique
    except InputError:
        return False
