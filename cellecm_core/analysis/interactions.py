"""Who sits next to whom more or less than by chance, and what differs between conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analysis.comparison import (
    ALPHA,
    Comparison,
    compare_conditions,
    condition_column,
    with_samples,
)
from cellecm_core.analysis.permutation import MEASURES, MOST_LABELS, roi_measures
from cellecm_core.analysis.rank_test import benjamini_hochberg
from cellecm_core.analysis.roi_graphs import RoiGraphs
from cellecm_core.analysis.settings import InteractionSettings, PermutationSettings
from cellecm_core.errors import InputError
from cellecm_core.graph.model import RoiGraph
from cellecm_core.study import Study
from cellecm_core.workflow.steps import step

PAIR = ("from_label", "to_label")
# Where chance gives fewer contacts than this, a ratio says more of abundance than of preference.
FEWEST_CONTACTS = 3
LOWEST_EFFECT = -3


@dataclass(frozen=True, eq=False)
class Interactions:
    """table: a row for each ROI and ordered pair of labels, with roi, from_label, to_label, kind,
        observed, expected, z, p_gt, p_lt, sigval, q, log2_ratio, ratio, effect, reason, subject
        and condition. An untestable pair has NaN and a `reason`. `ratio` is observed / expected,
        and NaN also where the labels are too rare for it; `effect` is its `enrichment`.
    comparison: of the `enrichment` of each subject's mean ratio.
    """

    settings: InteractionSettings
    cell_types: tuple[str, ...]
    ecm_labels: tuple[str, ...]
    table: pd.DataFrame
    comparison: Comparison

    @property
    def labels(self) -> tuple[str, ...]:
        return self.cell_types + self.ecm_labels


def enrichment(ratio: np.ndarray) -> np.ndarray:
    """log2 with a floor, so that having no contact scores the same however common the labels."""
    return np.log2(np.maximum(ratio, 2.0**LOWEST_EFFECT))


@step(version=2)
def measure_interactions(study: Study, settings: InteractionSettings) -> Interactions:
    """The permutation test of every pair of labels in every ROI, compared between conditions."""
    condition_column(study, settings.by)  # A mistyped column fails before the long part.
    return interactions_from(study, permutation_tests(study, settings), settings)


@step(version=2, reads=("images", "cells"))
def permutation_tests(study: Study, settings: PermutationSettings) -> pd.DataFrame:
    if len(study.cell_types) > MOST_LABELS:
        raise InputError(
            f"There are {len(study.cell_types):,} cell types, and the limit is {MOST_LABELS}. "
            "Check that the cell type column is the right one."
        )
    return permutation_table(RoiGraphs.of(study, settings), settings)


def interactions_from(
    study: Study, tests: pd.DataFrame, settings: InteractionSettings
) -> Interactions:
    column = condition_column(study, settings.by)
    table = with_samples(tests, study, column)
    comparison = compare_conditions(study, table, PAIR, "ratio", column, enrichment)
    ecm_labels = tuple(tests["from_label"].cat.categories[len(study.cell_types) :])
    return Interactions(settings, study.cell_types, ecm_labels, table, comparison)


def permutation_table(cohort: RoiGraphs, settings: PermutationSettings) -> pd.DataFrame:
    rois, size, n_types = cohort.study.rois, len(cohort.labels), len(cohort.study.cell_types)

    def test(graph: RoiGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = np.bincount(graph.label, minlength=size)
        return roi_measures(graph, settings), counts, _contacts_by_chance(graph)

    measures, counts, by_chance = map(
        np.array, zip(*cohort.map(test, "Permuting labels"), strict=True)
    )
    observed, expected, sd, p_gt, p_lt = measures.swapaxes(0, 1).reshape(len(MEASURES), -1)
    roi, source, target = np.indices((len(rois), size, size)).reshape(3, -1)
    p = np.minimum(p_gt, p_lt)
    q = [benjamini_hochberg(row) for row in np.minimum(2 * p, 1).reshape(len(rois), -1)]
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(sd > 1e-9, (observed - expected) / sd, np.nan)
        ratio = np.where(expected > 1e-9, observed / expected, np.nan)
        log2_ratio = np.where(ratio > 0, np.log2(ratio), np.nan)
    n_sources = counts[roi, source]
    by_chance = n_sources * expected if settings.method == "patch" else by_chance.ravel()
    ratio[by_chance < FEWEST_CONTACTS] = np.nan
    absent = np.where(n_sources == 0, source, np.where(counts[roi, target] == 0, target, size))
    reasons = [*(f"No {label} in this ROI" for label in cohort.labels), ""]
    ecm_ends = (source >= n_types) * 1 + (target >= n_types)
    return pd.DataFrame(
        {
            "roi": pd.Categorical.from_codes(roi, rois),
            "from_label": pd.Categorical.from_codes(source, cohort.labels),
            "to_label": pd.Categorical.from_codes(target, cohort.labels),
            "kind": pd.Categorical.from_codes(ecm_ends, ["cell-cell", "cell-ecm", "ecm-ecm"]),
            "observed": observed,
            "expected": expected,
            "z": z,
            "p_gt": p_gt,
            "p_lt": p_lt,
            "sigval": np.sign(p_lt - p_gt) * (p < ALPHA) + 0.0,  # Adding 0 clears the sign of -0.
            "q": np.concatenate(q),
            "log2_ratio": log2_ratio,
            "ratio": ratio,
            "effect": enrichment(ratio),
            "reason": pd.Categorical.from_codes(absent, reasons),
        }
    )


def _contacts_by_chance(graph: RoiGraph) -> np.ndarray:
    """(label, label) edges if labels were dealt at random, from their shares alone."""
    cells, matrix = (
        np.bincount(labels, minlength=len(graph.labels)) / max(len(labels), 1)
        for labels in np.split(graph.label, [graph.n_cells])
    )
    ends = {"cell-cell": (cells, cells), "ecm-ecm": (matrix, matrix), "cell-ecm": (cells, matrix)}
    one_way = np.sum([len(pairs) * np.outer(*ends[kind]) for kind, pairs in graph.edges.items()], 0)
    return one_way + one_way.T - np.diag(np.diag(one_way))
