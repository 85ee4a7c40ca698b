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
        """The columns that describe patients, and not single ROIs or mere identity."""
        columns = {}
        for name in self.rows.columns.drop("subject"):
            try:
                values = self.column(name)
            except InputError:
                continue
            if (values != "").any() and not (values == values.index).all():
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


def split_choice(
    sheet: PatientSheet, choice: str, flag: str, form: str
) -> tuple[pd.Series, list[str]]:
    """The column and the values that `COLUMN=A,B` names."""
    name, equals, wanted = choice.partition("=")
    values = sheet.column(name)
    if not (equals and wanted.strip()):
        raise InputError(
            f"{flag} takes {form}. The values of '{values.name}' are {listing(levels(values), 12)}."
        )
    # A value may itself hold a comma, as in "Dead, of disease".
    found = [level for level in levels(values) if _names(wanted, level)]
    return values, found


def _names(wanted: str, level: str) -> bool:
    parts, own = ([canonical(part) for part in text.split(",")] for text in (wanted, level))
    runs = (parts[start : start + len(own)] for start in range(len(parts)))
    return canonical(level) in parts or own in runs
