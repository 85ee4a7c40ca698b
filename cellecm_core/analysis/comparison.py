"""Comparing a per-ROI measure between conditions, with the subject as the unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cellecm_core.analysis.rank_test import benjamini_hochberg, rank_test
from cellecm_core.errors import InputError, listing
from cellecm_core.figures.style import Style
from cellecm_core.study import Study

ALPHA = 0.05
MOST_CONDITIONS = 12
TEST_COLUMNS = (
    *("reference", "condition", "effect", "p", "q", "mean_reference", "mean_condition"),
    *("n_reference", "n_condition", "n_paired", "smallest_p", "reason"),
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every pair of conditions, for every feature. Without a `column` there are no tests.

    subjects: the feature's columns, subject, condition and `value`, the mean over ROIs.
    tests: the feature's columns and `TEST_COLUMNS`. `effect` is condition less reference; `q`
        corrects over the whole table; `reason` says why a row has no p.
    """

    column: str
    conditions: tuple[str, ...]
    subjects: pd.DataFrame
    tests: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def contrasts(self) -> list[tuple[str, str]]:
        return list(combinations(self.conditions, 2))

    def tests_of(self, contrast: tuple[str, str]) -> pd.DataFrame:
        tests = self.tests
        return tests[(tests["reference"] == contrast[0]) & (tests["condition"] == contrast[1])]

    def summary(self) -> str:
        if not self.column:
            return "No sample column holds conditions, so none were compared."
        found, tested = (self.tests["q"] < ALPHA).sum(), self.tests["p"].notna().sum()
        head = f"By {self.column}: {found} of {tested} differences have q < {ALPHA}."
        return " ".join([head, *self.notes])


def condition_column(study: Study, by: str) -> str:
    """The column's own spelling; "" where none was asked for and none suits."""
    if not by.strip():
        return next(iter(study.grouping_columns), "")
    values = study.sample_column(by.strip())
    conditions = sorted(set(values.astype(str)) - {""})
    if values.dtype != object or not 2 <= len(conditions) <= MOST_CONDITIONS:
        raise InputError(
            f"'{values.name}' cannot be compared: it has {len(conditions)} different values "
            f"({listing(conditions)}). Choose a --by column with 2 to {MOST_CONDITIONS} conditions."
        )
    return str(values.name)


def with_samples(table: pd.DataFrame, study: Study, column: str) -> pd.DataFrame:
    """A per-ROI table with each row's subject and condition added."""
    rows = study.samples.index.get_indexer(table["roi"])
    conditions = study.samples[column].to_numpy()[rows] if column else ""
    return table.assign(subject=study.samples["subject"].to_numpy()[rows], condition=conditions)


def compare_conditions(
    study: Study,
    table: pd.DataFrame,
    features: Sequence[str],
    value: str,
    column: str,
    scale: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Comparison:
    """`table` comes from `with_samples`, and has a row per ROI and feature; NaN is skipped.

    `scale` is applied to each subject's mean.
    """
    features = list(features)
    known = table[table["condition"] != ""] if column else table
    groups = known.groupby([*features, "subject", "condition"], observed=True, sort=False)
    subjects = groups[value].mean().rename("value").reset_index()
    subjects["value"] = scale(subjects["value"].to_numpy())
    if not column:
        no_tests = pd.DataFrame(columns=[*features, *TEST_COLUMNS])
        return Comparison("", (), subjects.dropna(ignore_index=True), no_tests, ())

    conditions = tuple(Style(study).groups(column))
    names = subjects[features].drop_duplicates(ignore_index=True)
    subject_codes, subject_names = pd.factorize(subjects["subject"])
    values = np.full((len(conditions), len(names), len(subject_names)), np.nan)
    values[
        pd.Index(conditions).get_indexer(subjects["condition"]),
        subjects.groupby(features, observed=True, sort=False).ngroup(),
        subject_codes,
    ] = subjects["value"]
    parts = []
    for (a, reference), (b, condition) in combinations(enumerate(conditions), 2):
        rows = pd.DataFrame(map(_test, values[a], values[b]))
        parts.append(names.assign(reference=reference, condition=condition).join(rows))
    tests = pd.concat(parts, ignore_index=True)
    tests["q"] = benjamini_hochberg(tests["p"].to_numpy())
    tests = tests[[*features, *TEST_COLUMNS]]
    notes = _notes(study, column, tests)
    return Comparison(column, conditions, subjects.dropna(ignore_index=True), tests, notes)


def subject_summary(comparison: Comparison, features: Sequence[str]) -> pd.DataFrame:
    """Each feature's mean over subjects as `effect`, with a signed-rank test against 0."""
    groups = comparison.subjects.groupby(list(features), observed=True, sort=False)["value"]
    nobody = np.empty(0)
    table = groups.agg(
        effect="mean", p=lambda values: rank_test(values.to_numpy(), nobody, nobody)[0]
    ).reset_index()
    return table.assign(q=benjamini_hochberg(table["p"].to_numpy()), reference="", condition="")


def _test(reference: np.ndarray, other: np.ndarray) -> dict[str, float | str]:
    in_reference, in_other = np.isfinite(reference), np.isfinite(other)
    both = in_reference & in_other
    sizes = int(in_reference.sum()), int(in_other.sum())
    means = [
        values[present].sum() / size if size else np.nan
        for values, present, size in zip(
            (reference, other), (in_reference, in_other), sizes, strict=True
        )
    ]
    p = smallest = np.nan
    if min(sizes) >= 2:
        unpaired = reference[in_reference & ~both], other[in_other & ~both]
        p, smallest = rank_test((other - reference)[both], *unpaired)
    reason = f"Measured in {sizes[0]} and {sizes[1]} subjects; each condition needs 2"
    return {
        "effect": means[1] - means[0],
        "p": p,
        "mean_reference": means[0],
        "mean_condition": means[1],
        "n_reference": sizes[0],
        "n_condition": sizes[1],
        "n_paired": int(both.sum()),
        "smallest_p": smallest,
        "reason": "" if min(sizes) >= 2 else reason,
    }


def _notes(study: Study, column: str, tests: pd.DataFrame) -> tuple[str, ...]:
    notes = []
    floors = tests.groupby(["reference", "condition"], sort=False)["smallest_p"].min()
    if hopeless := [f"{b} against {a}" for (a, b), floor in floors.items() if not floor < ALPHA]:
        notes.append(
            f"There are too few subjects for any p under {ALPHA} in {listing(hopeless)}: it takes "
            "4 in each condition, or 6 measured in both."
        )
    needed = np.ceil(floors.min() * tests["p"].notna().sum() / ALPHA)
    if floors.min() < ALPHA and needed > 1:
        notes.append(
            f"With so few subjects the smallest possible p is {floors.min():.2g}, so q falls under "
            f"{ALPHA} only if at least {needed:.0f} rows differ at once."
        )
    if blank := int((study.samples[column] == "").sum()):
        notes.append(f"ROIs with no {column} are left out of the comparison: {blank}.")
    if (study.samples["subject"] == study.samples.index).all():
        notes.append("No subject column was given, so each ROI counts as a subject of its own.")
    return tuple(notes)
