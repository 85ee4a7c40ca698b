"""Cancer stage as the paper's early or late, and as a number for the clinical model."""

import re

import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.survival.sheet import (
    PatientSheet,
    canonical,
    levels,
    split_at_column,
    split_choice,
)

LATE_STAGE, STAGE_NUMBER = "Late stage", "Stage, per step"

_STAGE = re.compile(r"(?:stage ?)?([0-4]|iv|i{1,3}) ?(?:[abc]\d?)?")
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4}

# For each of the columns above, the number that each value of the stage column stands for.
StageCoding = dict[str, dict[str, float]]


def stage_number(level: str) -> int | None:
    """3 for `3`, `IIIa` or `Stage III`."""
    match = _STAGE.fullmatch(canonical(level))
    return None if match is None else _ROMAN.get(match[1]) or int(match[1])


def early_and_late(sheet: PatientSheet, choice: str) -> dict[str, list[str]]:
    """The stage column's values by kind, for COLUMN=EARLY,VALUES; empty without a choice."""
    if not choice:
        return {}
    stage, early = split_choice(sheet, choice, "--stage", "COLUMN=EARLY,VALUES")
    late = [level for level in levels(stage) if level not in early]
    if not (early and late):
        raise InputError(
            f"--stage {choice} makes {'every' if early else 'no'} patient early. The values of "
            f"'{stage.name}' are {listing(levels(stage), 12)}."
        )
    return {"early": early, "late": late}


def stage_coding(values: dict[str, list[str]]) -> StageCoding:
    """From `early_and_late`. Numbers are added where over two stages can be ordered."""
    late = {canonical(one): float(kind == "late") for kind, own in values.items() for one in own}
    numbers = {one: float(n) for one in late if (n := stage_number(one)) is not None}
    if len(numbers) == len(late) and len(set(numbers.values())) > 2:
        return {LATE_STAGE: late, STAGE_NUMBER: numbers}
    return {LATE_STAGE: late} if late else {}


def stage_table(sheet: PatientSheet, choice: str, coding: StageCoding) -> pd.DataFrame:
    """By patient. A stage that is missing, or not in `coding`, is NaN."""
    name, _ = split_at_column(choice, sheet.rows.columns)
    stage = sheet.column(name).map(canonical) if coding else pd.Series()
    return pd.DataFrame({name: stage.map(own) for name, own in coding.items()}, sheet.subjects)
