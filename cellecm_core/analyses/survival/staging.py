"""Cancer stage as the paper's early or late, and as a number for the clinical model."""

import re
import unicodedata
from typing import NamedTuple

import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.study.columns import Column
from cellecm_core.study.design import Design
from cellecm_core.study.values import canonical

LATE_STAGE, STAGE_NUMBER = "Late stage", "Stage, per step"

_PREFIX = re.compile(r"\b(ajcc|uicc|figo|tnm|pathologic(al)?|clinical)\b|sta(ge|dium|de)|\bst\b\.?")
_STAGE = re.compile(r"(?:y?[pc])?(t?)([0-4]|iv|i{1,3})((?:[a-ds]|is|mi)?\d?)")
_RANGE = re.compile(r"[-–/]|\bto\b|\bor\b")
_NOT_STAGED = re.compile(r"(y?[pc])?t?x|unstaged|n[dkr]|unk|none|9+|88|other|indeterminate")
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4}

# For each of the columns above, the number that each value of the stage column stands for.
StageCoding = dict[str, dict[str, float]]


class Stage(NamedTuple):
    """`scale` is "t" for a T category such as pT2, which says less than a stage."""

    scale: str
    number: int
    substage: str

    def covers(self, other: "Stage") -> bool:
        return self[:2] == other[:2] and other.substage.startswith(self.substage)


def stages_in(level: str) -> tuple[Stage, ...]:
    """One for `3`, `IIIa` or `Stage III`; both ends of `IIIB/IV`; none for anything else."""
    parts = _RANGE.split(_bare(level))
    found = [_STAGE.fullmatch(re.sub(r"[\W_]", "", part)) for part in parts]
    stages = [Stage(m[1], _ROMAN.get(m[2]) or int(m[2]), m[3]) for m in found if m]
    is_read = len(stages) == len(parts) and not any(s.substage.isdigit() for s in stages)
    return tuple(stages) if is_read else ()


def readable_stages(column: Column) -> dict[str, tuple[Stage, ...]]:
    """By level, on the scale of most patients. Empty where most have words such as Dukes' A."""
    counts = column.texts[column.texts != ""].value_counts()
    counts = counts[[not _NOT_STAGED.fullmatch(_bare(level).strip()) for level in counts.index]]
    for scale in ("", "t"):
        own = {level: stages_in(level) for level in counts.index}
        own = {level: s for level, s in own.items() if s and s[0].scale == scale}
        if 2 * counts[list(own)].sum() > counts.sum():
            return own
    return {}


def early_and_late(design: Design, choice: str) -> dict[str, list[str]]:
    """The stage column's values by kind, for COLUMN=EARLY,VALUES; empty without a choice.

    A stage that is named covers its other spellings and its substages. A value that is no stage,
    or that spans early and late ones, is in neither list.
    """
    if not choice:
        return {}
    column, named, unknown = chosen_levels(design, choice, "--stage", "COLUMN=EARLY,VALUES")
    read = readable_stages(column)
    wanted = [stage for text in (*named, *unknown) for stage in stages_in(text)]
    if any(stage.number > 1 for stages in read.values() for stage in stages):
        wanted += [Stage(stage.scale, 0, "") for stage in wanted]
    sides: dict[str, list[str]] = {"early": [], "late": []}
    for level in column.levels:
        early = {any(one.covers(stage) for one in wanted) for stage in read.get(level, ())}
        if level in named or early == {True}:
            sides["early"].append(level)
        elif early == {False} or not (read or _NOT_STAGED.fullmatch(_bare(level).strip())):
            sides["late"].append(level)
    if not all(sides.values()):
        raise InputError(
            f"The early stages {choice} make {'every' if sides['early'] else 'no'} patient early. "
            f"The values of '{column.name}' are {listing(column.levels, 12)}."
        )
    return sides


def stage_coding(values: dict[str, list[str]]) -> StageCoding:
    """From `early_and_late`. Numbers are added where over two stages can be ordered."""
    late = {canonical(one): float(kind == "late") for kind, own in values.items() for one in own}
    stages = {one: [stage.number for stage in stages_in(one)] for one in late}
    numbers = {one: sum(own) / len(own) for one, own in stages.items() if own}
    if len(set(numbers.values())) > 2:
        return {LATE_STAGE: late, STAGE_NUMBER: numbers}
    return {LATE_STAGE: late} if late else {}


def stage_table(design: Design, choice: str, coding: StageCoding) -> pd.DataFrame:
    """By patient. A stage that is missing, or not in `coding`, is NaN."""
    name, _ = design.split_choice(choice)
    stage = design.by_subject(name).texts.map(canonical) if coding else pd.Series()
    return pd.DataFrame({name: stage.map(own) for name, own in coding.items()}, design.all_subjects)


def chosen_levels(
    design: Design, choice: str, flag: str, form: str
) -> tuple[Column, list[str], list[str]]:
    """For `COLUMN=A,B`: the column by patient, the levels named, and the items that name none."""
    name, wanted = design.split_choice(choice)
    column = design.by_subject(name)
    if not wanted.strip():
        raise InputError(
            f"{flag} takes {form}. The values of '{column.name}' are {listing(column.levels, 12)}."
        )
    return column, *column.named(wanted)


def _bare(level: str) -> str:
    # NFKC turns the single character for a Roman three into III.
    return _PREFIX.sub("", unicodedata.normalize("NFKC", canonical(level)).casefold())
