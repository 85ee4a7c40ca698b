"""Sample and clinical sheets, keyed by ROI or by subject, joined into one row per ROI."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import roles, subjects
from cellecm_core.io.delimited import decimal_mark
from cellecm_core.io.findings import Findings
from cellecm_core.io.tables import Part, read_table, with_decimal_points, with_joined
from cellecm_core.study.names import distinct, find_name, matched, simple, usual_spellings
from cellecm_core.study.values import are_lists

_PIXEL_SIZE = "pixel_size_um"
_REMARK = re.compile(r"# ?\D.*|\*.*|(grand )?totals?|sum|mean|median|average|notes?:.*", re.I)


def read_sheet(part: Part, given: dict[str, str], findings: Findings) -> pd.DataFrame:
    """All text, with "" for a blank and decimal points in the columns of numbers."""
    sheet = read_table(part.path, tab=part.tab).astype(object).fillna("").replace("#N/A", "")
    if not findings.guessing:
        sheet = _without_remarks(sheet, part, findings).replace(r" 00:00:00$", "", regex=True)
    named = [name for wanted in given.values() for name in (wanted, *wanted.split("+"))]
    identifiers = {
        *(column for role in ("roi", "subject") for column in roles.candidates(role, sheet)),
        *(find_name(name, sheet) for name in (*subjects.VAGUE, *named)),
        *(column for column in sheet if not findings.guessing and are_lists(sheet[column])),
    }
    decimal = decimal_mark(sheet.drop(columns=identifiers & set(sheet)).to_numpy().ravel())
    columns = dict(sheet.items())
    for column, own in columns.items():
        values = list(own.unique())
        place = f"'{column}' in {part}"
        numbers = None if column in identifiers else with_decimal_points(values, decimal, place)
        if numbers is not None and any(numbers):
            columns[column] = own.map(dict(zip(values, _one_spelling(numbers), strict=True)))
        elif not roles.propose("roi", [column]) and (
            spellings := usual_spellings(own, keep_short=findings.guessing)
        ):
            columns[column] = own.replace(spellings)
            pairs = listing(f"'{odd}' as '{usual}'" for odd, usual in spellings.items())
            findings.note(f"In '{column}' of {part.name}, letter case is ignored: read {pairs}.")
    sheet = pd.DataFrame(columns, sheet.index).copy()
    for wanted in given.values():
        sheet = with_joined(sheet, wanted)
    size = roles.propose(_PIXEL_SIZE, sheet)
    return sheet.rename(columns={size: _PIXEL_SIZE}) if size else sheet


@dataclass
class Joining:
    """samples: indexed by ROI. Rows whose ROI or subject is not in the study go at the end.
    corrections: sheets whose values replace earlier ones.
    preferred: sheets that the user chose over their rivals.
    origins: the sheet that each column came from.
    absent: for each file, the ROIs that none of its tabs has a row for.
    """

    samples: pd.DataFrame
    given: dict[str, str]
    corrections: Sequence[Part]
    preferred: Sequence[Part]
    findings: Findings
    origins: dict[str, Part] = field(default_factory=dict)
    absent: dict[Path, pd.Index] = field(default_factory=dict)
    unused: list[Part] = field(default_factory=list)

    def join_all(self, sheets: dict[Part, pd.DataFrame]) -> str | None:
        """Returns the column that names the subjects, if any does."""
        rois, findings = list(self.samples.index), self.findings
        keys = {part: _roi_key(sheet, rois, self.given) for part, sheet in sheets.items()}
        for part, key in keys.items():
            if key is not None:
                self._join(_subjects(self.samples, None), part, sheets[part], key)
                findings.roles.setdefault("sample_roi", key)
        self.samples = with_joined(self.samples, self.given.get("subject", ""))
        by_subject = [part for part, key in keys.items() if key is None]
        subject = self._subject(last_resort=bool(by_subject))
        for part in by_subject:
            # With no subjects so far, the ROIs may be named after them.
            sheet, owners = sheets[part], _subjects(self.samples, subject)
            key = _subject_key(sheet, owners, subject, self.given) or _any_key(sheet, rois)
            if key is None and not findings.guessing and (key := _shared_key(sheet, self.samples)):
                self._join(self.samples[find_name(key, self.samples)], part, sheet, key)
                continue
            if key is None:
                self.unused.append(part)
                continue
            if not matched(sheet[key], owners):
                owners = _subjects(self.samples, None)
            if simple(key) != simple(subject or ""):
                findings.note(f"'{key}' in {part.name} is matched to '{owners.name or 'roi'}'.")
            before = set(self.samples.index)
            self._join(owners, part, sheet, key, keep_key=not subject)
            if subject:
                added = [name for name in self.samples.index if name not in before]
                self.samples.loc[added, subject] = added
            subject = subject or self._subject(last_resort=False)
        for path, absent in self.absent.items():
            if len(absent):
                count = counted(len(absent), "ROI")
                findings.note(f"{path.name} has no row for {count}: {listing(absent)}.")
        self.samples = with_joined(self.samples, self.given.get("subject", ""))
        return subject or self._subject(last_resort=True)

    def _subject(self, *, last_resort: bool) -> str | None:
        return subjects.subject_column(
            self.samples, self.given, self.findings, last_resort=last_resort
        )

    def _join(
        self, keys: pd.Series, part: Part, sheet: pd.DataFrame, key: str, *, keep_key: bool = False
    ) -> None:
        """`keys` holds each ROI's value of the sheet's `key` column: its name, or its subject."""
        findings = self.findings
        if blank := int((sheet[key] == "").sum()):
            findings.note(f"{counted(blank, 'row')} of {part.name} with no '{key}' are unused.")
        sheet = sheet[sheet[key] != ""]
        names = matched(sheet[key], keys)
        sheet = sheet.set_index(sheet[key].map(lambda name: names.get(name, name)).rename(None))
        keep_key = keep_key and not roles.propose("roi", [key]) and key != roles.ROW_NAMES
        dropped = [roles.ROW_NAMES, *[key] * (not keep_key)]
        if "+" in key:  # The ROI's own number means nothing without the other column.
            dropped += roles.candidates("roi", [find_name(key.split("+")[-1], sheet) or ""])
        sheet = _one_row_each(sheet.drop(columns=dropped, errors="ignore"), part, key)
        absent = self.absent.get(part.path, keys.index).intersection(keys.index)
        self.absent[part.path] = absent[~keys[absent].isin(sheet.index)]
        if len(spare := sheet.index.difference([*keys, *keys.index])):
            count = counted(len(spare), "row")
            findings.note(f"{count} of {part.name} match no cells or image: {listing(spare)}.")
        keys = pd.concat([keys, pd.Series(spare, spare, object)])
        self._add(part, sheet.reindex(keys, fill_value="").set_axis(keys.index))

    def _add(self, part: Part, sheet: pd.DataFrame) -> None:
        """`sheet` has a row for each of the samples, and perhaps more."""
        columns = dict(self.samples.reindex(sheet.index, fill_value="").items())
        earlier, repeated, conflicts = list(columns), [], {}
        for column, values in sheet.items():
            if (name := find_name(column, earlier)) is None:
                name = f"{column} ({part.path.stem})" if column == "roi" else column
                columns[name], self.origins[name] = values, part
                continue
            repeated.append(name)
            differs = (columns[name] != values) & (columns[name] != "") & (values != "")
            from_a_sibling = name in self.origins and self.origins[name].path == part.path
            if differs.any() and (part not in self.corrections or from_a_sibling):
                conflicts[name] = distinct([*columns, f"{column} ({part.tab or part.path.stem})"])[
                    -1
                ]
                columns[conflicts[name]] = values
                continue
            if count := int(differs.sum()):
                self.findings.note(f"{part.name} corrects {counted(count, 'value')} of '{name}'.")
            columns[name] = columns[name].where(values == "", values)
            if part in self.corrections:
                self.origins[name] = part
        rival = next((self.origins[name] for name in conflicts if name in self.origins), None)
        if rival and 2 * len(repeated) >= sheet.shape[1] and not self.findings.guessing:
            # Two versions of one sheet. Once one is chosen, no value of the other is used.
            if rival in self.preferred and part not in self.preferred:
                self.findings.note(f"{part.name} is unused, as you chose {rival.name}.")
                return
            if part not in self.preferred:
                self._ask_which(rival, part, list(conflicts))
        for name, label in conflicts.items():
            self.findings.note(
                f"'{name}' in {part.name} differs from an earlier one; it is '{label}'."
            )
        self.samples = pd.DataFrame(columns, sheet.index)
        used = self.findings.decided.get("Sheets")
        self.findings.decided["Sheets"] = f"{used}, {part.name}" if used else part.name

    def _ask_which(self, one: Part, other: Part, columns: list[str]) -> None:
        names = [part.tab if one.path == other.path else part.path.name for part in (one, other)]
        self.findings.refuse(
            f"{one.name} and {other.name} disagree in {listing(map(repr, columns))}. "
            "Which is right?",
            f'Give --sheet "{names[0]}" or --sheet "{names[1]}".',
            {f"Use {name}": {"sheets": [name]} for name in names},
        )


def _without_remarks(sheet: pd.DataFrame, part: Part, findings: Findings) -> pd.DataFrame:
    """Comments, footnotes and totals would pass for patients."""
    filled = sheet != ""
    first, alone = sheet[filled.any().idxmax()], filled.sum(axis=1) == 1
    is_sentence = alone & (first.str.count(" ") > 2) & (sheet.shape[1] > 2)
    remarks = first.str.fullmatch(_REMARK) | is_sentence
    if not remarks.any() or remarks.mean() > 0.5:
        return sheet
    texts = listing((f"'{text[:30]}'" for text in first[remarks]), 3)
    findings.note(f"Comments and totals in {part.name} are skipped: {texts}.")
    return sheet[~remarks]


def _one_spelling(numbers: list[str]) -> list[str]:
    """1 and 1.0 in one column are one group, not two."""
    bare = [re.sub(r"\.0*$", "", number) for number in numbers]
    return bare if len(set(bare)) < len(set(numbers)) else numbers


def _subjects(samples: pd.DataFrame, column: str | None) -> pd.Series:
    return samples[column] if column else pd.Series(samples.index, samples.index)


def by_core(sheet: pd.DataFrame, slides: Mapping[str, str], given: dict[str, str]) -> pd.DataFrame:
    """With each row of a slide repeated for its cores. `slides` names the slide of each."""
    names = list(dict.fromkeys(slides.values()))
    if not slides or _roi_key(sheet, list(slides), given) is not None:
        return sheet
    if (key := _roi_key(sheet, names, given)) is None:
        return sheet
    cores = {
        typed: [core for core in slides if slides[core] == slide]
        for typed, slide in matched(sheet[key], names).items()
    }
    listed = [cores.get(typed, [typed]) for typed in sheet[key]]
    return sheet.assign(**{key: listed}).explode(key, ignore_index=True)


def _roi_key(sheet: pd.DataFrame, rois: list[str], given: dict[str, str]) -> str | None:
    for role in ("sample_roi", "roi"):
        if given.get(role) and (column := find_name(given[role], sheet)):
            return column if matched(sheet[column], rois) else None
    counts = {
        column: len(matched(sheet[column], rois)) for column in roles.candidates("roi", sheet)
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _subject_key(
    sheet: pd.DataFrame, owners: pd.Series, column: str | None, given: dict[str, str]
) -> str | None:
    names = [given.get("subject"), column, *roles.candidates("subject", sheet), *subjects.VAGUE]
    keys = (find_name(name, sheet) for name in names if name)
    # Image numbers would match patient numbers by chance, unless the two lists are the same.
    by_chance = column is None and owners.str.isdigit().all()
    for key in filter(None, keys):
        found = set(matched(sheet[key], owners)) - {""}
        if found and not (by_chance and not len(found) == len(owners) == len(sheet)):
            return key
    return None


def _any_key(sheet: pd.DataFrame, rois: list[str]) -> str | None:
    """A column of any name that lists the ROIs. Numbers prove nothing: ages match them too."""
    named = [roi for roi in rois if not roi.isdigit()]
    fits = (c for c in sheet if named and 2 * len(matched(sheet[c], named)) >= len(rois))
    return next(fits, None)


def _shared_key(sheet: pd.DataFrame, samples: pd.DataFrame) -> str | None:
    """A column such as the slide, which the samples also have."""
    names = {key: find_name(key, samples) for key in roles.candidates("roi", sheet)}
    return next((k for k, name in names.items() if name and matched(sheet[k], samples[name])), None)


def _one_row_each(sheet: pd.DataFrame, part: Part, key: str) -> pd.DataFrame:
    if sheet.index.is_unique:
        return sheet
    rows = sheet.mask(sheet == "").groupby(level=0, sort=False)
    conflicts = rows.nunique().stack()
    if len(conflicts := conflicts[conflicts > 1]):
        name, column = conflicts.index[0]
        raise InputError(
            f"{part} has several rows for {key} {name}, which disagree in '{column}': "
            f"{listing(sheet.loc[name, column].unique())}. Keep one row for each {key}."
        )
    return rows.first().astype(object).fillna("")
