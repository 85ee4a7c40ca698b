"""The false discovery rate. Importing scipy.stats for it would slow each command."""

import numpy as np

ALPHA = 0.05


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """q values; NaN stays NaN and does not count as a test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
