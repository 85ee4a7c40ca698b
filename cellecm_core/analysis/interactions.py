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
from cellecm_core.analysis.permutation import MOST_LABELS, roi_measures
from cellecm_core.analysis.rank_test import benjamini_hochberg
from cellecm_core.analysis.settings import InteractionSettings, PermutationSettings
from cellecm_core.errors import InputError
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import CohortGraph
from cellecm_core.study import Study
from cellecm_core.workflow.parallel import map_tasks
from cellecm_core.workflow.steps import step

PAIR = ("from_label", "to_label")


@dataclass(frozen=True, eq=False)
class Interactions:
    """table: a row for each ROI and ordered pair of labels, with roi, from_label, to_label, kind,
        observed, expected, z, p_gt, p_lt, sigval, q, log2_ratio, effect, reason, subject and
        condition. An untestable pair has NaN and a `reason`.
    comparison: of `effect`, which is log2(observed / expected) with one contact added to both.
    """

    settings: InteractionSettings
    cell_types: tuple[str, ...]
    ecm_labels: tuple[str, ...]
    table: pd.DataFrame
    comparison: Comparison

    @property
    def labels(self) -> tuple[str, ...]:
        return self.cell_types + self.ecm_labels


@step(version=1)
def measure_interactions(study: Study, settings: InteractionSettings) -> Interactions:
    """The permutation test of every pair of labels in every ROI, compared between conditions."""
    condition_column(study, settings.by)  # A mistyped column fails before the long part.
    return interactions_from(study, permutation_tests(study, settings), settings)


@step(version=1, reads=("images", "cells"))
def permutation_tests(study: Study, settings: PermutationSettings) -> pd.DataFrame:
    if len(study.cell_types) > MOST_LABELS:
        raise InputError(
            f"There are {len(study.cell_types):,} cell types, and the limit is {MOST_LABELS}. "
            "Check that the cell type column is the right one."
        )
    return permutation_table(build_graphs(study, settings), settings)


def interactions_from(
    study: Study, tests: pd.DataFrame, settings: InteractionSettings
) -> Interactions:
    column = condition_column(study, settings.by)
    table = with_samples(tests, study, column)
    comparison = compare_conditions(study, table, PAIR, "effect", column)
    ecm_labels = tuple(tests["from_label"].cat.categories[len(study.cell_types) :])
    return Interactions(settings, study.cell_types, ecm_labels, table, comparison)


def permutation_table(cohort: CohortGraph, settings: PermutationSettings) -> pd.DataFrame:
    graphs, size = list(cohort.rois.values()), len(cohort.labels)
    measures = map_tasks(lambda graph: roi_measures(graph, settings), graphs, "Permuting labels")
    observed, expected, sd, p_gt, p_lt = np.stack(measures, axis=1).reshape(5, -1)
    roi, source, target = np.indices((len(graphs), size, size)).reshape(3, -1)
    counts = np.array([np.bincount(graph.label, minlength=size) for graph in graphs])
    p = np.minimum(p_gt, p_lt)
    q = [benjamini_hochberg(row) for row in np.minimum(2 * p, 1).reshape(len(graphs), -1)]
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(sd > 1e-9, (observed - expected) / sd, np.nan)
        ratio = np.where(observed * expected > 0, np.log2(observed / expected), np.nan)
    n_sources = counts[roi, source]
    absent = np.where(n_sources == 0, source, np.where(counts[roi, target] == 0, target, size))
    reasons = [*(f"No {label} in this ROI" for label in cohort.labels), ""]
    ecm_ends = (source >= len(cohort.cell_types)) * 1 + (target >= len(cohort.cell_types))
    return pd.DataFrame(
        {
            "roi": pd.Categorical.from_codes(roi, list(cohort.rois)),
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
            "log2_ratio": ratio,
            "effect": np.log2((n_sources * observed + 1) / (n_sources * expected + 1)),
            "reason": pd.Categorical.from_codes(absent, reasons),
        }
    )
