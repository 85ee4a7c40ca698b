"""What sets the windows of high risk apart: their composition and their contacts."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.windows import Windows
from cellecm_core.graph.edge_types import edge_type_counts, edge_type_labels, expected_counts
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.enrichment import enrichment

PRIOR_EDGES = 2
_EXTREME_SHARE = 0.25


def window_traits(windows: Windows, risk: np.ndarray) -> pd.DataFrame:
    """How the quarter of windows of highest risk differs from the lowest, strongest first.

    `high` and `low` are means: of a label's share of nodes, or of a pair's log2 enrichment.
    """
    ranked, count = np.argsort(risk, kind="stable"), max(1, int(_EXTREME_SHARE * len(risk)))
    (low, low_variance), (high, high_variance) = (
        _moments(windows, own) for own in (ranked[:count], ranked[-count:])
    )
    labels = np.array(windows.labels)
    one, other = edge_type_labels(len(labels))
    spread = np.sqrt((low_variance + high_variance) / 2)
    table = pd.DataFrame(
        {
            "trait": ["share"] * len(labels) + ["contact"] * len(one),
            "label_a": [*labels, *labels[one]],
            "label_b": [""] * len(labels) + [*labels[other]],
            "low": low,
            "high": high,
            "effect": (high - low) / spread.clip(1e-9),
        }
    )
    return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)


def _moments(windows: Windows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By trait, the mean and the variance over windows."""
    sums = np.zeros((2, 1))
    for batch in map(windows.graphs.batch, windows.graphs.chunks(chosen)):
        sizes = np.diff(batch.starts)
        group, label = np.repeat(np.arange(len(sizes)), sizes), windows.label[batch.nodes]
        size = len(windows.labels)
        nodes = contingency(group, label, (len(sizes), size))
        edges = edge_type_counts(label, batch.pairs, size, group=group)
        contacts = enrichment(edges, expected_counts(edges, size), PRIOR_EDGES)
        traits = np.hstack([nodes / sizes[:, None], contacts])
        sums = sums + np.array([traits.sum(axis=0), np.square(traits).sum(axis=0)])
    mean, square = sums / len(chosen)
    return mean, (square - mean**2).clip(0)
