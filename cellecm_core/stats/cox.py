"""Ridge Cox regression, for the hundreds of small fits inside cross-validation."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cellecm_core.stats.scaling import standardised, standardiser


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
    features: np.ndarray, time: np.ndarray, event: np.ndarray, ridge: float = 1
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
        value = (log_at_risk - log_hazard)[event].sum() + ridge / 2 * coefficients @ coefficients
        return value, excess @ x + ridge * coefficients

    best = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B")
    return CoxModel(scale, best.x, -float(best.fun))
