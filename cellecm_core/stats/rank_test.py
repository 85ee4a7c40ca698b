"""A rank test for subjects that are paired, unpaired or some of each.

The statistic is the signed-rank sum of the pairs plus the rank sum of the rest. With one kind of
subject it is Wilcoxon's signed-rank test or the Mann-Whitney test.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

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


def rank_shift(
    differences: np.ndarray, reference: np.ndarray, other: np.ndarray, alpha: float
) -> tuple[float, float, float]:
    """The shift at which `rank_test` sees no difference (Hodges-Lehmann), and its interval.

    The statistic counts the shifts below that exceed 0, so the interval is a pair of them. It is
    endless where these subjects can give no p under `alpha`.
    """
    pairs, n, m = len(differences), len(other), len(reference)
    averages = (differences[:, None] + differences)[np.triu_indices(pairs)] / 2
    shifts = np.sort(np.concatenate([averages, (other[:, None] - reference).ravel()]))
    if max(pairs, n + m) <= MOST_EXACT_SUBJECTS:
        ranks = (tuple(range(1, size + 1)) for size in (pairs, n + m))
        chances = _exact_null(next(ranks), next(ranks), n)[n * (n + 1) // 2 :]
        outside = int((chances.cumsum() < alpha / 2).sum())
    else:
        variance = pairs * (pairs + 1) * (2 * pairs + 1) / 24 + n * m * (n + m + 1) / 12
        outside = math.ceil(len(shifts) / 2 - 0.5 + ndtri(alpha / 2) * math.sqrt(variance))
    low, high = (shifts[outside - 1], shifts[-outside]) if outside > 0 else (-np.inf, np.inf)
    return float(np.median(shifts)), low, high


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
