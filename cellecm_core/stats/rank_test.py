"""A rank test for subjects that are paired, unpaired or some of each.

The statistic is the signed-rank sum of the pairs plus the rank sum of the rest. With one kind of
subject it is Wilcoxon's signed-rank test or the Mann-Whitney test.
"""

import math
from functools import lru_cache

import numpy as np

MOST_EXACT_SUBJECTS = 30


def rank_test(
    differences: np.ndarray, reference: np.ndarray, other: np.ndarray
) -> tuple[float, float]:
    """The two-sided p, and the smallest p that these subjects could have given.

    differences: of the paired subjects. reference, other: values of the unpaired ones.
    """
    differences = differences[differences.round(12) != 0]
    signed = _doubled_ranks(np.abs(differences))
    pooled = _doubled_ranks(np.concatenate([other, reference]))
    n, m = len(other), len(reference)
    statistic = int(signed[differences > 0].sum() + pooled[:n].sum())
    smallest = min(1.0, 2 / (2 ** len(signed) * math.comb(n + m, n)))
    if max(len(signed), n + m) <= MOST_EXACT_SUBJECTS:
        chances = _exact_null(tuple(np.sort(signed).tolist()), tuple(np.sort(pooled).tolist()), n)
        tail = min(chances[: statistic + 1].sum(), chances[statistic:].sum())
        return min(1.0, 2 * float(tail)), smallest
    mean = signed.sum() / 2 + n * (n + m + 1)
    variance = np.square(signed).sum() / 4 + (n * m / (n + m - 1) * pooled.var() if n * m else 0)
    excess = max(abs(statistic - mean) - 1, 0)  # Half a rank corrects for continuity.
    return (math.erfc(excess / math.sqrt(2 * variance)) if variance else 1.0), smallest


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Twice the mid-ranks, which makes them whole numbers."""
    values = values.round(12)
    ordered = np.sort(values)
    return ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1


@lru_cache(maxsize=4096)
def _exact_null(signed: tuple[int, ...], pooled: tuple[int, ...], n: int) -> np.ndarray:
    """The chance of each value of the statistic, ties included."""
    ways = np.zeros((n + 1, sum(signed) + sum(pooled) + 1))
    ways[0, 0] = 1
    for rank in pooled:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    sums = ways[n]
    for rank in signed:
        sums[rank:] += sums[:-rank].copy()
    return sums / sums.sum()
