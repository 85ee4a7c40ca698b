"""Precision weights: a subject measured on few cells or contacts counts for less."""

import numpy as np

from cellecm_core.stats.linear import fit_linear

_SAMPLED_FEATURES = 150
_PRIOR_DF = 4
# The sizes k that are tried, as multiples of the median size.
_HALVING_SIZES = np.array([0, 0.02, 0.1, 0.5, 2, 10, 100])


def precision_weights(
    values: np.ndarray, sizes: np.ndarray, terms: np.ndarray, blocks: np.ndarray | None
) -> np.ndarray:
    """(feature, unit) 1 / (1 + k / size): subjects differ, and small samples add to that.

    The size k at which both causes are equal is one for all features: the likeliest.
    """
    sizes = np.where(np.isfinite(values), sizes, np.inf)
    rows = slice(None, None, -(-len(values) // _SAMPLED_FEATURES))

    def misfit(k: float) -> float:
        """Minus twice the restricted log-likelihood, each feature's own scale integrated out."""
        variances = 1 + k / sizes[rows]
        fit = fit_linear(values[rows], terms, 1 / variances, blocks)
        if not (usable := fit.variance > 1e-18).any():
            return 0.0
        variance, df = fit.variance[usable], fit.df[usable]
        prior = _PRIOR_DF * np.exp(np.log(variance).mean())
        scales = (_PRIOR_DF + df) * np.log(prior + df * variance) - _PRIOR_DF * np.log(prior)
        return float(np.log(variances[usable]).sum() + (fit.log_det[usable] + scales).sum())

    candidates = np.median(sizes[np.isfinite(sizes)]) * _HALVING_SIZES
    return 1 / (1 + min(candidates, key=misfit) / sizes)
