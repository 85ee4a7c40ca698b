"""Observed against expected, on a log scale."""

import numpy as np

LOWEST_EFFECT = -3


def enrichment(
    observed: np.ndarray, expected: np.ndarray | float = 1.0, prior: float = 0
) -> np.ndarray:
    """log2(observed / expected), with a floor: none scores the same whatever was expected.

    prior: added to both counts, which draws a model's input towards 0 where they are small. It
        biases a test between groups, so those take none.
    """
    return np.log2(np.maximum((observed + prior) / (expected + prior), 2.0**LOWEST_EFFECT))
