"""What the tissue is made of, and how many edges join its labels, as features."""

from collections.abc import Sequence

import numpy as np

from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.graph.edge_types import edge_type_labels, edge_type_totals, expected_counts
from cellecm_core.graph.model import RoiGraph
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


def label_features(graphs: Sequence[RoiGraph], n_types: int) -> Features:
    """Each cell type's share of the cells, and each ECM cluster's share of the ECM nodes."""
    labels, rois = graphs[0].labels, [graph.roi for graph in graphs]
    counts = np.array([np.bincount(graph.label, minlength=len(labels)) for graph in graphs]).T
    kinds = {"share": slice(n_types), "matrix": slice(n_types, None)}
    return Features.joined(
        [
            Features.of_counts(
                feature_keys(family, labels[own]), rois, counts[own], counts[own].sum(0)
            )
            for family, own in kinds.items()
        ]
    )


def edge_features(graphs: Sequence[RoiGraph]) -> Features:
    """The edges of each type, against those that rewiring would give. It takes no permutations."""
    labels = np.array(graphs[0].labels, object)
    low, high = edge_type_labels(len(labels))
    counts = np.array([edge_type_totals(graph) for graph in graphs])
    keys = feature_keys("contact", labels[low] + " – " + labels[high])
    expected = expected_counts(counts, len(labels))
    return Features.of_counts(keys, [graph.roi for graph in graphs], counts.T, expected.T)
