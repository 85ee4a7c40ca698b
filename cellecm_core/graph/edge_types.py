"""Counting edges by the labels at their ends. A type is an unordered pair of labels."""

import numpy as np

from cellecm_core.graph.model import RoiGraph


def edge_type_labels(n_labels: int) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the higher label of every possible edge type."""
    high, low = np.tril_indices(n_labels)
    return low, high


def edge_type_codes(label: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each edge's index into `edge_type_labels`."""
    first, second = label[pairs].astype(np.int64).T
    low, high = np.minimum(first, second), np.maximum(first, second)
    return high * (high + 1) // 2 + low


def edge_type_counts(
    label: np.ndarray,
    pairs: np.ndarray,
    n_labels: int,
    values: np.ndarray | None = None,
    group: np.ndarray | None = None,
) -> np.ndarray:
    """(group, edge type): the sum of the edges' `values`, or else their number.

    group: each node's, in rising order. Without it all nodes are one group.
    """
    size, codes = n_labels * (n_labels + 1) // 2, edge_type_codes(label, pairs)
    if group is None:
        return np.bincount(codes, values, size)[None]
    return np.bincount(codes + size * group[pairs[:, 0]], values, size * (group[-1] + 1)).reshape(
        -1, size
    )


def edge_type_totals(graph: RoiGraph, values: np.ndarray | None = None) -> np.ndarray:
    """(edge type,) `edge_type_counts` of a whole ROI."""
    return edge_type_counts(graph.label, graph.pairs(), len(graph.labels), values)[0]


def expected_counts(counts: np.ndarray, n_labels: int) -> np.ndarray:
    """(group, edge type) edges if they were rewired at random, each label keeping its edge ends."""
    low, high = edge_type_labels(n_labels)
    ends = np.array(
        [np.bincount(low, own, n_labels) + np.bincount(high, own, n_labels) for own in counts]
    )
    return (
        ends[:, low] * ends[:, high] / ends.sum(axis=1, keepdims=True).clip(1) / (1 + (low == high))
    )
