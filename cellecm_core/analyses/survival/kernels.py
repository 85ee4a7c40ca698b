"""The sparse parts of GINE and SAG pooling, as single passes over an undirected edge list.

PyG makes several (edge, feature) tensors for each layer; these make none.
"""

import math

import numba
import numpy as np

_kernel = numba.njit(nogil=True, cache=True, fastmath=True)


@_kernel
def gine_sum(
    x: np.ndarray, pairs: np.ndarray, weight: np.ndarray, slope: np.ndarray, offset: np.ndarray
) -> np.ndarray:
    """x[i] + the sum over neighbours j of relu(x[j] + weight * slope + offset)."""
    out, zero = x.copy(), np.float32(0)
    for edge in range(len(pairs)):
        for side in range(2):
            source, target = x[pairs[edge, side]], out[pairs[edge, 1 - side]]
            own = weight[edge]
            for k in range(len(slope)):
                target[k] += max(source[k] + own * slope[k] + offset[k], zero)
    return out


@_kernel
def gine_sum_gradients(
    grad: np.ndarray,
    x: np.ndarray,
    pairs: np.ndarray,
    weight: np.ndarray,
    slope: np.ndarray,
    offset: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For x through the messages alone, which summed is the offset's too; and for the slope."""
    grad_x, grad_slope, zero = np.zeros_like(x), np.zeros_like(slope), np.float32(0)
    for edge in range(len(pairs)):
        for side in range(2):
            source, into = x[pairs[edge, side]], grad_x[pairs[edge, side]]
            arriving, own = grad[pairs[edge, 1 - side]], weight[edge]
            for k in range(len(slope)):
                passed = arriving[k] * np.float32(source[k] + own * slope[k] + offset[k] > zero)
                into[k] += passed
                grad_slope[k] += own * passed
    return grad_x, grad_slope


@_kernel
def neighbour_sum(x: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    out = np.zeros_like(x)
    for edge in range(len(pairs)):
        for side in range(2):
            source, target = x[pairs[edge, side]], out[pairs[edge, 1 - side]]
            for k in range(len(source)):
                target[k] += source[k]
    return out


@_kernel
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


@_kernel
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
