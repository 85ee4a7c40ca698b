"""Folding findings that say the same thing under the strongest of them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.family import Reading

LEAST_CORRELATION = 0.6


def fold(values: np.ndarray, readings: Sequence[Reading]) -> np.ndarray:
    """For (finding, subject) values, the strongest first: the finding that each folds under.

    That is itself, or else the first unfolded one that shares a topic with it and ranks the
    subjects alike, or the other way round. Correlation alone would not do: with few subjects any
    two clear differences correlate.
    """
    ranks = pd.DataFrame(values.T).rank().to_numpy().T
    under = np.arange(len(values))
    heads_of: dict[str, list[int]] = {}
    for finding, own in enumerate(readings):
        heads = sorted(
            {head for topic in own.topics + own.follows for head in heads_of.get(topic, ())}
        )
        alike = np.abs(_correlations(ranks[heads], ranks[finding])) >= LEAST_CORRELATION
        if alike.any():
            under[finding] = heads[alike.argmax()]
        for topic in () if alike.any() else own.topics:
            heads_of.setdefault(topic, []).append(finding)
    return under


def _correlations(rows: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each over the subjects that both have."""
    both = np.isfinite(rows) & np.isfinite(other)
    a, b = (np.where(both, one, 0) for one in (rows, other))
    n = both.sum(axis=1, keepdims=True).clip(1)
    a, b = ((one - one.sum(axis=1, keepdims=True) / n) * both for one in (a, b))
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)).clip(1e-12)
