"""Precision weights: a subject measured on few cells or contacts counts for less."""

import numpy as np

from cellecm_core.stats.linear import fit_linear

# Without a log scale, counting noise cannot be judged: a tenth of the usual size counts half.
_SMALL_SHARE = 0.1


def precision_weights(
    values: np.ndarray,
    sizes: np.ndarray,
    terms: np.ndarray,
    blocks: np.ndarray | None,
    *,
    is_log: bool,
) -> np.ndarray:
    """(feature, unit) 1 / (1 + k / size): subjects differ, and small samples add to that.

    The natural log of a count has the variance 1 / size. So k is the size at which that equals
    the features' median variance: where subjects differ much, all count alike. It is at most the
    median size, lest one large sample decide alone.
    """
    sizes = np.where(np.isfinite(values), sizes, np.inf)
    usual = np.median(sizes[np.isfinite(sizes)])
    if not is_log:
        return 1 / (1 + _SMALL_SHARE * usual / sizes)
    variances = fit_linear(values * np.log(2), terms, blocks=blocks).variance
    known = variances[np.isfinite(variances)]
    k = 1 / max(np.median(known) if len(known) else 0, 1 / usual)
    return 1 / (1 + k / sizes)
