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
    low, high = (_describe(windows, own) for own in (ranked[:count], ranked[-count:]))
    labels = np.array(windows.labels)
    one, other = edge_type_labels(len(labels))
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
        size = len(windows.labels)
        nodes = contingency(group, label, (len(sizes), size))
        edges = edge_type_counts(label, batch.pairs, size, group=group)
        contacts = enrichment(edges, expected_counts(edges, size), PRIOR_EDGES)
        blocks.append(np.hstack([nodes / sizes[:, None], contacts]))
    return np.concatenate(blocks)
