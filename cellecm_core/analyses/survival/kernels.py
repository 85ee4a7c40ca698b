"""The sparse parts of SAG pooling and of dropout, as single passes over an undirected edge list."""

import math

import numba
import numpy as np

from cellecm_core.stats.narrow_tables import kernel


@kernel
def neighbour_sum(x: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    out = np.zeros_like(x)
    for edge in range(len(pairs)):
        for side in range(2):
            source, target = x[pairs[edge, side]], out[pairs[edge, 1 - side]]
            for k in range(len(source)):
                target[k] += source[k]
    return out


@kernel
def graph_sum(x: np.ndarray, starts: np.ndarray) -> np.ndarray:
    out = np.zeros((len(starts) - 1, x.shape[1]), x.dtype)
    for graph in range(len(out)):
        total = out[graph]
        for node in range(starts[graph], starts[graph + 1]):
            row = x[node]
            for k in range(len(row)):
                total[k] += row[k]
    return out


@numba.njit(nogil=True, cache=True)
def top_share(score: np.ndarray, starts: np.ndarray, ratio: float) -> np.ndarray:
    """A mask of each graph's ceil(ratio * size) best nodes; of equals, the earlier ones."""
    kept = np.zeros(len(score), np.bool_)
    for graph in range(len(starts) - 1):
        own = score[starts[graph] : starts[graph + 1]]
        wanted = math.ceil(ratio * len(own))
        lowest = np.partition(own, len(own) - wanted)[len(own) - wanted]
        ties = wanted - np.count_nonzero(own > lowest)
        for node in range(len(own)):
            tied = own[node] == lowest and ties > 0
            kept[starts[graph] + node] = tied or own[node] > lowest
            ties -= tied
    return kept


@kernel
def surviving_edges(
    pairs: np.ndarray, weight: np.ndarray, renumbered: np.ndarray, alive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `alive` edges whose two nodes have a new number, not -1, under those numbers."""
    kept, kept_weight = (
        np.empty((len(pairs) + 1, 2), np.int32),
        np.empty(len(pairs) + 1, np.float32),
    )
    count = 0
    for edge in range(len(pairs)):
        one, other = renumbered[pairs[edge, 0]], renumbered[pairs[edge, 1]]
        kept[count, 0], kept[count, 1], kept_weight[count] = one, other, weight[edge]
        count += (one >= 0) & (other >= 0) & alive[edge]
    return kept[:count], kept_weight[:count]
