"""Counting contacts between labels, for many label draws at once."""

import numba
import numpy as np
from scipy import sparse

# A pass over the label pairs beats a pass over a node's edges up to this many pairs per edge.
_PAIRS_PER_EDGE = 12
_MOST_BYTE_DEGREE = 255


def contacts(
    neighbours: sparse.csr_array,
    sources: np.ndarray,
    targets: np.ndarray,
    sizes: tuple[int, int],
    at_least: int = 0,
) -> np.ndarray:
    """(A, B, draw): edges from label A to label B, or A nodes with `at_least` B neighbours.

    neighbours: (source, target). sources, targets: uint8 (node, draw) labels below `sizes`.
    """
    totals = np.zeros((*sizes, sources.shape[1]), np.int32)
    degrees = np.diff(neighbours.indptr)
    few_labels = sizes[0] * sizes[1] * np.count_nonzero(degrees) <= _PAIRS_PER_EDGE * degrees.sum()
    kernel = _by_label if few_labels and degrees.max() <= _MOST_BYTE_DEGREE else _by_edge
    starts, others = (ids.astype(np.uint32) for ids in (neighbours.indptr, neighbours.indices))
    kernel(starts, others, sources, targets, at_least, totals)
    return totals


@numba.njit(nogil=True, cache=True)
def label_counts(labels: np.ndarray, size: int) -> np.ndarray:
    """(label, draw) nodes."""
    counts = np.zeros((size, labels.shape[1]), np.int32)
    for node in range(len(labels)):
        row = labels[node]
        for draw in range(len(row)):
            counts[row[draw], draw] += 1
    return counts


@numba.njit(nogil=True, cache=True)
def _by_label(
    starts: np.ndarray,
    others: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    at_least: int,
    totals: np.ndarray,
) -> None:
    width = sources.shape[1]
    found = np.empty(width, np.uint8)
    for node in range(len(sources)):
        if starts[node] == starts[node + 1]:
            continue
        own = sources[node]
        for b in range(totals.shape[1]):
            found[:] = 0
            for edge in range(starts[node], starts[node + 1]):
                theirs = targets[others[edge]]
                for draw in range(width):
                    found[draw] += np.uint8(theirs[draw] == np.uint8(b))
            if at_least:
                for draw in range(width):
                    found[draw] = found[draw] >= np.uint8(at_least)
            for a in range(totals.shape[0]):
                total = totals[a, b]
                for draw in range(width):
                    total[draw] += found[draw] * np.uint8(own[draw] == np.uint8(a))


@numba.njit(nogil=True, cache=True)
def _by_edge(
    starts: np.ndarray,
    others: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    at_least: int,
    totals: np.ndarray,
) -> None:
    width = sources.shape[1]
    nth = np.empty(width, np.int32)
    for node in range(len(sources)):
        own = sources[node]
        for edge in range(starts[node], starts[node + 1]):
            theirs = targets[others[edge]]
            if not at_least:
                for draw in range(width):
                    totals[own[draw], theirs[draw], draw] += 1
                continue
            # A node is counted once: at the neighbour that completes its quota of that label.
            nth[:] = 1
            for earlier in range(starts[node], edge):
                seen = targets[others[earlier]]
                for draw in range(width):
                    nth[draw] += seen[draw] == theirs[draw]
            for draw in range(width):
                totals[own[draw], theirs[draw], draw] += nth[draw] == at_least
