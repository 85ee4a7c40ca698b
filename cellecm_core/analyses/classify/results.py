"""What classification returns. Reading it needs no torch."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.settings import Architecture, ClassifySettings
from cellecm_core.analyses.classify.target import Target

MODELS = ("composition", "contacts", "gnn")
DELETED_SHARE = 0.05
MOST_KEPT_EDGES = 1_000_000
Unit = Literal["ROIs", "subjects"]


@dataclass(frozen=True, eq=False)
class RoiExplanation:
    """Why a network that never saw the ROI's subject `predicted` that class.

    attributions: (edge,) each edge's part in the evidence for the predicted class.
    type_edges: (edge type,) the number of edges.
    type_totals: (class, edge type) summed attributions towards each class.
    output_change: the evidence with all edges less that with none.
    drop_top, drop_random: the evidence lost with the top, or as many random, edges.
    pairs: where `attributions` are of a sample or of the strongest edges only, their nodes.
    """

    predicted: int
    attributions: np.ndarray
    type_edges: np.ndarray
    type_totals: np.ndarray
    output_change: float
    drop_top: float
    drop_random: float
    pairs: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class FoldResult:
    """A network, with the (ROI, class) probabilities and explanations of its test ROIs."""

    architecture: Architecture
    arrays: dict[str, np.ndarray]
    curve: dict[str, Any]
    probabilities: np.ndarray
    explanations: dict[str, RoiExplanation]
    randomised_correlation: float


@dataclass(frozen=True, eq=False)
class Classification:
    """Every prediction and explanation comes from a model that never saw the ROI's subject.

    predictions: model, roi, subject, the first repeat's fold, true, predicted, and for each class
        `p_<class>`: the mean over repeats, calibrated.
    metrics: model, metric; mean and sd over the folds of all repeats; pooled, of `predictions`,
        with its 95% interval from low to high; and repeat_sd, of single repeats' pooled scores.
    subject_predictions, subject_metrics: the same by subject. Runs of 0.1.0 have none.
    folds: those of the first repeat, whose networks are explained and saved.
    sharpness: the power that calibrates the GNN's probabilities.
    fingerprints: of the ROIs, for a saved model to know them again.
    verdict: one sentence on whether the graph added anything.
    informative: whether the GNN beat chance; if not, its explanations mean nothing.
    roi_edge_types, edge_types: edge types ranked for each ROI and for each condition.
    usual_attributions: (ROI, edge type) what an edge gets in ROIs that are of other classes.
    agreement: the correlation of the edge types' scores, for each pair of folds.
    checks: a row per ROI on the soundness of its explanation. The completeness error is a share of
        the change in output, or of 1 where that is smaller.
    graph_card: what builds the same graphs for another cohort.
    sampled_shares: for each ROI that was too large to train on, the share of its nodes that was.
    """

    settings: ClassifySettings
    target: Target
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    verdict: str
    informative: bool
    roi_edge_types: pd.DataFrame
    edge_types: pd.DataFrame
    usual_attributions: np.ndarray
    agreement: pd.DataFrame
    checks: pd.DataFrame
    folds: tuple[FoldResult, ...]
    graph_card: dict[str, Any]
    synthetic: bool
    data_digests: dict[str, str]
    subject_predictions: pd.DataFrame | None = None
    subject_metrics: pd.DataFrame | None = None
    sharpness: float = 1.0
    fingerprints: tuple[str, ...] = ()
    sampled_shares: tuple[float, ...] = ()

    @property
    def sampling_note(self) -> str:
        if not (shares := self.sampled_shares):
            return ""
        use = {
            "quick": "The GNN was trained on these; predictions, explanations and the baselines "
            "use every node.",
            "paper": "The GNN was trained, scored and explained on these; the baselines use every "
            "node.",
        }
        return (
            f"Of {len(shares)} large ROI{'s' * (len(shares) > 1)}, evenly spread tiles with on "
            f"average {100 * np.mean(shares):.2g}% of the nodes were sampled. "
            f"{use[self.settings.preset]}"
        )

    @property
    def is_calibrated(self) -> bool:
        """Runs of 0.1.0 are not, and their baselines lack density."""
        return self.subject_metrics is not None

    @property
    def pools_rois(self) -> bool:
        """Whether the scores by subject differ from those by ROI."""
        own = self.subject_predictions
        return own is not None and len(own) < len(self.predictions)

    def scored(self, unit: Unit) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The predictions and the metrics."""
        if unit == "subjects":
            return self.subject_predictions, self.subject_metrics
        return self.predictions, self.metrics

    def score(self, model: str = "gnn", metric: str = "f1") -> float:
        """Over all held-out ROIs."""
        return float(self.metrics.set_index(["model", "metric"]).at[(model, metric), "pooled"])

    def explanation(self, roi: str) -> RoiExplanation:
        return self.folds[self.target.fold[self.target.rois.index(roi)]].explanations[roi]
