"""One column of the sample sheet, typed: its kind, missing values and order of levels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import listing
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.study import values
from cellecm_core.study.names import natural_key, spaced, tidy
from cellecm_core.study.values import canonical, read_date

Kind = Literal["category", "number", "date"]
MOST_LEVELS = 12

# A column of numbers stays one with this share of its rows unreadable, and more if it has too many
# values to be categories.
_MOST_STRAYS, _MOST_STRAYS_AMONG_MANY = 0.1, 0.3
_NAMED_DATE = re.compile(r"(?i:(?<![a-z])(date|datum|dob|dt)(?![a-z]))|[a-z]Date|Date[A-Z]")
_SUBCATEGORY = re.compile(r"\d[a-d]\d?", re.IGNORECASE)
_CONTROL = re.compile(
    r"\b(controls?|ctrl|normal|healthy|pbs|saline|dmso|vehicle|placebo|sham|mock|wt|wild ?type"
    r"|untreated|na[iï]ve|pre|pretreatment|before|baseline|no|none|false|neg|negative|absent)\b"
)


class ColumnChoice(Settings):
    """What the user said of a column, where the default reading is not right."""

    kind: Kind | Literal["auto"] = setting("auto", "Kind", "Categories, numbers or dates.")
    missing: tuple[str, ...] | None = setting(None, "Missing values", "Those that mean no value.")
    order: tuple[str, ...] = setting((), "Order", "Of the levels. The first is the reference.")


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
        if _NAMED_DATE.search(str(typed.name)) and choice.kind in ("auto", "date"):
            dated = typed.map(values.from_date_number)
            # Days since some date are numbers, even where a few of them are large.
            typed = typed if any(map(str.isdigit, dated)) else dated
        counts = Counter(typed.tolist())
        marked = choice.missing
        absent = values.missing_among(counts) if marked is None else set(map(canonical, marked))
        usual = {"": ""}
        spelling = {}
        for text in sorted(counts, key=lambda text: (-counts[text], text)):
            key = "" if canonical(text) in absent else canonical(text)
            spelling[text] = usual.setdefault(key, re.sub(r"^(\d+)\.0+$", r"\1", tidy(text)))
        levels = [level for level in usual.values() if level]
        texts = typed.map(spelling)
        kind = _kind_of(Counter(filter(None, texts))) if choice.kind == "auto" else choice.kind
        missing = tuple(sorted(text for text in counts if tidy(text) and not spelling[text]))
        column = cls(str(typed.name), kind, texts, _ordered(levels), missing)
        return column.starting_with(choice.order)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Those that these rows have, the reference first."""
        present = set(self.texts)
        return tuple(level for level in self.order if level in present)

    @cached_property
    def numbers(self) -> pd.Series:
        """NaN where a value is missing or no number. A bound such as `>89` counts as 89."""
        return self.texts.map({one: values.number_of(one) for one in self.levels}).astype(float)

    @cached_property
    def dates(self) -> pd.Series:
        """NaT where a value is missing or no date."""
        return dates_of(self)[0]

    @cached_property
    def bounded(self) -> pd.Series:
        """Which rows of a column of numbers hold a bound."""
        return self.texts.map(values.is_bound).astype(bool) & (self.kind == "number")

    @cached_property
    def unread(self) -> pd.Series:
        """Which rows hold a value that is not of the column's kind."""
        if self.kind == "date":
            fits = self.texts.map(values.is_date).astype(bool)
        else:
            fits = self.numbers.notna() | (self.kind == "category")
        return (self.texts != "") & ~fits

    def cases(self, rows: pd.Series, most: int = 6) -> str:
        """For a message: the values of these rows, each with whose it is."""
        groups = self.texts[rows].groupby(self.texts[rows], sort=False)
        return listing((f"'{text}' ({listing(own.index, most)})" for text, own in groups), most)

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


def dates_of(*columns: Column) -> list[pd.Series]:
    """Columns of one sheet, so that a day over 12 in any of them settles the order in all."""
    known = [level for column in columns for level in column.order if values.is_date(level)]
    day_first = values.is_day_first(known, " and ".join(f"'{one.name}'" for one in columns))
    dates = {text: read_date(text, day_first) for text in known}
    return [column.texts.map(dates).astype("M8[ns]") for column in columns]


def _kind_of(counts: Counter[str]) -> Kind:
    """One odd value does not turn a column of ages into dozens of categories."""
    kinds: dict[Kind, set[str]] = {
        "number": set()
        if values.are_lists(counts)
        else set(filter(values.NUMBER.fullmatch, counts)),
        "date": set(filter(values.is_date, counts)),
    }
    many = len(counts) > MOST_LEVELS
    for kind, fitting in kinds.items():
        odd = set(counts) - fitting
        strays = [text for text in odd if not (kind == "number" and values.is_bound(text))]
        meant = any(_SUBCATEGORY.fullmatch(s) or _CONTROL.search(s.casefold()) for s in strays)
        most = _MOST_STRAYS_AMONG_MANY if many else 0 if meant else _MOST_STRAYS
        few = sum(counts[text] for text in strays) <= most * counts.total()
        if fitting and (not odd or (len(fitting) > max(2, len(odd)) and few)):
            return kind
    return "category"


def _ordered(levels: list[str]) -> tuple[str, ...]:
    """Numbers by size; else the controls first, and then as people sort: day 2 before day 14."""
    if None not in map(values.number_of, levels) and not values.are_lists(levels):
        return tuple(sorted(levels, key=lambda one: (values.number_of(one), _side(one))))

    def rank(level: str) -> tuple[bool, bool, object]:
        words = spaced(level)
        is_control = level == "-" or bool(_CONTROL.fullmatch(words))
        return not is_control, not _CONTROL.search(words), natural_key(level)

    return tuple(sorted(levels, key=rank))


def _side(level: str) -> int:
    """Puts `<65` before `65`, and that before `>65`."""
    return (1 if values.is_lower_bound(level) else -1) * values.is_bound(level)
