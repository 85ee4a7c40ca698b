"""Counting contacts between labels, for many label draws at once."""

import numba
import numpy as np

# A pass over the label pairs beats a pass over a node's edges up to this many pairs per edge.
_PAIRS_PER_EDGE = 12
_MOST_BYTE_DEGREE = 255


def add_contacts(
    starts: np.ndarray,
    others: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    at_least: int,
    totals: np.ndarray,
) -> None:
    """To int32 (A, B, draw): edges from label A to B, or A nodes with `at_least` B neighbours.

    starts, others: uint32 compressed rows of edges. sources, targets: uint8 (node, draw) labels.
    """
    degrees = np.diff(starts)
    pairs = totals.shape[0] * totals.shape[1] * np.count_nonzero(degrees)
    by_label = pairs <= _PAIRS_PER_EDGE * len(others) and degrees.max() <= _MOST_BYTE_DEGREE
    (_by_label if by_label else _by_edge)(starts, others, sources, targets, at_least, totals)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def against_observed(
    above: np.ndarray,
    below: np.ndarray,
    source_counts: np.ndarray,
    target_counts: np.ndarray,
    seen_above: np.ndarray,
    seen_below: np.ndarray,
    draws: int,
) -> np.ndarray:
    """(5, A, B) of the first `draws` that have both labels: how many, how many are at least and at
    most the observed fraction, and the sum of their deviations from it and of those squared.

    above: (A, B, draw). below: that, or (A, 1, draw). The counts are (label, draw).
    """
    sums = np.zeros((5, *seen_above.shape))
    for a in range(len(above)):
        for b in range(above.shape[1]):
            own_below, n, higher, lower = below[a, min(b, below.shape[1] - 1)], 0, 0, 0
            total, squares = 0.0, 0.0
            for draw in range(draws):
                is_valid = (source_counts[a, draw] > 0) & (target_counts[b, draw] > 0)
                # Cross-multiplied, so that a tie is never lost to rounding.
                excess = above[a, b, draw] * seen_below[a, b] - seen_above[a, b] * own_below[draw]
                n += is_valid
                higher += is_valid & (excess >= 0)
                lower += is_valid & (excess <= 0)
                deviation = is_valid * excess / (own_below[draw] * seen_below[a, b])
                total, squares = total + deviation, squares + deviation * deviation
            sums[0, a, b], sums[1, a, b], sums[2, a, b] = n, higher, lower
            sums[3, a, b], sums[4, a, b] = total, squares
    return sums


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
