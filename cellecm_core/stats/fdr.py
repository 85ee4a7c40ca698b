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


def q_by_family(p: np.ndarray, family: np.ndarray) -> np.ndarray:
    """Weighted Benjamini-Hochberg, in which each family has an equal part of the error rate.

    No q is lower than within its family alone. Otherwise many findings in a large family would
    carry any p of a small one along.
    """
    tested = np.isfinite(p)
    families = [tested & (family == one) for one in np.unique(family[tested])]
    weighted, alone = np.full((2, len(p)), np.nan)
    for own in families:
        weighted[own] = p[own] * own.sum() * len(families) / tested.sum()
        alone[own] = benjamini_hochberg(p[own])
    return np.maximum(benjamini_hochberg(weighted), alone).clip(max=1)
