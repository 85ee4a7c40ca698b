"""One Cox model for each of thousands of features, all fitted at once."""

import numpy as np

from cellecm_core.stats.cox_likelihood import RiskSets

_CHUNK_VALUES = 60_000
_MOST_STEPS = 60
_LONGEST_STEP = 1.5
_TOLERANCE = 1e-13
# Per standard deviation. Beyond it the feature orders the events perfectly, and has no estimate.
_DIVERGED = 12


def cox_screen(
    features: np.ndarray, time: np.ndarray, event: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's log hazard ratio and its standard error, with Efron's ties as in lifelines.

    features: (feature, patient). A patient with NaN is left out of that feature's model.
    covariates: (patient, covariate), complete, and part of every model.
    Both results are NaN for a feature that is constant, or whose likelihood has no maximum.
    """
    order = np.argsort(time, kind="stable")
    risk_sets = RiskSets(time[order], event[order].astype(bool))
    features, covariates = features[:, order], _independent(covariates[order])
    present = np.isfinite(features)
    size = present.sum(axis=1, keepdims=True).clip(1)
    centred = np.where(present, features, 0.0)
    magnitude = np.abs(centred).max(axis=1, initial=0)
    centred = (centred - centred.sum(axis=1, keepdims=True) / size) * present
    spread = np.sqrt(np.square(centred).sum(axis=1) / size[:, 0])
    usable = np.flatnonzero((spread > 1e-12 * magnitude) & present[:, risk_sets.rows].any(axis=1))
    effect, error = np.full((2, len(features)), np.nan)
    per_chunk = max(1, _CHUNK_VALUES // (len(time) * (1 + len(covariates))))
    for rows in np.split(usable, range(per_chunk, len(usable), per_chunk)):
        terms = np.empty((len(rows), 1 + len(covariates), len(time)))
        terms[:, 0], terms[:, 1:] = centred[rows] / spread[rows, None], covariates
        effect[rows], error[rows] = _newton(terms, present[rows], risk_sets) / spread[rows]
    return effect, error


def _independent(covariates: np.ndarray) -> np.ndarray:
    """(term, patient): uncorrelated terms of deviation 1 that span the covariates."""
    varying = covariates[:, np.ptp(covariates, axis=0) > 0]
    axes, lengths, _ = np.linalg.svd((varying - varying.mean(0)) / varying.std(0), False)
    return axes[:, lengths > 1e-8].T * np.sqrt(len(covariates))


def _newton(terms: np.ndarray, present: np.ndarray, sets: RiskSets) -> np.ndarray:
    """(2, model): the first coefficient and its error. `terms` is (model, term, patient)."""
    counted = present[:, sets.rows].astype(float)
    gone = sets.gone(counted)
    coefficients, step = np.zeros((2, *terms.shape[:2]))
    best, result = np.full(len(terms), -np.inf), np.full((2, len(terms)), np.nan)
    active = np.arange(len(terms))
    for _ in range(_MOST_STEPS):
        own = terms[active], present[active], counted[active], gone[active]
        likelihood, gradient, information = sets.derivatives(coefficients[active], *own)
        # A covariate may be constant among the patients who have this feature.
        covariance = np.linalg.inv(information + 1e-11 * np.eye(terms.shape[1]))
        full = (covariance @ gradient[..., None])[..., 0]
        overshot = ~(likelihood >= best[active] - 1e-9)
        done = ((full * gradient).sum(axis=1) < _TOLERANCE) & ~overshot
        result[:, active[done]] = coefficients[active[done], 0], np.sqrt(covariance[done, 0, 0])
        full /= np.abs(full).max(axis=1, keepdims=True).clip(_LONGEST_STEP) / _LONGEST_STEP
        step[active] = np.where(overshot[:, None], step[active] / 2, full)
        coefficients[active] += np.where(overshot[:, None], -1, 1) * step[active]
        best[active] = np.where(overshot, best[active], likelihood)
        active = active[~done & (np.abs(coefficients[active, 0]) < _DIVERGED)]
        if not len(active):
            break
    return np.where(result[1] < _DIVERGED, result, np.nan)
