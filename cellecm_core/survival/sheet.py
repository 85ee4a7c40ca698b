"""The sample sheet read by patient, with values matched however they were typed."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.study import Study, natural_key

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "?", "-", "."}


def canonical(text: str) -> str:
    """One spelling for `Dead` and `dead `, and for `2`, `2.0` and `2,0`; "" for a blank."""
    text = text.strip().casefold()
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?", text):
        return f"{float(text.replace(',', '.')):.15g}"
    return "" if text in _BLANKS else text


def numbers(values: pd.Series) -> pd.Series:
    """NaN where a value is not a finite number."""
    parsed = pd.to_numeric(values.map(canonical), errors="coerce").astype(float)
    return parsed.where(np.isfinite(parsed))


def is_numeric(values: pd.Series) -> bool:
    filled = values[values != ""]
    return len(filled) > 0 and bool(numbers(filled).notna().all())


def levels(values: Iterable[str]) -> list[str]:
    return sorted(set(values) - {""}, key=natural_key)


class PatientSheet:
    """Every patient of a study, with cells or without."""

    def __init__(self, study: Study) -> None:
        sheets = [sheet for sheet in (study.samples, study.unused_samples) if len(sheet)]
        self.study = study
        self.rows = pd.concat(sheets or [study.samples]).drop(columns="pixel_size_um").fillna("")
        self.subjects = pd.Index(levels(self.rows["subject"]), name="subject")

    def column(self, name: str) -> pd.Series:
        """One value per patient, in one spelling. A blank row defers to the patient's others."""
        name = str(self.study.sample_column(name.strip()).name)
        values = self._respelled(name)
        disagreeing = values.groupby(level=0).nunique().loc[lambda count: count > 1].index
        if len(disagreeing):
            cases = [f"{one} ({' and '.join(values[one].unique())})" for one in disagreeing]
            raise InputError(
                f"The rows of one patient disagree on '{name}': {listing(cases)}. Give each "
                "patient one value, or check which column identifies the patient."
            )
        return values.groupby(level=0).first().reindex(self.subjects, fill_value="").rename(name)

    def patient_columns(self) -> dict[str, pd.Series]:
        """The columns that describe patients, and not single ROIs or mere identity.

        A few patients whose rows disagree do not hide a column: using it names them.
        """
        columns = {}
        for name in self.rows.columns.drop("subject"):
            rows = self._respelled(name).groupby(level=0)
            values = rows.first().reindex(self.subjects, fill_value="").rename(name)
            varies = (rows.nunique() > 1).sum() > max(1, (rows.size() > 1).sum() / 2)
            if len(rows) and not varies and not (values == values.index).all():
                columns[name] = values
        return columns

    def _respelled(self, name: str) -> pd.Series:
        typed = self.rows[name].str.strip().set_axis(self.rows["subject"])
        spellings: dict[str, str] = {"": ""}
        spelling = {
            text: spellings.setdefault(canonical(text), re.sub(r"^(\d+)\.0+$", r"\1", text))
            for text in sorted(typed.unique())
        }
        return typed.map(spelling).loc[lambda values: values != ""]


def split_at_column(choice: str, columns: Iterable[str]) -> tuple[str, str]:
    """The two sides of `COLUMN=VALUES`. Either may hold "=" itself, as "Status (1=dead)" does."""
    named = [name for name in columns if f"{choice}=".casefold().startswith(f"{name}=".casefold())]
    end = max(map(len, named), default=len(choice.partition("=")[0]))
    return choice[:end], choice[end + 1 :]


def split_choice(
    sheet: PatientSheet, choice: str, flag: str, form: str
) -> tuple[pd.Series, list[str]]:
    """The column and the values that `COLUMN=A,B` names."""
    name, wanted = split_at_column(choice, sheet.rows.columns)
    values = sheet.column(name)
    if not wanted.strip():
        raise InputError(
            f"{flag} takes {form}. The values of '{values.name}' are {listing(levels(values), 12)}."
        )
    return values, named_levels(values, wanted)


def named_levels(values: pd.Series, wanted: str) -> list[str]:
    """The values that a list with commas names. One may itself hold commas: "Dead, of disease"."""
    parts, found = [canonical(part) for part in wanted.split(",")], set()
    by_parts = {tuple(map(canonical, level.split(","))): level for level in levels(values)}
    by_parts |= {(canonical(level),): level for level in levels(values)}
    while parts:
        runs = (tuple(parts[:size]) for size in range(len(parts), 0, -1))
        longest = next((run for run in runs if run in by_parts), parts[:1])
        found.add(by_parts.get(tuple(longest), ""))
        parts = parts[len(longest) :]
    return levels(found)
