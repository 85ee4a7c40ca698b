"""Logistic regressions that show what counting alone achieves."""

from collections.abc import Sequence

import numpy as np

from cellecm_core.analyses.classify.pieces import PiecedGraph
from cellecm_core.analyses.classify.target import Target
from cellecm_core.graph.extent import graph_extent
from cellecm_core.graph.model import RoiGraph
from cellecm_core.study.outline import UM2_PER_MM2


def baseline_probabilities(
    graphs: Sequence[PiecedGraph], densities: np.ndarray, target: Target, splits: np.ndarray
) -> dict[str, np.ndarray]:
    """Held-out (repeat, ROI, class) probabilities of `composition` and `contacts`."""
    amounts = np.hstack([[graph.shares for graph in graphs], densities])
    contacts = [graph.contacts for graph in graphs]
    models = {"composition": amounts, "contacts": np.hstack([amounts, contacts])}
    return {
        name: np.array([_held_out(features, target, fold) for fold in splits])
        for name, features in models.items()
    }


def densities_of(graph: RoiGraph) -> np.ndarray:
    """What a graph shows without its labels, and so must not count as its arrangement.

    These are the cells and ECM nodes per area of tissue, the cells per area of the ROI, which falls
    with holes, and a cell's number of neighbours.
    """
    left, top, right, bottom = graph.bounds_um
    whole_um2 = graph.kept.area if graph.kept else (right - left) * (bottom - top)
    tissue_um2 = graph_extent(graph).area_um2 if whole_um2 else 0
    counts = np.array([graph.n_cells, graph.n_nodes - graph.n_cells, graph.n_cells])
    per_mm2 = counts * UM2_PER_MM2 / np.maximum([tissue_um2, tissue_um2, whole_um2], 1e3)
    return np.r_[np.sqrt(per_mm2), 2 * len(graph.edges["cell-cell"]) / max(graph.n_cells, 1)]


def _held_out(features: np.ndarray, target: Target, fold_of: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    probabilities = np.zeros((len(features), len(target.classes)))
    for fold in range(target.n_folds):
        tested = fold_of == fold
        regression = LogisticRegression(class_weight="balanced", max_iter=2000)
        model = make_pipeline(StandardScaler(), regression)
        model.fit(features[~tested], target.truth[~tested])
        probabilities[np.ix_(tested, model.classes_)] = model.predict_proba(features[tested])
    return probabilities
