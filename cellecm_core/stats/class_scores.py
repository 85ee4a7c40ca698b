"""F1 and AUROC. They take thousands of bootstrap weights at once, which scikit-learn cannot."""

import numpy as np


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    """By class, of (..., true, predicted) counts; NaN for one neither there nor predicted."""
    totals = confusion.sum(axis=-1) + confusion.sum(axis=-2)
    return 2 * confusion.diagonal(axis1=-2, axis2=-1) / np.where(totals > 0, totals, np.nan)


def macro_f1(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of (draw, item) weights, over the classes that are true or predicted."""
    size = probabilities.shape[1]
    outcome = np.eye(size * size)[truth * size + probabilities.argmax(axis=1)]
    return np.nanmean(f1_scores((weights @ outcome).reshape(-1, size, size)), axis=1)


def auroc(positive: np.ndarray, score: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each row of (draw, item) weights; NaN where a class is absent."""
    weights = np.ones((1, len(score))) if weights is None else weights
    if positive.all() or not positive.any():
        return np.full(len(weights), np.nan)
    order = np.flatnonzero(~positive)[np.argsort(score[~positive])]
    below = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    under = below[:, score[order].searchsorted(score[positive], "left")]
    up_to = below[:, score[order].searchsorted(score[positive], "right")]
    own = weights[:, positive]
    return (own * (under + up_to) / 2).sum(axis=1) / own.sum(axis=1) / below[:, -1]


def macro_auroc(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each class against the rest, averaged."""
    return np.mean(
        [auroc(truth == one, probabilities[:, one], weights) for one in np.unique(truth)], 0
    )
