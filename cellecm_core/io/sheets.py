"""Sample and clinical sheets, keyed by ROI or by subject, joined into one row per ROI."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import roles
from cellecm_core.io.delimited import decimal_mark
from cellecm_core.io.findings import Findings
from cellecm_core.io.tables import read_table, with_decimal_points
from cellecm_core.study.names import distinct, find_name, matched, simple, usual_spellings

_PIXEL_SIZE = "pixel_size_um"
_VAGUE_SUBJECTS = ("id", "key")


def read_sheet(path: Path, given: dict[str, str], findings: Findings) -> pd.DataFrame:
    """All text, with "" for a blank and decimal points in the columns of numbers."""
    sheet = read_table(path).astype(object).fillna("").replace("#N/A", "")
    identifiers = {
        *(column for role in ("roi", "subject") for column in roles.candidates(role, sheet)),
        *(find_name(name, sheet) for name in (*_VAGUE_SUBJECTS, *given.values())),
    }
    decimal = decimal_mark(sheet.drop(columns=identifiers & set(sheet)).to_numpy().ravel())
    for column in sheet:
        values = list(sheet[column].unique())
        place = f"'{column}' in {path}"
        numbers = None if column in identifiers else with_decimal_points(values, decimal, place)
        if numbers is not None and any(numbers):
            sheet[column] = sheet[column].map(
                dict(zip(values, _one_spelling(numbers), strict=True))
            )
        elif not roles.propose("roi", [column]) and (spellings := usual_spellings(sheet[column])):
            sheet[column] = sheet[column].replace(spellings)
            pairs = listing(f"'{odd}' as '{usual}'" for odd, usual in spellings.items())
            findings.note(f"In '{column}' of {path.name}, letter case is ignored: read {pairs}.")
    size = roles.propose(_PIXEL_SIZE, sheet)
    return sheet.rename(columns={size: _PIXEL_SIZE}) if size else sheet


def joined_sheets(
    samples: pd.DataFrame,
    sheets: dict[Path, pd.DataFrame],
    required: Sequence[Path],
    corrections: Sequence[Path],
    given: dict[str, str],
    findings: Findings,
) -> pd.DataFrame:
    """`samples`, indexed by ROI, with the sheets' columns and a `subject` column.

    Rows whose ROI or subject is not in the study are added at the end. The values of
    `corrections` replace earlier ones.
    """
    rois = list(samples.index)
    keys = {path: _roi_key(sheet, rois, given) for path, sheet in sheets.items()}
    for path, key in keys.items():
        if key is not None:
            own = pd.Series(samples.index, samples.index)
            samples = _join(samples, own, path, sheets[path], key, findings, path in corrections)
            findings.roles.setdefault("sample_roi", key)
    subject = _subject_column(samples, given, vague=False)
    by_subject = [path for path, key in keys.items() if key is None]
    subject = subject or (_subject_column(samples, given, vague=True) if by_subject else None)
    for path in by_subject:
        # With no subjects so far, the ROIs may be named after them.
        subjects = _subjects(samples, subject)
        key = _subject_key(sheets[path], subjects, subject, given) or _any_key(sheets[path], rois)
        if key is None and path in required:
            raise InputError(
                f"No row of {path} belongs to this study. It needs a column 'roi' with names such "
                f"as {listing(rois, 3)}, or a column 'patient' that the sample sheet also has. "
                "Name another column with --column sample_roi=NAME or --column subject=NAME."
            )
        if key is None:
            findings.note(f"{path.name} names no ROI or subject of this study, and is unused.")
            continue
        if not matched(sheets[path][key], subjects):
            subjects = pd.Series(samples.index, samples.index)
        if simple(key) != simple(subject or ""):
            findings.note(f"'{key}' in {path.name} is matched to '{subjects.name or 'roi'}'.")
        before = set(samples.index)
        samples = _join(
            samples,
            subjects,
            path,
            sheets[path],
            key,
            findings,
            path in corrections,
            keep_key=not subject,
        )
        if subject:
            added = [name for name in samples.index if name not in before]
            samples.loc[added, subject] = added
        subject = subject or _subject_column(samples, given, vague=False)
    return _with_subjects(
        samples, subject or _subject_column(samples, given, vague=True), rois, given, findings
    )


def _one_spelling(numbers: list[str]) -> list[str]:
    """1 and 1.0 in one column are one group, not two."""
    bare = [re.sub(r"\.0*$", "", number) for number in numbers]
    return bare if len(set(bare)) < len(set(numbers)) else numbers


def _with_subjects(
    samples: pd.DataFrame,
    column: str | None,
    rois: list[str],
    given: dict[str, str],
    findings: Findings,
) -> pd.DataFrame:
    findings.choices["sample_columns"] = [name for name in samples if name != _PIXEL_SIZE]
    if given.get("subject") and not column:
        raise InputError(
            f"No sheet has a column '{given['subject']}'. "
            f"There are: {listing(samples, 20) or 'none'}."
        )
    if "subject" in samples and column != "subject":
        samples = samples.rename(columns={"subject": "subject (sheet)"})
    if column is None:
        if len(rois) > 1 and "subject" not in given:
            findings.note(
                "No column names the patient or animal, so each ROI counts as its own subject. "
                "If ROIs share one, add a 'subject' column or give --column subject=NAME."
            )
        return samples
    findings.roles["subject"] = column
    if blank := [roi for roi in rois if not samples.at[roi, column]]:
        findings.note(f"With no '{column}', each of these is its own subject: {listing(blank)}.")
    return samples.assign(subject=samples[column])


def _subjects(samples: pd.DataFrame, column: str | None) -> pd.Series:
    return samples[column] if column else pd.Series(samples.index, samples.index)


def _subject_column(table: pd.DataFrame, given: dict[str, str], *, vague: bool) -> str | None:
    if "subject" in given:
        return find_name(given["subject"], table) if given["subject"] else None
    others = (column for column in table if vague and simple(column) in _VAGUE_SUBJECTS)
    # A column "case" with two values says case or control.
    named = [
        c
        for c in roles.candidates("subject", table)
        if simple(c) != "case" or table[c].nunique() > 2
    ]
    return next(iter(named), None) or next(others, None)


def _roi_key(sheet: pd.DataFrame, rois: list[str], given: dict[str, str]) -> str | None:
    for role in ("sample_roi", "roi"):
        if given.get(role) and (column := find_name(given[role], sheet)):
            return column if matched(sheet[column], rois) else None
    counts = {
        column: len(matched(sheet[column], rois)) for column in roles.candidates("roi", sheet)
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _subject_key(
    sheet: pd.DataFrame, subjects: pd.Series, column: str | None, given: dict[str, str]
) -> str | None:
    names = [given.get("subject"), column, *roles.candidates("subject", sheet), *_VAGUE_SUBJECTS]
    keys = (find_name(name, sheet) for name in names if name)
    # Image numbers would match patient numbers by chance, unless the two lists are the same.
    by_chance = column is None and subjects.str.isdigit().all()
    for key in filter(None, keys):
        found = set(matched(sheet[key], subjects)) - {""}
        if found and not (by_chance and not len(found) == len(subjects) == len(sheet)):
            return key
    return None


def _any_key(sheet: pd.DataFrame, rois: list[str]) -> str | None:
    """A column of any name that lists the ROIs. Numbers prove nothing: ages match them too."""
    named = [roi for roi in rois if not roi.isdigit()]
    fits = (c for c in sheet if named and 2 * len(matched(sheet[c], named)) >= len(rois))
    return next(fits, None)


def _join(
    samples: pd.DataFrame,
    keys: pd.Series,
    path: Path,
    sheet: pd.DataFrame,
    key: str,
    findings: Findings,
    corrects: bool,
    *,
    keep_key: bool = False,
) -> pd.DataFrame:
    """`keys` holds each ROI's value of the sheet's `key` column: its name, or its subject."""
    if blank := int((sheet[key] == "").sum()):
        findings.note(f"{counted(blank, 'row')} of {path.name} with no '{key}' are unused.")
    sheet = sheet[sheet[key] != ""]
    names = matched(sheet[key], keys)
    sheet = sheet.set_index(sheet[key].map(lambda name: names.get(name, name)).rename(None))
    keep_key = keep_key and not roles.propose("roi", [key]) and key != roles.ROW_NAMES
    sheet = sheet.drop(columns=[roles.ROW_NAMES, *[key] * (not keep_key)], errors="ignore")
    sheet = _one_row_each(sheet, path, key)
    if absent := list(keys[~keys.isin(sheet.index)].index):
        findings.note(
            f"{path.name} has no row for {counted(len(absent), 'ROI')}: {listing(absent)}."
        )
    spare = sheet.index.difference([*keys, *keys.index])
    if len(spare):
        findings.note(
            f"{counted(len(spare), 'row')} of {path.name} match no cells or image: "
            f"{listing(spare)}."
        )
    keys = pd.concat([keys, pd.Series(spare, spare, object)])
    samples = samples.reindex(keys.index, fill_value="")
    for column in sheet:
        values = keys.map(sheet[column]).fillna("")
        name = find_name(column, samples)
        differs = (samples[name] != values) & (samples[name] != "") & (values != "") if name else []
        if name and (corrects or not any(differs)):
            if count := sum(differs):
                findings.note(f"{path.name} corrects {counted(count, 'value')} of '{name}'.")
            samples[name] = samples[name].where(values == "", values)
        elif name:
            label = distinct([*samples, f"{column} ({path.stem})"])[-1]
            samples[label] = values
            findings.note(
                f"'{column}' in {path.name} differs from an earlier one; it is '{label}'."
            )
        else:
            samples[f"{column} ({path.stem})" if column == "roi" else column] = values
    return samples


def _one_row_each(sheet: pd.DataFrame, path: Path, key: str) -> pd.DataFrame:
    if sheet.index.is_unique:
        return sheet
    rows = sheet.mask(sheet == "").groupby(level=0, sort=False)
    conflicts = rows.nunique().stack()
    if len(conflicts := conflicts[conflicts > 1]):
        name, column = conflicts.index[0]
        raise InputError(
            f"{path} has several rows for {key} {name}, which disagree in '{column}': "
            f"{listing(sheet.loc[name, column].unique())}. Keep one row for each {key}."
        )
    return rows.first().astype(object).fillna("")
