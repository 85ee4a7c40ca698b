"""Logistic regressions that show what counting alone achieves."""

from collections.abc import Sequence

import numpy as np

from cellecm_core.analyses.classify.inputs import tissue_size
from cellecm_core.analyses.classify.target import Target
from cellecm_core.analyses.features.composition import edge_features, label_features
from cellecm_core.graph.model import RoiGraph


def baseline_probabilities(
    graphs: Sequence[RoiGraph], n_types: int, target: Target
) -> dict[str, np.ndarray]:
    """Held-out (ROI, class) probabilities of `composition` and `contacts`."""
    shares = np.nan_to_num(label_features(graphs, n_types).value).T
    contacts = (edge_features(graphs).counts / [tissue_size(graph) for graph in graphs]).T
    return {
        "composition": _held_out(shares, target),
        "contacts": _held_out(np.hstack([shares, contacts]), target),
    }


def _held_out(features: np.ndarray, target: Target) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    probabilities = np.zeros((len(features), len(target.classes)))
    for fold in range(target.n_folds):
        tested = target.fold == fold
        regression = LogisticRegression(class_weight="balanced", max_iter=2000)
        model = make_pipeline(StandardScaler(), regression)
        model.fit(features[~tested], target.truth[~tested])
        probabilities[np.ix_(tested, model.classes_)] = model.predict_proba(features[tested])
    return probabilities
