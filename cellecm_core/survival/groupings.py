"""Kaplan-Meier curves that need no training: by a clinical column or a measure of the tissue."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.study import Study
from cellecm_core.survival.clinical import MOST_LEVELS
from cellecm_core.survival.kaplan_meier import Curves, kaplan_meier
from cellecm_core.survival.outcomes import Outcomes, read_outcomes
from cellecm_core.survival.settings import CurveSettings
from cellecm_core.survival.sheet import PatientSheet, is_numeric, levels, numbers
from cellecm_core.workflow.steps import step

if TYPE_CHECKING:
    from cellecm_core.analysis.interactions import Interactions
    from cellecm_core.analysis.niches import Niches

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


@step(version=1)
def survival_curves(study: Study, settings: CurveSettings) -> GroupedCurves:
    outcomes = read_outcomes(study, settings)
    kind, _, name = settings.by.partition(":")
    kind, name = kind.casefold(), name.strip()
    if not settings.by:
        late = outcomes.patients["late_stage"].map({0: "Early stage", 1: "Late stage"}).fillna("")
        values = late if settings.stage else pd.Series("All patients", late.index)
        return curves_of(outcomes, values, "column", ("stage",) * bool(settings.stage), settings)
    if kind == "share":
        name = _matched(name, study.cell_types, "cell type")
        return curves_of(outcomes, type_shares(study, name), kind, (name,), settings)
    if kind == "niche":
        from cellecm_core.analysis.niches import find_niches

        return niche_curves(outcomes, find_niches(study, settings, by=""), name, settings)
    if kind == "interaction":
        from cellecm_core.analysis.interactions import measure_interactions

        interactions = measure_interactions(study, settings, by="")
        return interaction_curves(outcomes, interactions, name, settings)
    values = PatientSheet(study).column(settings.by)
    graded = is_numeric(values) and len(levels(values)) > _MOST_GRADES
    labels = (str(values.name),)
    return curves_of(outcomes, numbers(values) if graded else values, "column", labels, settings)


def type_shares(study: Study, cell_type: str) -> pd.Series:
    """By patient, over all their cells."""
    cells, subject = study.cells, study.samples["subject"].to_numpy()
    counts = (cells["cell_type"] == cell_type).groupby(cells["roi"], observed=False)
    counts = counts.agg(["sum", "size"]).groupby(subject).sum()
    return counts["sum"] / counts["size"]


def niche_curves(
    outcomes: Outcomes, niches: "Niches", name: str, settings: CurveSettings
) -> GroupedCurves:
    name = _matched(name, niches.labels, "niche")
    cells = niches.proportions.groupby(["subject", "niche"], observed=True)["cells"].sum().unstack()
    return curves_of(outcomes, cells[name] / cells.sum(axis=1), "niche", (name,), settings)


def interaction_curves(
    outcomes: Outcomes, interactions: "Interactions", pair: str, settings: CurveSettings
) -> GroupedCurves:
    """`pair` is `A>B`. A patient's score is the Interactions page's: log2 of their mean ratio."""
    from cellecm_core.analysis.interactions import enrichment

    pairs = {f"{a}>{b}": (a, b) for a in interactions.labels for b in interactions.labels}
    labels, table = pairs[_matched(pair, tuple(pairs), "pair")], interactions.table
    rows = table[(table["from_label"] == labels[0]) & (table["to_label"] == labels[1])]
    scores = enrichment(rows.groupby("subject", observed=True)["ratio"].mean())
    return curves_of(outcomes, scores, "interaction", labels, settings)


def curves_of(
    outcomes: Outcomes,
    values: pd.Series,
    kind: str,
    labels: tuple[str, ...],
    settings: CurveSettings,
) -> GroupedCurves:
    """`values` are by subject: numbers, which are split at their quantiles, or categories."""
    values = values.reindex(outcomes.patients.index)
    if pd.api.types.is_numeric_dtype(values):
        shown = ".1%" if kind in ("share", "niche") else ".3g"
        group, order = _quantile_groups(values, _PARTS[settings.split], shown)
    else:
        group, order = values.to_numpy(str), levels(values)
    if not 0 < len(order) <= MOST_LEVELS:
        raise InputError(
            f"'{' > '.join(labels)}' has {len(order)} different values among these patients. "
            f"Curves need numbers, or 1 to {MOST_LEVELS} categories."
        )
    curves = kaplan_meier(outcomes.time, outcomes.event, group, order)
    patients = pd.DataFrame({"subject": values.index, "value": values.to_numpy(), "group": group})
    settings = CurveSettings.of(
        settings, time=outcomes.settings.time, event=outcomes.settings.event
    )
    return GroupedCurves(kind, labels, patients, curves, outcomes.unit, settings)


def _quantile_groups(values: pd.Series, parts: int, shown: str) -> tuple[np.ndarray, list[str]]:
    if values.isna().all():
        return np.full(len(values), ""), []
    cuts = values.quantile(np.arange(1, parts) / parts).to_numpy()
    # Where most patients share the highest value, the cut goes just under it.
    highest = values[values < values.max()].max()
    cuts = np.unique(cuts.clip(max=highest)) if values.nunique() > 1 else cuts[:0]
    texts = [format(cut, shown) for cut in cuts]
    if len(set(texts)) < len(texts):
        texts = [f"{cut:.9g}" for cut in cuts]
    names = [f"{low} to {high}" for low, high in pairwise(texts)]
    names = [f"≤ {texts[0]}", *names, f"> {texts[-1]}"] if texts else ["All patients"]
    return np.where(values.isna(), "", np.array(names)[np.searchsorted(cuts, values)]), names


def _matched(name: str, among: tuple[str, ...], what: str) -> str:
    def squeezed(text: str) -> str:
        return text.casefold().replace(" ", "")

    matches = [label for label in among if squeezed(label) == squeezed(name)]
    if not matches:
        raise InputError(f"There is no {what} '{name}' for --by. Choose from {listing(among, 20)}.")
    return name if name in matches else matches[0]
