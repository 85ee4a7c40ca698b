"""Kaplan-Meier curves that need no training: by a clinical column or a measure of the tissue."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.composition import type_shares
from cellecm_core.analyses.interactions.measure import PAIR, contact_features, permutation_tests
from cellecm_core.analyses.niches.find import fit_niches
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
    """kind: column, share, niche or interaction.
    labels: the column, type or niche, or the pair of labels.
    patients: `subject`, `value` and `group`, which is "" where there is no value.
    """

    kind: str
    labels: tuple[str, ...]
    patients: pd.DataFrame
    curves: Curves
    unit: str
    settings: CurveSettings


def _kind_and_name(settings: CurveSettings) -> tuple[str, str]:
    kind, _, name = settings.by.partition(":")
    known = kind.casefold() in ("share", "niche", "interaction")
    return (kind.casefold(), name.strip()) if known else ("column", settings.by)


def _grouping_reads(study: Study, settings: CurveSettings) -> reads.Digests:
    kind, name = _kind_and_name(settings)
    if kind != "column":
        return reads.type_groups(study, settings)
    reference = {"reference": study.choices.reference}
    return reads.subject_columns(study, filter(None, [name])) | reference


def _needs(study: Study, settings: CurveSettings) -> list[Step[Any, Any]]:
    steps: dict[str, Step[Any, Any]] = {"niche": fit_niches, "interaction": permutation_tests}
    kind, _ = _kind_and_name(settings)
    return [read_outcomes, *([steps[kind]] if kind in steps else [])]


@step(version=3, reads=(_grouping_reads,), needs=_needs)
def survival_curves(study: Study, settings: CurveSettings) -> GroupedCurves:
    outcomes = read_outcomes(study, settings)
    kind, name = _kind_and_name(settings)
    if kind != "column":
        values, labels = _tissue_values(study, kind, name, settings)
        return curves_of(outcomes, values, (), kind, labels, settings)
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


def _tissue_values(
    study: Study, kind: str, name: str, settings: CurveSettings
) -> tuple[pd.Series, tuple[str, ...]]:
    """By patient, as the other pages have them; and the labels that they are about."""
    if kind == "interaction":
        features = contact_features(permutation_tests(study, settings))
        labels = tuple(features.keys["from_label"].cat.categories)
        splits = ((name[:at], name[at + 1 :]) for at, sign in enumerate(name) if sign == ">")
        ends = next((own for own in splits if find_name(own[0], labels)), name.partition(">")[::2])
        pair = tuple(known_name(end, labels, "label") for end in ends)
        chosen = features.only((features.keys[list(PAIR)] == pair).all(axis=1))
        return enrichment(chosen.by_subject(study).iloc[:, 0]), pair
    features = type_shares(study) if kind == "share" else fit_niches(study, settings).features()
    name = known_name(name, features.keys["feature"], "cell type" if kind == "share" else kind)
    return features.by_subject(study)[name], (name,)


def curves_of(
    outcomes: Outcomes,
    values: pd.Series,
    levels: Sequence[str],
    kind: str,
    labels: tuple[str, ...],
    settings: CurveSettings,
) -> GroupedCurves:
    """`values` are by subject: numbers, which are split into equal groups, or else `levels`."""
    values = values.reindex(outcomes.patients.index)
    if pd.api.types.is_numeric_dtype(values):
        shown = ".1%" if kind in ("share", "niche") else ".3g"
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
    settings = CurveSettings.of(
        settings, time=outcomes.settings.time, event=outcomes.settings.event
    )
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
