"""The one reading of the sample sheet. No analysis parses a sheet's value itself."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.study.choices import REGION_COLUMN, DesignSettings
from cellecm_core.study.columns import MOST_LEVELS, Column, ColumnChoice
from cellecm_core.study.names import find_name, natural_key
from cellecm_core.study.suggestions import question_rank, sounds_like_batch

_IDENTIFIERS = ("roi", "subject")


class Design:
    """`samples` are the study's ROIs; `unused` the sheet's rows that have no cells or image."""

    def __init__(
        self,
        samples: pd.DataFrame,
        unused: pd.DataFrame,
        choices: DesignSettings,
        column_choices: Mapping[str, ColumnChoice],
    ) -> None:
        rows = pd.concat([samples, unused]).fillna("") if len(unused) else samples
        self.rows = rows.drop(columns="pixel_size_um")
        self.rois = samples.index
        self.choices, self.column_choices = choices, column_choices
        self._columns: dict[str, Column] = {}

    @property
    def names(self) -> list[str]:
        """Of the sheet's columns, without the ROI and the subject."""
        return list(self.rows.columns.drop("subject"))

    def name(self, typed: str) -> str:
        if (found := find_name(typed, ["roi", *self.rows])) is None:
            raise InputError(
                f"The sample sheet has no column '{typed}'. Its columns are "
                f"{listing(self.rows.columns, most=20)}."
            )
        return found

    def whole_column(self, typed: str) -> Column:
        """Over all rows of the sheet."""
        name = self.name(typed)
        if name not in self._columns:
            if name in _IDENTIFIERS:
                texts = self.rows.index.to_series() if name == "roi" else self.rows[name]
                column = Column(name, "category", texts, tuple(sorted(set(texts), key=natural_key)))
            else:
                column = Column.read(self.rows[name], self.column_choices.get(name))
            self._columns[name] = column
        return self._columns[name]

    def column(self, name: str) -> Column:
        """By ROI."""
        whole = self.whole_column(name)
        return whole if len(self.rows) == len(self.rois) else whole.at(self.rois)

    @cached_property
    def groupings(self) -> tuple[str, ...]:
        """The columns that could be a condition, the likeliest first."""
        most, subject = min(MOST_LEVELS, max(2, len(self.rois) - 1)), self.column("subject").texts
        columns = (self.column(name) for name in self.names)
        names = [
            c.name for c in columns if 2 <= len(c.levels) <= most and not c.texts.equals(subject)
        ]
        nuisances = {find_name(one, names) for one in (self.choices.batch, self.choices.pairing)}
        names.sort(key=lambda name: (name in nuisances, question_rank(name)))
        # Groups coded 1 and 2 give way to a column that has the same groups in words.
        worded = [
            name for name in names[1:] if name not in nuisances and self._spells_out(name, names[0])
        ]
        return tuple(dict.fromkeys([*worded[:1], *names]))

    def _spells_out(self, name: str, coded: str) -> bool:
        own, codes = self.column(name), self.column(coded)
        if (own.kind, codes.kind) != ("category", "number") or sounds_like_batch(name):
            return False
        return bool((own.texts.factorize()[0] == codes.texts.factorize()[0]).all())

    @cached_property
    def quantities(self) -> list[str]:
        """The columns that could be tested for a trend. A patient's number is none."""
        subject = self.column("subject").texts
        return [
            name
            for name in self.names
            if self.is_quantity(name) and not self.column(name).texts.equals(subject)
        ]

    @cached_property
    def by(self) -> str:
        """The compared column; "" where none was chosen and none suits."""
        chosen = self.choices.by.strip()
        if self.choices.compare_regions:
            if chosen and self.name(chosen) != REGION_COLUMN:
                raise InputError(
                    f"Regions are compared, so '{chosen}' cannot be as well. To compare it in one "
                    "class of regions, filter by that class instead."
                )
            return REGION_COLUMN
        return self.name(chosen) if chosen else next(iter(self.groupings), "")

    @cached_property
    def is_trend(self) -> bool:
        """Whether the compared column is a quantity, such as age, and not a set of conditions."""
        return bool(self.by) and self.is_quantity(self.by)

    @property
    def grouped_by(self) -> str:
        """For what needs groups: the compared column, or beside a trend the likeliest other."""
        others = (name for name in self.groupings if name != self.by)
        return next(others, "") if self.is_trend else self.by

    def comparison_text(self) -> str:
        if self.is_trend:
            return f"{self.by}, as a number"
        levels = self.levels(self.by) if self.by else ()
        return f"{self.by}, against {levels[0]}" if levels else ""

    def is_quantity(self, name: str) -> bool:
        """Numbers that were declared so, or are too many for groups, or mostly stand alone."""
        column = self.column(name)
        if column.kind != "number" or len(column.levels) <= 2:
            return False
        declared = self.column_choices.get(column.name, ColumnChoice()).kind == "number"
        subjects = self.subject.groupby(column.texts).nunique().drop("", errors="ignore")
        stand_alone = len(column.levels) > 4 and bool((subjects == 1).mean() > 0.5)
        return declared or len(column.levels) > MOST_LEVELS or stand_alone

    def compared(self, column: Column) -> Column:
        """A column whose levels are compared, with the chosen reference first."""
        if (reference := self.choices.reference) and column.level(reference) not in column.levels:
            raise InputError(
                f"The reference '{reference}' is no value of '{column.name}'. Choose from "
                f"{listing(column.levels, MOST_LEVELS)}."
            )
        return column.starting_with([reference])

    def condition(self) -> Column | None:
        """The compared column by ROI, if there is one."""
        if not self.by:
            return None
        column = self.column(self.by)
        if self.is_trend:
            return column
        if not 2 <= len(column.levels) <= MOST_LEVELS:
            raise InputError(
                f"'{column.name}' cannot be compared: it has {len(column.levels)} different values "
                f"({listing(column.levels)}). Compare by a column with 2 to {MOST_LEVELS} "
                f"conditions, or with numbers."
            )
        return self.compared(column)

    def levels(self, name: str) -> tuple[str, ...]:
        """Of any column, in the order of every analysis and figure."""
        return self.column(name).starting_with([self.choices.reference]).levels

    @cached_property
    def subject(self) -> pd.Series:
        """By ROI."""
        return self.rows["subject"].loc[self.rois]

    @cached_property
    def matched_set(self) -> pd.Series:
        """By ROI: what it is paired through. A subject without a match is a set of its own."""
        if not self.choices.pairing:
            return self.subject
        sets = self.column(self.choices.pairing).texts
        return ("set " + sets).where(sets != "", "subject " + self.subject)

    @cached_property
    def all_subjects(self) -> pd.Index:
        """With cells or without."""
        return pd.Index(self.whole_column("subject").levels, name="subject")

    def by_subject(self, name: str) -> Column:
        """One value for each of `all_subjects`. A missing one defers to their other rows."""
        column, given = self._given(name)
        disagreeing = given.index[given.index.duplicated()].unique()
        if len(disagreeing):
            cases = [f"{one} ({' and '.join(given[one])})" for one in disagreeing]
            raise InputError(
                f"The rows of one patient disagree on '{column.name}': {listing(cases)}. Give each "
                "patient one value, or check which column identifies the patient."
            )
        return self._first_of(column, given)

    @cached_property
    def subject_columns(self) -> dict[str, Column]:
        """Those that describe subjects, and not single ROIs or mere identity.

        A few subjects whose rows disagree do not hide a column: `by_subject` names them.
        """
        columns, several = {}, (self.rows["subject"].value_counts() > 1).sum()
        for name in self.names:
            whole, given = self._given(name)
            column = self._first_of(whole, given)
            varies = given.index[given.index.duplicated()].nunique() > max(1, several / 2)
            if len(given) and not varies and not (column.texts == column.texts.index).all():
                columns[name] = column
        return columns

    def split_choice(self, choice: str) -> tuple[str, str]:
        """The two sides of `COLUMN=VALUES`. Either may hold "=", as "Status (1=dead)" does."""
        ends = [end for end, letter in enumerate(f"{choice}=") if letter == "="]
        named = (end for end in reversed(ends) if self._is_column(choice[:end]))
        end = next(named, ends[0])
        return choice[:end], choice[end + 1 :]

    def _is_column(self, name: str) -> bool:
        return name.strip().casefold() in (column.casefold() for column in self.rows)

    def _given(self, name: str) -> tuple[Column, pd.Series]:
        """Each subject's different values."""
        column = self.whole_column(name)
        pairs = pd.DataFrame({"subject": self.rows["subject"], "value": column.texts})
        return column, pairs[pairs["value"] != ""].drop_duplicates().set_index("subject")["value"]

    def _first_of(self, column: Column, given: pd.Series) -> Column:
        first = given[~given.index.duplicated()].reindex(self.all_subjects, fill_value="")
        return replace(column, texts=first.rename(column.name))
