"""Composition and contact enrichment, of patients and of windows."""

import numpy as np
import pandas as pd

from cellecm_core.graph.model import CohortGraph
from cellecm_core.survival.windows import Windows

_EXTREME_SHARE = 0.25


def label_counts(
    label: np.ndarray, pairs: np.ndarray, group: np.ndarray, n_labels: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each `group` of nodes: nodes by label, and observed and expected edges by label pair.

    Pairs are in `np.triu_indices` order. Expected counts keep each label's number of edge ends.
    """
    n_groups = group[-1] + 1
    slot = group * n_labels + label
    nodes = np.bincount(slot, minlength=n_groups * n_labels).reshape(n_groups, n_labels)
    code = slot[pairs[:, 0]] * n_labels + label[pairs[:, 1]]
    edges = np.bincount(code, minlength=n_groups * n_labels**2).reshape(-1, n_labels, n_labels)
    edges = edges + edges.transpose(0, 2, 1)
    ends = edges.sum(axis=2)
    one, other = np.triu_indices(n_labels)
    expected = ends[:, one] * ends[:, other] / ends.sum(axis=1, keepdims=True).clip(1)
    return nodes, edges[:, one, other], expected


def enrichment(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """log2(observed / expected), drawn towards 0 where edges are few."""
    return np.log2((observed + 2) / (expected + 2))


def contact_features(graphs: CohortGraph, rois: list[str], patient: np.ndarray) -> np.ndarray:
    """(patient, feature): square roots of label shares, then enrichments, over their ROIs."""
    counts = [
        label_counts(graph.label, graph.pairs(), np.zeros(graph.n_nodes, int), len(graph.labels))
        for graph in map(graphs.rois.__getitem__, rois)
    ]
    nodes, observed, expected = (
        pd.DataFrame(np.concatenate(own)).groupby(patient).sum().to_numpy()
        for own in zip(*counts, strict=True)
    )
    shares = nodes / nodes.sum(axis=1, keepdims=True)
    return np.hstack([np.sqrt(shares), enrichment(observed, expected)])


def window_traits(windows: Windows, risk: np.ndarray) -> pd.DataFrame:
    """How the quarter of windows of highest risk differs from the lowest, strongest first.

    `high` and `low` are means: of a label's share of nodes, or of a pair's log2 enrichment.
    """
    ranked, count = np.argsort(risk, kind="stable"), max(1, int(_EXTREME_SHARE * len(risk)))
    low, high = (_describe(windows, own) for own in (ranked[:count], ranked[-count:]))
    labels = np.array(windows.labels)
    one, other = np.triu_indices(len(labels))
    spread = np.sqrt((low.var(axis=0) + high.var(axis=0)) / 2)
    table = pd.DataFrame(
        {
            "trait": ["share"] * len(labels) + ["contact"] * len(one),
            "label_a": [*labels, *labels[one]],
            "label_b": [""] * len(labels) + [*labels[other]],
            "low": low.mean(axis=0),
            "high": high.mean(axis=0),
            "effect": (high.mean(axis=0) - low.mean(axis=0)) / spread.clip(1e-9),
        }
    )
    return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)


def _describe(windows: Windows, chosen: np.ndarray) -> np.ndarray:
    blocks = []
    for batch in map(windows.graphs.batch, windows.graphs.chunks(chosen)):
        sizes = np.diff(batch.starts)
        group, label = np.repeat(np.arange(len(sizes)), sizes), windows.label[batch.nodes]
        nodes, observed, expected = label_counts(label, batch.pairs, group, len(windows.labels))
        blocks.append(np.hstack([nodes / sizes[:, None], enrichment(observed, expected)]))
    return np.concatenate(blocks)
