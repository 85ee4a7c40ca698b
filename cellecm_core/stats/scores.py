"""How well risks rank patients. A higher risk should mean an earlier event."""

import numpy as np

from cellecm_core.stats.class_scores import auroc

_RESAMPLES = 2000


def c_index(time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> float:
    """Harrell's concordance; NaN where no pair of patients can be ordered."""
    ordered = _ordered_pairs(time, event)
    return float(_agreement(risk)[ordered].mean()) if ordered.any() else np.nan


def paired_difference(
    time: np.ndarray,
    event: np.ndarray,
    fold: np.ndarray,
    risk: np.ndarray,
    reference: np.ndarray,
    seed: int,
) -> tuple[float, float]:
    """The mean over folds of `risk`'s c-index less `reference`'s, and its standard error from
    resampling the patients of each fold.
    """
    if np.array_equal(risk, reference):
        return 0.0, 0.0
    rng = np.random.default_rng(seed)
    differences = []
    for rows in (fold == name for name in np.unique(fold)):
        ordered = _ordered_pairs(time[rows], event[rows]).astype(float)
        if not ordered.any():
            continue
        gain = ordered * (_agreement(risk[rows]) - _agreement(reference[rows]))
        n = len(ordered)
        copies = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), _RESAMPLES)])
        won, pairs = (((copies @ matrix) * copies).sum(axis=1) for matrix in (gain, ordered))
        differences.append(won / np.maximum(pairs, 1))
    means = np.mean(differences, axis=0)
    return float(means[0]), float(means[1:].std())


def _ordered_pairs(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """[i, j] where i's event is known to precede j's."""
    outlived = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    return event[:, None] & outlived


def _agreement(risk: np.ndarray) -> np.ndarray:
    return (np.sign(risk[:, None] - risk) + 1) / 2


def label_auroc(short: np.ndarray, risk: np.ndarray) -> float:
    """Over the patients whose label is not NaN; NaN where a class is absent."""
    labelled = ~np.isnan(short)
    return float(auroc(short[labelled] == 1, risk[labelled])[0])


def can_be_ranked(time: np.ndarray, event: np.ndarray) -> bool:
    """Whether any patient's event is known to precede another's."""
    return bool(_ordered_pairs(time, event).any())
