"""The models without a network. Each fit takes one member's patients and scores everyone."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.tissue import Tissue
from cellecm_core.analyses.survival.traits import PRIOR_EDGES
from cellecm_core.graph.edge_types import edge_type_totals, expected_counts
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.stats.cox import averaged_cox
from cellecm_core.stats.enrichment import enrichment
from cellecm_core.stats.scaling import standardised, standardiser

_MOST_COMPARTMENTS = 3


def core_summaries(tissue: Tissue) -> np.ndarray:
    """(ROI, feature) means and standard deviations of the cell features.

    A text feature of two or three values, such as tumour or stroma, splits the measurements too.
    """
    cells, study = tissue.features, tissue.study
    columns = pd.Series([name.partition(": ")[0] for name in cells.names])
    few = columns.map(columns.value_counts()).between(2, _MOST_COMPARTMENTS).to_numpy()
    compartments = np.flatnonzero(few & ~cells.measured & cells.measured.any())

    def summary(roi: str) -> np.ndarray:
        own = cells.values[study.cell_rows(roi)]
        parts = [own[own[:, column] == 1][:, cells.measured] for column in compartments]
        return np.concatenate([_moments(values) for values in (own, *parts)])

    return np.array([summary(roi) for roi in tissue.rois])


def _moments(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values.T, dtype=float)
    known = np.isfinite(values).sum(axis=1)
    count = np.where(known, known, np.nan)
    mean = np.nansum(values, axis=1) / count
    return np.r_[mean, np.sqrt(np.nansum((values - mean[:, None]) ** 2, axis=1) / count)]


def shallow_risk(
    model: str, summaries: np.ndarray, patient: np.ndarray, outcomes: Outcomes, training: np.ndarray
) -> np.ndarray:
    """`logreg` or `svc` on labelled cores. A patient's risk is the mean over their cores."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    short = outcomes.short[patient]
    rows = training[patient] & ~np.isnan(short)
    if len(np.unique(short[rows])) < 2:
        return np.zeros(len(training))
    x = standardised(summaries, standardiser(summaries[rows]))
    if model == "logreg":
        risk = LogisticRegression(max_iter=2000).fit(x[rows], short[rows]).predict_proba(x)[:, 1]
    else:
        risk = SVC(random_state=0).fit(x[rows], short[rows]).decision_function(x)
    return np.bincount(patient, risk) / np.bincount(patient)


def patient_contacts(tissue: Tissue) -> list[np.ndarray]:
    """Two families of (patient, feature) values: square roots of label shares, and enrichments."""
    graphs, n_types = (
        RoiGraphs.of(tissue.study, tissue.settings.graphs),
        len(tissue.study.cell_types),
    )
    by_roi = graphs.map(_counts, "Counting contacts", tissue.rois)
    patient = tissue.patients_of(tissue.rois)
    nodes, edges, expected = (
        pd.DataFrame(np.array(own)).groupby(patient).sum().to_numpy()
        for own in zip(*by_roi, strict=True)
    )
    shares = [own / own.sum(axis=1, keepdims=True).clip(1) for own in np.hsplit(nodes, [n_types])]
    return [np.sqrt(np.hstack(shares)), enrichment(edges, expected, PRIOR_EDGES)]


def _counts(graph: RoiGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes by label; edges by type; and the edges that rewiring would give."""
    edges, n_labels = edge_type_totals(graph), len(graph.labels)
    nodes = np.bincount(graph.label, minlength=n_labels)
    return nodes, edges, expected_counts(edges[None], n_labels)[0]


def contacts_risk(
    families: list[np.ndarray], outcomes: Outcomes, training: np.ndarray
) -> np.ndarray:
    """Each family is thought as likely to matter as the other, however many features it has."""
    prior = np.concatenate([np.full(own.shape[1], 1 / own.shape[1]) for own in families])
    features, time, event = np.hstack(families), outcomes.time, outcomes.event
    model = averaged_cox(features[training], time[training], event[training], prior / prior.sum())
    return model.risk(features)
