"""Whether an out-of-fold risk adds to what is known: one estimate, its interval and its test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from cellecm_core.stats.cox_inference import cox_fit
from cellecm_core.stats.kaplan_meier import CROSS_VALIDATION_VARIANCE, Z_95

LEVEL = 0.05
# Concordance is a mean over pairs, which this many patients settle.
_MOST_PAIRED = 600


@dataclass(frozen=True)
class AddedRisk:
    """All are NaN where nothing can be estimated.

    ratio: the hazard ratio per standard deviation of the risk, and the ends of its 95% interval.
    gain: what those two ends would add to the c-index.
    p: under `LEVEL` exactly where both intervals lie above no effect. A risk that points the wrong
        way is no finding, and has 1.
    """

    ratio: tuple[float, float, float] = (np.nan, np.nan, np.nan)
    gain: tuple[float, float] = (np.nan, np.nan)
    p: float = np.nan


def added_risk(
    risk: np.ndarray, known: np.ndarray, time: np.ndarray, event: np.ndarray
) -> AddedRisk:
    """By a Cox model of the risk and the (patient, term) values that are `known`."""
    if not event.any() or not risk.std():
        return AddedRisk()
    risk = (risk - risk.mean()) / risk.std()
    fit = cox_fit(np.column_stack([known, risk]), time, event)
    estimate, error = fit.log_ratio[-1], fit.error[-1] * np.sqrt(CROSS_VALIDATION_VARIANCE)
    if np.isnan(estimate):
        return AddedRisk()
    low, high = estimate - Z_95 * error, estimate + Z_95 * error
    base = known @ np.nan_to_num(cox_fit(known, time, event).log_ratio)
    design = np.column_stack([np.ones(len(risk)), known])
    news = risk - design @ np.linalg.lstsq(design, risk)[0]
    gain = _concordance_gain(base, news, low), _concordance_gain(base, news, high)
    p = min(1.0, 2 * float(ndtr(-estimate / error)))
    return AddedRisk((np.exp(estimate), np.exp(low), np.exp(high)), gain, p)


def _concordance_gain(base: np.ndarray, news: np.ndarray, log_ratio: float) -> float:
    """If the log hazard is `base` + `log_ratio` x `news`: how much better it orders patients than
    `base` does, by Gönen and Heller's concordance. It takes the sign of `log_ratio`.
    """
    rows = np.s_[:: -(-len(base) // _MOST_PAIRED)]
    first, second = np.triu_indices(len(base[rows]), 1)
    old, change = (own[rows][first] - own[rows][second] for own in (base, log_ratio * news))
    gain = np.mean(expit(np.abs(old + change)) - expit(np.sign(old) * (old + change)))
    return float(np.sign(log_ratio) * max(gain, 1e-9))
