"""Comparing a per-ROI measure between conditions, with the subject as the unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.table import Features
from cellecm_core.engine.errors import listing
from cellecm_core.stats.fdr import ALPHA, benjamini_hochberg
from cellecm_core.stats.rank_test import rank_test
from cellecm_core.study import Study
from cellecm_core.study.columns import Column

TEST_COLUMNS = (
    *("reference", "condition", "effect", "p", "q", "mean_reference", "mean_condition"),
    *("n_reference", "n_condition", "n_paired", "smallest_p", "reason"),
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every pair of conditions, for every feature. Without a `column` there are no tests.

    subjects: the feature's columns, subject, condition and `value`, pooled over ROIs.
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


def with_samples(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """A per-ROI table with each row's subject and condition added."""
    rows, condition = study.design.rois.get_indexer(table["roi"]), study.design.condition()
    conditions = condition.texts.to_numpy()[rows] if condition else ""
    return table.assign(subject=study.design.subject.to_numpy()[rows], condition=conditions)


def compare_conditions(
    study: Study, features: Features, scale: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Comparison:
    """Of features over all the study's ROIs. `scale` is applied to each subject's value."""
    design, column = study.design, study.design.condition()
    names = features.keys.drop(columns=["family", "feature"])
    subjects = _subject_values(study, features, scale)
    if column is None:
        return Comparison("", (), subjects, pd.DataFrame(columns=[*names, *TEST_COLUMNS]), ())
    matched, sets = pd.factorize(design.matched_set)
    values = [
        scale(features.pooled(np.where(column.texts == level, matched, -1), len(sets))[0])
        for level in column.levels
    ]
    parts = []
    for (a, reference), (b, condition) in combinations(enumerate(column.levels), 2):
        rows = pd.DataFrame(map(_test, values[a], values[b]))
        parts.append(names.assign(reference=reference, condition=condition).join(rows))
    tests = pd.concat(parts, ignore_index=True)
    tests["q"] = benjamini_hochberg(tests["p"].to_numpy())
    tests = tests[[*names, *TEST_COLUMNS]]
    return Comparison(column.name, column.levels, subjects, tests, _notes(study, column, tests))


def _subject_values(
    study: Study, features: Features, scale: Callable[[np.ndarray], np.ndarray]
) -> pd.DataFrame:
    rois = with_samples(pd.DataFrame({"roi": study.rois}), study)[["subject", "condition"]]
    known = rois[rois["condition"] != ""] if study.design.by else rois
    units = known.drop_duplicates(ignore_index=True)
    unit = pd.MultiIndex.from_frame(units).get_indexer(pd.MultiIndex.from_frame(rois))
    values = scale(features.pooled(unit, len(units))[0]).T
    own, feature = np.nonzero(np.isfinite(values))
    names = features.keys.drop(columns=["family", "feature"])
    parts = [names.take(feature), units.take(own)]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return table.assign(value=values[own, feature])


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


def _notes(study: Study, column: Column, tests: pd.DataFrame) -> tuple[str, ...]:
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
    if blank := int((column.texts == "").sum()):
        notes.append(f"ROIs with no {column.name} are left out of the comparison: {blank}.")
    if unadjusted := [*study.choices.covariates, *filter(None, [study.choices.batch])]:
        notes.append(f"The rank test is not adjusted for {listing(unadjusted)}.")
    if (study.design.subject == study.samples.index).all():
        notes.append("No subject column was given, so each ROI counts as a subject of its own.")
    return tuple(notes)
