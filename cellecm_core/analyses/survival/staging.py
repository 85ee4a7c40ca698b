"""Cancer stage as the paper's early or late, and as a number for the clinical model."""

import re

import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.study.columns import Column, canonical
from cellecm_core.study.design import Design

LATE_STAGE, STAGE_NUMBER = "Late stage", "Stage, per step"

_STAGE = re.compile(r"(?:stage ?)?([0-4]|iv|i{1,3}) ?(?:[abc]\d?)?")
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4}

# For each of the columns above, the number that each value of the stage column stands for.
StageCoding = dict[str, dict[str, float]]


def stage_number(level: str) -> int | None:
    """3 for `3`, `IIIa` or `Stage III`."""
    match = _STAGE.fullmatch(canonical(level))
    return None if match is None else _ROMAN.get(match[1]) or int(match[1])


def early_and_late(design: Design, choice: str) -> dict[str, list[str]]:
    """The stage column's values by kind, for COLUMN=EARLY,VALUES; empty without a choice."""
    if not choice:
        return {}
    stage, early = chosen_levels(design, choice, "--stage", "COLUMN=EARLY,VALUES")
    late = [level for level in stage.levels if level not in early]
    if not (early and late):
        raise InputError(
            f"--stage {choice} makes {'every' if early else 'no'} patient early. The values of "
            f"'{stage.name}' are {listing(stage.levels, 12)}."
        )
    return {"early": early, "late": late}


def stage_coding(values: dict[str, list[str]]) -> StageCoding:
    """From `early_and_late`. Numbers are added where over two stages can be ordered."""
    late = {canonical(one): float(kind == "late") for kind, own in values.items() for one in own}
    numbers = {one: float(n) for one in late if (n := stage_number(one)) is not None}
    if len(numbers) == len(late) and len(set(numbers.values())) > 2:
        return {LATE_STAGE: late, STAGE_NUMBER: numbers}
    return {LATE_STAGE: late} if late else {}


def stage_table(design: Design, choice: str, coding: StageCoding) -> pd.DataFrame:
    """By patient. A stage that is missing, or not in `coding`, is NaN."""
    name, _ = design.split_choice(choice)
    stage = design.by_subject(name).texts.map(canonical) if coding else pd.Series()
    return pd.DataFrame({name: stage.map(own) for name, own in coding.items()}, design.all_subjects)


def chosen_levels(design: Design, choice: str, flag: str, form: str) -> tuple[Column, list[str]]:
    """The column, by patient, and the values that `COLUMN=A,B` names."""
    name, wanted = design.split_choice(choice)
    column = design.by_subject(name)
    if not wanted.strip():
        raise InputError(
            f"{flag} takes {form}. The values of '{column.name}' are {listing(column.levels, 12)}."
        )
    return column, column.named(wanted)[0]
