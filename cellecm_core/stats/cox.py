"""Ridge Cox regression, for the hundreds of small fits inside cross-validation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from cellecm_core.stats.cox_screen import cox_screen
from cellecm_core.stats.scaling import standardised, standardiser

# Before any data, the features together are expected to spread the log hazard by this much.
_PRIOR_SD = 0.6


@dataclass(frozen=True, eq=False)
class CoxModel:
    """`coefficients` are per standard deviation of each feature."""

    scale: np.ndarray
    coefficients: np.ndarray
    log_likelihood: float

    def risk(self, features: np.ndarray) -> np.ndarray:
        """The log hazard ratio to the mean training patient."""
        return standardised(features, self.scale) @ self.coefficients


def fit_cox(
    features: np.ndarray, time: np.ndarray, event: np.ndarray, ridge: float | np.ndarray = 1
) -> CoxModel:
    """Maximises Breslow's partial log-likelihood less `ridge` / 2 x the squared coefficients."""
    scale = standardiser(features)
    order = np.argsort(time, kind="stable")
    x, time, event = standardised(features, scale)[order], time[order], event[order]
    first_tied, last_tied = np.searchsorted(time, time), np.searchsorted(time, time, "right") - 1

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_hazard = x @ coefficients
        log_at_risk = np.logaddexp.accumulate(log_hazard[::-1])[::-1][first_tied]
        log_baseline = np.logaddexp.accumulate(np.where(event, -log_at_risk, -np.inf))[last_tied]
        excess = np.exp(log_hazard + log_baseline) - event
        value = (log_at_risk - log_hazard)[event].sum() + (ridge * coefficients) @ coefficients / 2
        return value, excess @ x + ridge * coefficients

    best = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B")
    return CoxModel(scale, best.x, -float(best.fun))


def averaged_cox(
    features: np.ndarray, time: np.ndarray, event: np.ndarray, prior: np.ndarray
) -> CoxModel:
    """The Bayesian average of a ridge model of all features and a model of each feature alone.

    Ridge alone lets dozens of idle features drown the one that matters. `prior` sums to 1, and is
    each feature's part of the expected effect. Bayes factors are normal approximations.
    """
    variance = _PRIOR_SD**2
    together = fit_cox(features, time, event, ridge=1 / (variance * prior))
    x = standardised(features, together.scale)
    information = np.linalg.svdvals(x * np.sqrt(variance * prior)) ** 2 * event.mean()
    nothing = fit_cox(np.zeros((len(x), 1)), time, event).log_likelihood
    for_together = together.log_likelihood - nothing - np.log1p(information).sum() / 2

    effect, error = cox_screen(x.T, time, event, x[:, :0])
    effect, error = np.nan_to_num(effect), np.nan_to_num(error, nan=1e3)
    kept = variance / (variance + error**2)
    for_each = (kept * (effect / error) ** 2 + np.log1p(-kept)) / 2 + np.log(prior)
    weights = softmax(np.r_[for_together, for_each])
    average = weights[0] * together.coefficients + weights[1:] * kept * effect
    return replace(together, coefficients=average)
