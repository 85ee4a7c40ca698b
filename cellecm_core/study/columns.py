"""One column of the sample sheet, typed: its kind, missing values and order of levels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, Self

import numpy as np
import pandas as pd

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.study.names import caseless, natural_key, tidy

Kind = Literal["category", "number", "date"]
MOST_LEVELS = 12

_MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "unknown", "?", "-", "."})
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T][\d:.]+)?")
_CONTROL = re.compile(
    r"\b(controls?|ctrl|normal|healthy|pbs|saline|dmso|vehicle|placebo|sham|mock|wt|wild ?type"
    r"|untreated|na[iï]ve|pre|pretreatment|before|baseline|no|none|false|neg|negative|absent)\b"
)


class ColumnChoice(Settings):
    """What the user said of a column, where the default reading is not right."""

    kind: Kind | Literal["auto"] = setting("auto", "Kind", "Categories, numbers or dates.")
    missing: tuple[str, ...] | None = setting(None, "Missing values", "Those that mean no value.")
    order: tuple[str, ...] = setting((), "Order", "Of the levels. The first is the reference.")


@lru_cache(maxsize=65_536)
def canonical(text: str) -> str:
    """One key for `Dead` and `dead `, and for `2`, `2.0` and `2,0`."""
    text = tidy(text)
    return f"{float(text.replace(',', '.')):.15g}" if _NUMBER.fullmatch(text) else caseless(text)


@dataclass(frozen=True, eq=False)
class Column:
    """texts: by ROI or by subject, in one spelling for each level, and "" where missing.

    order: every level of the sheet. The first is the reference.
    missing: the typed values, other than a blank, that were read as missing.
    """

    name: str
    kind: Kind
    texts: pd.Series
    order: tuple[str, ...]
    missing: tuple[str, ...] = ()

    @classmethod
    def read(cls, typed: pd.Series, choice: ColumnChoice | None = None) -> Self:
        choice = choice or ColumnChoice()
        counts = Counter(typed.tolist())
        absent = _missing_keys(counts, choice)
        usual = {"": ""}
        spelling = {}
        for text in sorted(counts, key=lambda text: (-counts[text], text)):
            key = "" if canonical(text) in absent else canonical(text)
            spelling[text] = usual.setdefault(key, re.sub(r"^(\d+)\.0+$", r"\1", tidy(text)))
        levels = [level for level in usual.values() if level]
        kind = _kind_of(levels) if choice.kind == "auto" else choice.kind
        missing = tuple(sorted(text for text in counts if tidy(text) and not spelling[text]))
        column = cls(str(typed.name), kind, typed.map(spelling), _ordered(levels), missing)
        return column.starting_with(choice.order)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Those that these rows have, the reference first."""
        present = set(self.texts)
        return tuple(level for level in self.order if level in present)

    @cached_property
    def numbers(self) -> pd.Series:
        """NaN where a value is missing or no number."""
        known = {one: float(canonical(one)) for one in self.levels if _NUMBER.fullmatch(one)}
        return self.texts.map(known).astype(float)

    @cached_property
    def dates(self) -> pd.Series:
        """NaT where a value is missing or no date."""
        known = pd.Series({one: one for one in self.levels if _DATE.fullmatch(one)}, dtype=object)
        parts = known.str.split(r"\D", regex=True)
        short = [(int(one[0]), int(one[1])) for one in parts if len(one[0]) < 4]
        day_first, month_first = (any(pair[side] > 12 for pair in short) for side in (0, 1))
        if day_first == month_first and any(a != b for a, b in short):
            raise InputError(
                f"The dates in '{self.name}' do not show whether the day or the month comes first. "
                "Write them as year-month-day."
            )
        return self.texts.map({one: read_date(one, day_first) for one in known}).astype("M8[ns]")

    @property
    def codes(self) -> np.ndarray:
        """Each row's index into `levels`; -1 where it is missing."""
        return pd.Categorical(self.texts, self.levels).codes.astype(np.int64)

    def at(self, rows: pd.Index) -> Self:
        return replace(self, texts=self.texts.loc[rows])

    def level(self, text: str) -> str | None:
        """The level that a typed value means."""
        return next((one for one in self.order if canonical(one) == canonical(text)), None)

    def named(self, wanted: str) -> tuple[list[str], list[str]]:
        """The levels that a list with commas names, and its items that name none.

        A level may itself hold commas: "Dead, of disease".
        """
        parts, found, unknown = wanted.split(","), set(), []
        by_parts = {tuple(map(canonical, level.split(","))): level for level in self.order}
        by_parts |= {(canonical(level),): level for level in self.order}
        while parts:
            runs = (tuple(map(canonical, parts[:size])) for size in range(len(parts), 0, -1))
            if longest := next((run for run in runs if run in by_parts), ()):
                found.add(by_parts[longest])
            elif parts[0].strip():
                unknown.append(parts[0].strip())
            parts = parts[len(longest) or 1 :]
        return [level for level in self.order if level in found], unknown

    def starting_with(self, levels: Iterable[str]) -> Self:
        first = filter(None, map(self.level, levels))
        return replace(self, order=tuple(dict.fromkeys([*first, *self.order])))

    def digest(self) -> str:
        return digest_of(self.kind, list(self.texts.index), self.texts.tolist(), self.levels)


def read_date(text: str, day_first: bool = False) -> pd.Timestamp:
    return pd.to_datetime(text, dayfirst=day_first and not text[:4].isdigit(), errors="coerce")


def _missing_keys(typed: Iterable[str], choice: ColumnChoice) -> set[str]:
    if choice.missing is not None:
        return set(map(canonical, choice.missing))
    # Beside a plus, as in a receptor's status, a minus is a value.
    return set(_MISSING - {"-"} if "+" in map(canonical, typed) else _MISSING)


def _kind_of(levels: list[str]) -> Kind:
    if levels and all(map(_NUMBER.fullmatch, levels)):
        return "number"
    return "date" if levels and all(map(_DATE.fullmatch, levels)) else "category"


def _ordered(levels: list[str]) -> tuple[str, ...]:
    """Numbers by size; else the controls first, and then as people sort: day 2 before day 14."""
    if _kind_of(levels) == "number":
        return tuple(sorted(levels, key=lambda level: float(canonical(level))))

    def rank(level: str) -> tuple[bool, bool, object]:
        words = re.sub(r"[\W_]+", " ", level.casefold()).strip()
        is_control = level == "-" or bool(_CONTROL.fullmatch(words))
        return not is_control, not _CONTROL.search(words), natural_key(level)

    return tuple(sorted(levels, key=rank))
