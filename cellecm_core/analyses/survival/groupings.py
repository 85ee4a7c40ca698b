"""Kaplan-Meier curves that need no training: by a clinical column or a measure of the tissue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analyses.discover.find import discover
from cellecm_core.analyses.features.gather import reading
from cellecm_core.analyses.interactions.contacts import pair_row
from cellecm_core.analyses.survival.clinical import coding_of, encode
from cellecm_core.analyses.survival.outcomes import Outcomes, read_outcomes
from cellecm_core.analyses.survival.settings import CurveSettings
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.steps import Step, step
from cellecm_core.stats.cuts import balanced_cuts
from cellecm_core.stats.enrichment import enrichment
from cellecm_core.stats.kaplan_meier import Curves, kaplan_meier
from cellecm_core.study import Study, reads
from cellecm_core.study.columns import MOST_LEVELS
from cellecm_core.study.names import find_name, known_name

_PARTS = {"halves": 2, "thirds": 3, "quarters": 4}
# A numeric column with no more values than this, such as a grade, is taken as categories.
_MOST_GRADES = 5


@dataclass(frozen=True, eq=False)
class GroupedCurves:
    """kind: column, share, niche, interaction or feature.
    labels: the column, type, niche or feature, or the pair of labels.
    patients: `subject`, `value` and `group`, which is "" where there is no value.
    q: of a feature, in Discover's test of its whole range among all those `screened`.
    """

    kind: str
    labels: tuple[str, ...]
    patients: pd.DataFrame
    curves: Curves
    unit: str
    settings: CurveSettings
    q: float = np.nan
    screened: int = 0


def _kind_and_name(settings: CurveSettings) -> tuple[str, str]:
    kind, _, name = settings.by.partition(":")
    known = kind.casefold() in ("share", "niche", "interaction", "feature")
    return (kind.casefold(), name.strip()) if known else ("column", settings.by)


def _grouping_reads(study: Study, settings: CurveSettings) -> reads.Digests:
    kind, name = _kind_and_name(settings)
    if kind != "column":
        return {}
    reference = {"reference": study.choices.reference}
    return reads.subject_columns(study, filter(None, [name])) | reference


def _needs(study: Study, settings: CurveSettings) -> list[Step[Any, Any]]:
    return [read_outcomes, *[discover] * (_kind_and_name(settings)[0] != "column")]


@step(version=4, reads=(_grouping_reads,), needs=_needs)
def survival_curves(study: Study, settings: CurveSettings) -> GroupedCurves:
    outcomes = read_outcomes(study, settings)
    kind, name = _kind_and_name(settings)
    if kind != "column":
        return _feature_curves(study, outcomes, kind, name, settings)
    if name:
        column = study.design.compared(study.design.by_subject(name))
        graded = column.kind == "number" and len(column.levels) > _MOST_GRADES
        values = column.numbers if graded else column.texts
        return curves_of(outcomes, values, column.levels, kind, (column.name,), settings)
    if not settings.outcomes.stage:
        values = pd.Series("All patients", outcomes.patients.index)
        return curves_of(outcomes, values, ["All patients"], kind, (), settings)
    stages = ["Early stage", "Late stage"]
    values = outcomes.patients["late_stage"].map(dict(enumerate(stages))).fillna("")
    return curves_of(outcomes, values, stages, kind, ("stage",), settings)


def _feature_curves(
    study: Study, outcomes: Outcomes, kind: str, name: str, settings: CurveSettings
) -> GroupedCurves:
    screen = discover(study, settings)
    keys = screen.features.keys
    if kind == "interaction":
        known = keys["from_label"][keys["family"] == "contact"].unique().tolist()
        splits = ((name[:at], name[at + 1 :]) for at, sign in enumerate(name) if sign == ">")
        ends = next((own for own in splits if find_name(own[0], known)), name.partition(">")[::2])
        labels = tuple(known_name(end, known, "label") for end in ends)
        row = pair_row(screen.features, (labels[0], labels[1]))
    else:
        known = keys["feature"][(keys["family"] == kind) | (kind == "feature")].tolist()
        labels = (known_name(name, known, "cell type" if kind == "share" else kind),)
        row = int(np.argmax(keys["feature"] == labels[0]))
    key = keys.iloc[row].to_dict()
    values = pd.Series(screen.comparison.values[row], screen.comparison.units["subject"])
    values = enrichment(values) if kind == "interaction" else values
    grouped = curves_of(outcomes, values, (), kind, labels, settings, reading(key).unit)
    # Both directions of a contact are one test.
    tests = screen.findings[screen.findings["feature"].isin([key["feature"], key.get("same_as")])]
    return replace(grouped, q=next(iter(tests["q"]), np.nan), screened=len(screen.findings))


def curves_of(
    outcomes: Outcomes,
    values: pd.Series,
    levels: Sequence[str],
    kind: str,
    labels: tuple[str, ...],
    settings: CurveSettings,
    unit: str = "",
) -> GroupedCurves:
    """`values` are by subject: numbers, which are split into equal groups, or else `levels`."""
    values = values.reindex(outcomes.patients.index)
    if pd.api.types.is_numeric_dtype(values):
        shown = ".1%" if unit == "%" else ".3g"
        group, order = _quantile_groups(values, _PARTS[settings.split], shown)
    else:
        group, order = values.to_numpy(str), [level for level in levels if level in set(values)]
    if not 0 < len(order) <= MOST_LEVELS:
        raise InputError(
            f"'{' > '.join(labels)}' has {len(order)} different values among these patients. "
            f"Curves need numbers, or 1 to {MOST_LEVELS} categories."
        )
    covariates = _covariate_terms(outcomes, labels if kind == "column" else ())
    curves = kaplan_meier(outcomes.time, outcomes.event, group, order, covariates=covariates)
    patients = pd.DataFrame({"subject": values.index, "value": values.to_numpy(), "group": group})
    settings = CurveSettings.of(settings, **outcomes.settings.flat())
    return GroupedCurves(kind, labels, patients, curves, outcomes.unit, settings)


def _covariate_terms(outcomes: Outcomes, grouped_by: tuple[str, ...]) -> dict[str, np.ndarray]:
    """A column is never adjusted for itself. A blank counts as the mean, as in the models."""
    terms = {}
    for name, levels in coding_of(outcomes).items():
        if name not in grouped_by:
            table = encode(pd.DataFrame(), outcomes.covariates, {name: levels})
            terms[name] = table.fillna(table.mean()).fillna(0).to_numpy()
    return terms


def _quantile_groups(values: pd.Series, parts: int, shown: str) -> tuple[np.ndarray, list[str]]:
    if values.isna().all():
        return np.full(len(values), ""), []
    cuts = balanced_cuts(values.dropna().to_numpy(float), parts)
    texts = [format(cut, shown) for cut in cuts]
    if len(set(texts)) < len(texts):
        texts = [f"{cut:.9g}" for cut in cuts]
    names = [f"{low} to {high}" for low, high in pairwise(texts)]
    names = [f"≤ {texts[0]}", *names, f"> {texts[-1]}"] if texts else ["All patients"]
    return np.where(values.isna(), "", np.array(names)[np.searchsorted(cuts, values)]), names
