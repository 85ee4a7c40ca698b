"""Comparing the feature table between conditions, or along a number, with subjects as units."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.estimates import FEWEST_A_SIDE, model_estimates, rank_estimates
from cellecm_core.analyses.features.scales import Scaled, for_model, for_ranks, key_texts, scales_of
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.features.units import Contrast, Units, units_of
from cellecm_core.engine.errors import counted, listing
from cellecm_core.stats.fdr import ALPHA, benjamini_hochberg, q_by_family
from cellecm_core.stats.rank_test import rank_test
from cellecm_core.study import Study

TEST_COLUMNS = (
    *("reference", "condition", "effect", "low", "high", "p", "q", "mean_reference"),
    *("mean_condition", "n_reference", "n_condition", "n_paired", "smallest_p", "reason"),
    *("n", "se", "df", "scale", "counted"),
)
_HINTS = ["scale", "same_as"]
_FEWEST_FOR_A_TREND = 4


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every pair of conditions, for every feature. Without a `column` there are no tests.

    conditions: none for a trend, whose one contrast is "" and its step, such as "per 10".
    tests: the features' keys and `TEST_COLUMNS`, a block of all features for each contrast.
        `effect` is condition less reference on the `scale`, log2 or linear, between `low` and
        `high`. The means are as measured, of the `n` subjects that the effect rests on. `q`
        corrects over the whole table, in which a symmetric pair is `counted` once. `reason` says
        why a row has no p.
    units: subject, condition and, for a trend, `number`. values: (feature, unit), as measured.
    """

    column: str
    conditions: tuple[str, ...]
    contrasts: list[Contrast]
    tests: pd.DataFrame
    keys: pd.DataFrame
    units: pd.DataFrame
    values: np.ndarray
    notes: tuple[str, ...] = ()
    adjusted_for: tuple[str, ...] = ()
    by_ranks: bool = False

    @property
    def is_trend(self) -> bool:
        return bool(self.column) and not self.conditions

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """`subjects_of` all features."""
        return self.subjects_of(np.ones(len(self.keys), bool))

    def subjects_of(self, rows: np.ndarray | pd.Series) -> pd.DataFrame:
        """For the `keys` that a mask selects: those, the `units` and `value`, pooled over ROIs."""
        values = self.values[np.asarray(rows)].T
        unit, feature = np.nonzero(np.isfinite(values))
        parts = [self.keys[np.asarray(rows)].take(feature), self.units.take(unit)]
        table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        return table.assign(value=values[unit, feature])

    def tests_of(self, contrast: Contrast) -> pd.DataFrame:
        tests = self.tests
        return tests[(tests["reference"] == contrast[0]) & (tests["condition"] == contrast[1])]

    def summary(self) -> str:
        if not self.column:
            return "No sample column holds conditions, so none were compared."
        tests = self.tests[self.tests["counted"]]
        found, tested = (tests["q"] < ALPHA).sum(), tests["p"].notna().sum()
        how = f", as a number ({self.contrasts[0][1]})" if self.is_trend else ""
        how += f", adjusted for {listing(self.adjusted_for)}" * bool(self.adjusted_for)
        head = f"By {self.column}{how}: {found} of {tested} differences have q < {ALPHA}."
        return " ".join([head, *self.notes])


def ranked(tests: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a p, the clearest first, and each symmetric pair once."""
    tests = tests[tests["p"].notna() & tests.get("counted", True)]
    return tests.iloc[np.lexsort((-tests["effect"].abs(), tests["p"], tests["q"]))]


def with_samples(table: pd.DataFrame, study: Study, kind: str = "object") -> pd.DataFrame:
    """A per-ROI table with each row's subject and condition added, as columns of this `kind`."""
    roi, condition = pd.Categorical(table["roi"]), study.design.condition()
    sheet = pd.DataFrame({"subject": study.design.subject})
    sheet["condition"] = condition.texts if condition else ""
    table = table.copy(deep=False)  # It may have millions of rows.
    for name, values in sheet.loc[roi.categories].items():
        table[name] = values.astype(kind).values[roi.codes]
    return table


def compare_conditions(
    study: Study, features: Features, *, without: Collection[str] = ()
) -> Comparison:
    """Of features over all the study's ROIs, under its design, and `without` some subjects.

    Three optional columns of the keys guide it. `scale` replaces the family's (see `scales`).
    `unit` parts a family's features into those whose variances are alike. `same_as` names the
    feature of the same family that is the same test, as A>B is for B>A.
    """
    units, keys, by_ranks = units_of(study), features.keys, study.choices.rank_test
    left_out = study.design.subject.isin([without] if isinstance(without, str) else without)
    value, weight = features.pooled(np.where(left_out, -1, units.of_roi), len(units.table))
    labels = keys.columns.difference([*_HINTS, "family", "feature"], sort=False)
    names = keys[[*labels, "family", "feature"]].reset_index(drop=True)
    people = units.table[["subject", "condition", *["number"] * bool(units.step)]]
    if not units.column:
        nothing = pd.DataFrame(columns=[*names, *TEST_COLUMNS])
        return Comparison("", (), [], nothing, names, people, value)

    scales, original = scales_of(keys), _originals(keys)
    scaled = (for_ranks if by_ranks else for_model)(value, weight, scales)
    is_counted = original == np.arange(len(keys))
    alike = [key_texts(keys, "family"), scales, scaled.is_log, key_texts(keys, "unit")]
    pools = [rows[is_counted[rows]] for rows in pd.Series(original).groupby(alike).indices.values()]
    parts = [_tests(value, scaled, pools, units, one, by_ranks) for one in units.contrasts]
    tests = pd.concat([names.join(one.take(original).set_axis(names.index)) for one in parts])
    tests = tests.reset_index(drop=True).assign(counted=np.tile(is_counted, len(parts)))
    q = q_by_family(tests["p"].where(tests["counted"]).to_numpy(), key_texts(tests, "family"))
    tests["q"] = q.reshape(len(parts), len(keys))[:, original].ravel()
    column = study.design.condition()
    return Comparison(
        units.column,
        column.levels if column and not units.step else (),
        list(units.contrasts),
        tests[[*names, *TEST_COLUMNS]],
        names,
        people,
        value,
        _notes(study, units, tests),
        tuple(units.adjusters),
        by_ranks,
    )


def subject_summary(subjects: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    """Each feature's mean over subjects as `effect`, with a signed-rank test against 0."""
    groups = subjects.groupby(list(features), observed=True, sort=False)["value"]
    nobody = np.empty(0)
    table = groups.agg(
        effect="mean", p=lambda values: rank_test(values.to_numpy(), nobody, nobody)[0]
    ).reset_index()
    return table.assign(q=benjamini_hochberg(table["p"].to_numpy()), reference="", condition="")


def _originals(keys: pd.DataFrame) -> np.ndarray:
    """(feature,) the row whose test each one takes: its own, unless that is `same_as` another."""
    family, same_as = key_texts(keys, "family"), key_texts(keys, "same_as")
    place = {name: row for row, name in enumerate(zip(family, keys["feature"], strict=True))}
    twins = zip(family, same_as, strict=True)
    return np.array([place.get(name, row) for row, name in enumerate(twins)], int)


def _tests(
    value: np.ndarray,
    scaled: Scaled,
    pools: list[np.ndarray],
    units: Units,
    contrast: Contrast,
    by_ranks: bool,
) -> pd.DataFrame:
    table, used = (rank_estimates if by_ranks else model_estimates)(scaled, pools, units, contrast)
    x, failed = units.exposure(contrast), table["p"].isna().to_numpy()
    used[failed] = np.isfinite(scaled.values[failed]) & np.isfinite(x)
    # Along a number, the two sides are its lower and its upper half.
    upper = x > np.median(x) if units.step else x == 1
    sides = {"reference": used & ~upper, "condition": used & upper}
    sets = (units.table["matched"].to_numpy()[:, None] == units.table["matched"].unique()) * 1.0
    for side, own in sides.items():
        n = own.sum(axis=1)
        table[f"n_{side}"] = n
        table[f"mean_{side}"] = np.where(own, value, 0).sum(axis=1) / np.where(n, n, np.nan)
    in_both = (sides["reference"] @ sets > 0) & (sides["condition"] @ sets > 0)
    subjects = pd.factorize(units.table["subject"])[0]
    table["n"] = (used @ np.eye(subjects.max() + 1)[subjects] > 0).sum(axis=1)
    table["n_paired"] = in_both.sum(axis=1)
    table["scale"] = np.where(scaled.is_log, "log2", "linear")
    too_rare = (np.isfinite(value) & np.isnan(scaled.values) & np.isfinite(x)).any(axis=1)
    table["reason"] = _reasons(table, too_rare, is_trend=bool(units.step))
    table.loc[table["reason"] != "", ["effect", "low", "high", "p", "se", "df"]] = np.nan
    return table.assign(reference=contrast[0], condition=contrast[1])


def _reasons(table: pd.DataFrame, too_rare: np.ndarray, *, is_trend: bool) -> np.ndarray:
    a, b = table["n_reference"].to_numpy(), table["n_condition"].to_numpy()
    few = a + b < _FEWEST_FOR_A_TREND if is_trend else np.minimum(a, b) < FEWEST_A_SIDE
    reasons = np.full(len(table), "", object)
    reasons[table["p"].isna()] = "These subjects do not vary enough for a test"
    for row in np.flatnonzero(few):
        seen = "Common enough to measure" if too_rare[row] else "Measured"
        reasons[row] = (
            f"{seen} in {counted(a[row] + b[row], 'subject')}; a trend needs {_FEWEST_FOR_A_TREND}"
            if is_trend
            else f"{seen} in {a[row]} and {b[row]} subjects; each condition needs {FEWEST_A_SIDE}"
        )
    return reasons


def _notes(study: Study, units: Units, tests: pd.DataFrame) -> tuple[str, ...]:
    notes = _rank_notes(tests[tests["counted"]]) if study.choices.rank_test else []
    notes += units.notes
    for contrast in () if study.choices.rank_test else units.contrasts:
        strata, inside = units.strata(contrast), np.isfinite(units.exposure(contrast)).sum()
        if strata and (unused := int(inside - sum(len(one.units) for one in strata))):
            name = f"{contrast[1]} against {contrast[0]}" if contrast[0] else "the trend"
            notes.append(
                f"Only matched subjects count for {name}: the {unused} without a match all have "
                f"the same {units.column}."
            )
    if (study.design.subject == study.samples.index).all():
        notes.append("No subject column was given, so each ROI counts as a subject of its own.")
    return tuple(notes)


def _rank_notes(tests: pd.DataFrame) -> list[str]:
    notes = []
    floors = tests.groupby(["reference", "condition"], sort=False)["smallest_p"].min()
    if hopeless := [f"{b} against {a}" for (a, b), floor in floors.items() if not floor < ALPHA]:
        notes.append(
            f"There are too few subjects for any p under {ALPHA} in {listing(hopeless)}: the rank "
            "test takes 4 in each condition, or 6 measured in both."
        )
    needed = np.ceil(floors.min() * tests["p"].notna().sum() / ALPHA)
    if floors.min() < ALPHA and needed > 1:
        notes.append(
            f"With so few subjects the smallest possible p is {floors.min():.2g}, so q falls under "
            f"{ALPHA} only if at least {needed:.0f} rows differ at once."
        )
    return notes
