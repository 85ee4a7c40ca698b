"""What the tissue is made of, as features."""

import numpy as np

from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.stats.agreement import contingency
from cellecm_core.study import Study


def type_shares(study: Study) -> Features:
    """Each cell type's, and each group's, share of the cells."""
    shape = len(study.cell_types), len(study.rois)
    codes = (study.cells[name].cat.codes.to_numpy() for name in ("cell_type", "roi"))
    counts = contingency(next(codes), next(codes), shape)
    groups = [
        counts[np.isin(study.cell_types, own)].sum(axis=0) for own in study.type_groups.values()
    ]
    keys = feature_keys("share", [*study.cell_types, *study.type_groups])
    return Features.of_counts(keys, study.rois, np.vstack([counts, *groups]), counts.sum(axis=0))
