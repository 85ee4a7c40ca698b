"""From attributions of single edges to a ranking of edge types."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.results import RoiExplanation
from cellecm_core.analyses.classify.target import Target
from cellecm_core.graph.edge_types import edge_type_labels

# Added to a type's edges before dividing, so that a handful of edges cannot win on noise.
PRIOR_EDGES = 50


def discounted(attributions: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Attributions less their usual value, but never larger or of the other sign: an edge that
    speaks against a class, only less than elsewhere, is no evidence for it.
    """
    return np.clip(attributions - usual, np.minimum(attributions, 0), np.maximum(attributions, 0))


class EdgeTypeScores:
    """An abundant edge type collects attribution in every ROI, whatever the class.

    So a type's score for a class is its attribution in an ROI less its mean attribution in the
    same network's test ROIs of other classes, per edge.
    """

    def __init__(
        self, explanations: Mapping[str, RoiExplanation], target: Target, labels: Sequence[str]
    ) -> None:
        self.target = target
        self.ends = [np.array(labels)[end] for end in edge_type_labels(len(labels))]
        ordered = [explanations[roi] for roi in target.rois]
        self.predicted = np.array([one.predicted for one in ordered])
        self.edges = np.array([one.type_edges for one in ordered])
        self.totals = np.array([one.type_totals for one in ordered])
        self.elsewhere, self.elsewhere_per_edge = np.zeros((2, *self.totals.shape))
        for fold, one in np.ndindex(target.n_folds, len(target.classes)):
            tested = target.fold == fold
            if (others := tested & (target.truth != one)).any():
                self.elsewhere[tested, one] = total = self.totals[others, one].mean(axis=0)
                edges = self.edges[others].mean(axis=0)
                self.elsewhere_per_edge[tested, one] = total / (edges + PRIOR_EDGES)

    def usual_attributions(self) -> np.ndarray:
        """(ROI, edge type): what an edge adds to the ROI's answer in ROIs of other classes."""
        return self.elsewhere_per_edge[np.arange(len(self.predicted)), self.predicted]

    def by_roi(self) -> pd.DataFrame:
        """Towards the class that was predicted."""
        tables = [
            self._ranked([row], one, roi=roi, predicted=self.target.classes[one])
            for row, (roi, one) in enumerate(zip(self.target.rois, self.predicted, strict=True))
        ]
        return pd.concat(tables, ignore_index=True)

    def by_condition(self) -> pd.DataFrame:
        """Over the ROIs of each true class, towards that class."""
        tables = [
            self._ranked(np.flatnonzero(self.target.truth == one), one, condition=name)
            for one, name in enumerate(self.target.classes)
        ]
        return pd.concat(tables, ignore_index=True)

    def agreement(self) -> pd.DataFrame:
        """Pearson's correlation between two folds' scores, over all classes and edge types."""
        target, occurs = self.target, self.edges.any(axis=0)
        scores = np.full((target.n_folds, len(target.classes), occurs.sum()), np.nan)
        for fold, one in np.ndindex(scores.shape[:2]):
            rows = np.flatnonzero((target.fold == fold) & (target.truth == one))
            if len(rows):
                scores[fold, one] = self._scores(rows, one)[occurs]
        matrix = pd.DataFrame(scores.reshape(target.n_folds, -1).T).corr().to_numpy()
        first, second = np.triu_indices(target.n_folds, 1)
        pairs = {"fold_a": first + 1, "fold_b": second + 1, "correlation": matrix[first, second]}
        return pd.DataFrame(pairs)

    def _scores(self, rows: Sequence[int] | np.ndarray, one: int) -> np.ndarray:
        total, usual = (one_of[rows, one].mean(axis=0) for one_of in (self.totals, self.elsewhere))
        return discounted(total, usual) / (self.edges[rows].mean(axis=0) + PRIOR_EDGES)

    def _ranked(self, rows: Sequence[int] | np.ndarray, one: int, **names: str) -> pd.DataFrame:
        scores, edges = self._scores(rows, one), self.edges[rows].mean(axis=0)
        order = np.argsort(-scores, kind="stable")
        order = order[edges[order] > 0]
        return pd.DataFrame(
            {
                **names,
                "label_a": self.ends[0][order],
                "label_b": self.ends[1][order],
                "attribution": scores[order],
                "rank": np.arange(len(order)) + 1,
                "total_attribution": self.totals[rows, one].mean(axis=0)[order],
                "edges": edges[order],
            }
        )
