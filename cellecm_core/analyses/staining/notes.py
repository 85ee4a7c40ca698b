"""Where staining cannot be told from biology."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.settings import Settings
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study
from cellecm_core.study.suggestions import sounds_like_batch

_LEAST_FOLD = 1.2


def matrix_notes(study: Study, settings: Settings) -> list[str]:
    """What the reader of any result on the ECM clusters must know of their correction."""
    clusters = ecm_clusters(study, settings) if study.has_ecm else None
    if not clusters or not clusters.staining:
        return []
    gains = pd.DataFrame(clusters.staining.gains, clusters.model.markers).T
    if not (found := following_condition(study, gains)):
        return batch_notes(study)
    return [
        f"Staining or biology: the matrix's brightness follows {study.design.by} ({found}). The "
        "ECM clusters are corrected for it, so they compare where each matrix lies, and not how "
        "bright it is.",
        *batch_notes(study),
    ]


def following_condition(study: Study, levels: pd.DataFrame) -> str:
    """In words, the markers of an ROI by marker table that differ with the compared column."""
    logs = np.log2(levels.where(levels > 0).reindex(study.rois)).to_numpy(float).T
    keys = feature_keys("staining", list(levels.columns))
    features = Features(keys, study.rois, logs, np.isfinite(logs) * 1.0)
    try:
        # Adjusting for the batch would hide the very thing that is looked for.
        unadjusted = study.choosing(batch="", covariates=(), rank_test=False)
        tests = compare_conditions(unadjusted, features).tests
    except InputError:
        return ""
    if tests.empty:
        return ""
    # A batch gives all its subjects one gain, which may leave a test no variance to go by.
    difference = tests["effect"].fillna(tests["mean_condition"] - tests["mean_reference"])
    is_exact = tests["p"].isna() & (tests[["n_reference", "n_condition"]].min(axis=1) > 1)
    found = tests.assign(fold=2**difference)[
        ((tests["q"] < ALPHA) | is_exact) & (difference.abs() > np.log2(_LEAST_FOLD))
    ]
    return "; ".join(
        listing([f"{one.feature} {one.fold:.2g}×" for one in own.itertuples()], 4)
        + (f" in {condition} against {reference}" if reference else f" {condition}")
        for (reference, condition), own in found.groupby(["reference", "condition"], sort=False)
    )


def batch_columns(study: Study) -> list[str]:
    """The chosen batch column, or else those that are named like one."""
    if study.choices.batch:
        return [study.design.name(study.choices.batch)]
    named = [name for name in study.design.names if sounds_like_batch(name)]
    return [name for name in named if 1 < len(study.design.column(name).levels) < len(study.rois)]


def batch_notes(study: Study) -> list[str]:
    design, notes = study.design, []
    for name in batch_columns(study) if design.grouped_by else ():
        by = design.grouped_by
        pairs = pd.DataFrame({"batch": design.column(name).texts, "by": design.column(by).texts})
        pairs = pairs[(pairs != "").all(axis=1)].drop_duplicates()
        if name != by and pairs["batch"].is_unique and pairs["by"].nunique() > 1:
            notes.append(
                f"The batch '{name}' coincides with '{by}': no batch holds two conditions, so a "
                "difference between them may be one of staining."
            )
    return notes
