"""How well two labelings of the same items agree, whatever their numbering."""

import numpy as np


def contingency(
    first: np.ndarray, second: np.ndarray, shape: tuple[int, int] | None = None
) -> np.ndarray:
    """Counts for each pair of whole-number labels."""
    shape = shape or (int(first.max()) + 1, int(second.max()) + 1)
    slots = np.ravel_multi_index((first, second), shape)
    return np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)


def jaccard_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair of labels: the items that have both, over those that have either."""
    shared = contingency(first, second)
    either = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    return shared / np.maximum(either, 1)


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    table = contingency(first, second).astype(float)
    both, rows, columns, every = (
        np.sum(counts * (counts - 1))
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = rows * columns / max(every, 1)
    room = (rows + columns) / 2 - chance
    return float((both - chance) / room) if room else 1.0


def normalised_mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Normalised by the arithmetic mean of the two entropies."""
    table = contingency(first, second) / len(first)
    joint, rows, columns = (
        -np.sum(shares[shares > 0] * np.log(shares[shares > 0]))
        for shares in (table, table.sum(axis=1), table.sum(axis=0))
    )
    total = rows + columns
    return float(2 * (total - joint) / total) if total > 1e-12 else 1.0
