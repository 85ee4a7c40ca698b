"""Dividing numbers into groups that are as equal in size as their ties allow."""

import numpy as np


def balanced_cuts(values: np.ndarray, parts: int) -> np.ndarray:
    """Rising upper bounds of all groups but the last. Without ties they are the quantiles.

    Equal values stay together, so there are fewer groups where there are few different values.
    """
    distinct, counts = np.unique(values, return_counts=True)
    parts = min(parts, len(distinct))
    if parts < 2:
        return distinct[:0]
    quantiles, below = np.quantile(values, np.arange(1, parts) / parts), np.cumsum(counts)
    # cost[i] is the least sum of squared sizes of the groups so far, the last ending at value i.
    cost, previous = below**2.0, []
    for quantile in quantiles:
        nearest = np.searchsorted(distinct, quantile, "right") - 1
        cost = cost + (np.arange(len(distinct)) != nearest) / parts  # This only settles a draw.
        options = [cost[:end] + (below[end] - below[:end]) ** 2 for end in range(1, len(distinct))]
        previous.append([0, *(int(own.argmin()) for own in options)])
        cost = np.array([np.inf, *map(np.min, options)])
    ends = [len(distinct) - 1]
    for choices in reversed(previous):
        ends.append(choices[ends[-1]])
    last = np.array(ends[:0:-1])
    fits = (distinct[last] <= quantiles) & (quantiles < distinct[last + 1])
    return np.where(fits, quantiles, distinct[last])
