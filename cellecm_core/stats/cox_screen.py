"""One Cox model for each of thousands of features, all fitted at once."""

import numpy as np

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
    risk_sets = _RiskSets(time[order], event[order].astype(bool))
    features, covariates = features[:, order], _independent(covariates[order])
    present = np.isfinite(features)
    size = present.sum(axis=1, keepdims=True).clip(1)
    centred = np.where(present, features, 0.0)
    magnitude = np.abs(centred).max(axis=1, initial=0)
    centred = (centred - centred.sum(axis=1, keepdims=True) / size) * present
    spread = np.sqrt(np.square(centred).sum(axis=1) / size[:, 0])
    usable = np.flatnonzero((spread > 1e-12 * magnitude) & (present & risk_sets.event).any(axis=1))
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


class _RiskSets:
    """Of patients sorted by time. `first` and `after` bound those tied with each event."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.event, self.rows = event, np.flatnonzero(event)
        event_time = time[event]
        self.at_risk_from = np.searchsorted(time, event_time)
        self.first, self.after = (
            np.searchsorted(event_time, event_time, side) for side in ("left", "right")
        )
        self.events_until = np.searchsorted(event_time, time, "right")
        self.has_ties = bool((self.after - self.first > 1).any())

    def tied_sums(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of the (..., event) values at its time."""
        running = _running(values)
        return running[..., self.after] - running[..., self.first]

    def sums(self, values: np.ndarray, gone: np.ndarray) -> np.ndarray:
        """Of (..., patient) values over each risk set, less the `gone` share of its ties."""
        at_risk = np.cumsum(values[..., ::-1], axis=-1)[..., -1 - self.at_risk_from]
        return at_risk - gone * self.tied_sums(values[..., self.rows]) if self.has_ties else at_risk


def _running(values: np.ndarray) -> np.ndarray:
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


def _newton(terms: np.ndarray, present: np.ndarray, sets: _RiskSets) -> np.ndarray:
    """(2, model): the first coefficient and its error. `terms` is (model, term, patient)."""
    counted = present[:, sets.rows].astype(float)
    before = _running(counted)
    gone = (before[:, :-1] - before[:, sets.first]) / sets.tied_sums(counted).clip(1) * counted
    coefficients, step = np.zeros((2, *terms.shape[:2]))
    best, result = np.full(len(terms), -np.inf), np.full((2, len(terms)), np.nan)
    active = np.arange(len(terms))
    for _ in range(_MOST_STEPS):
        own = terms[active], present[active], counted[active], gone[active]
        likelihood, gradient, information = _derivatives(coefficients[active], *own, sets)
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


def _derivatives(
    coefficients: np.ndarray,
    terms: np.ndarray,
    present: np.ndarray,
    counted: np.ndarray,
    gone: np.ndarray,
    sets: _RiskSets,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The partial log-likelihood, its gradient and its negative Hessian, for each model."""
    log_hazard = (coefficients[:, None] @ terms)[:, 0]
    hazard = np.exp(log_hazard) * present
    at_risk = np.where(counted > 0, sets.sums(hazard, gone), 1)
    inverse = counted / at_risk
    means = sets.sums(terms * hazard[:, None], gone[:, None]) * inverse[:, None]
    exposure = _running(inverse)[:, sets.events_until]
    if sets.has_ties:
        exposure[:, sets.rows] -= sets.tied_sums(gone * inverse)
    expected = hazard * exposure
    gradient = (terms @ (sets.event * present - expected)[..., None])[..., 0]
    information = (terms * expected[:, None]) @ terms.mT - means @ means.mT
    likelihood = ((log_hazard[:, sets.rows] - np.log(at_risk)) * counted).sum(axis=1)
    return likelihood, gradient, information
