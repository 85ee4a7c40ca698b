"""Cox regression for inference, with Efron's ties as in R's survival: estimates and their tests."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from cellecm_core.stats.cox_likelihood import RiskSets

_MOST_STEPS = 60
_TOLERANCE = 1e-10
# Per standard deviation. A ratio this large is on its way to 0 or infinity.
_DIVERGED_LOG_RATIO = 8


class _Likelihood:
    """Of one model's (patient, term) values."""

    def __init__(self, x: np.ndarray, time: np.ndarray, event: np.ndarray) -> None:
        order = np.lexsort((~event, time))
        self.x, self.sets = x[order], RiskSets(time[order], event[order])
        self._ones = np.ones((1, len(self.sets.rows)))
        self._gone = self.sets.gone(self._ones)

    def terms(
        self, coefficients: np.ndarray, weights: np.ndarray | float = 1
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, the score and the information, as sums over weighted events."""
        everyone, weights = np.ones(len(self.x), bool), weights * self._ones
        value, score, information = self.sets.derivatives(
            coefficients[None], self.x.T[None], everyone, weights, self._gone
        )
        return float(value[0]), score[0], information[0]

    def died_before(self) -> np.ndarray:
        """By event: one less the Kaplan-Meier estimate just before its time."""
        survival = np.r_[1, np.cumprod(1 - 1 / (len(self.x) - self.sets.rows))]
        return 1 - survival[self.sets.first]


@dataclass(frozen=True, eq=False)
class CoxFit:
    """By term, NaN where it diverges or the terms before it determine it: `log_ratio`, its
    `covariance`, and the score and its variance for a log ratio that drifts with time.
    """

    log_ratio: np.ndarray
    covariance: np.ndarray
    log_likelihood: float
    drift: np.ndarray
    drift_covariance: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    def wald_p(self, terms: slice, variance: float = 1) -> float:
        """That these terms are all 0, with their covariance multiplied by `variance`."""
        return _chi_square_p(self.log_ratio[terms], variance * self.covariance[terms, terms])

    def proportional_p(self, terms: slice) -> float:
        """That their hazard ratios are constant: the score test of Grambsch and Therneau, on the
        Kaplan-Meier time scale.
        """
        return _chi_square_p(self.drift[terms], self.drift_covariance[terms, terms])


def cox_fit(features: np.ndarray, time: np.ndarray, event: np.ndarray) -> CoxFit:
    """`features` are (patient, term), with no blanks."""
    size, event = features.shape[1], np.asarray(event, bool)
    log_ratio, drift = np.full((2, size), np.nan)
    covariance, drift_covariance = np.full((2, size, size), np.nan)
    if not event.any():
        return CoxFit(log_ratio, covariance, 0.0, drift, drift_covariance)
    used = np.flatnonzero(independent_columns(features))
    spread = features[:, used].std(axis=0)
    likelihood = _Likelihood((features - features.mean(axis=0))[:, used] / spread, time, event)
    best = _maximum(likelihood)
    value, _, information = likelihood.terms(best)
    # The floor gives a term without information a vast error, where a pseudo-inverse gives none.
    inverse = np.linalg.inv(information + 1e-9 * np.eye(len(used)))
    when = likelihood.died_before()
    when -= when.mean()
    (_, trend, cross), square = likelihood.terms(best, when), likelihood.terms(best, when**2)[2]

    finite = np.abs(best) + np.sqrt(np.abs(np.diag(inverse))) < _DIVERGED_LOG_RATIO
    finite_pairs, pairs = np.where(np.outer(finite, finite), 1, np.nan), np.ix_(used, used)
    log_ratio[used], drift[used] = np.where(finite, best / spread, np.nan), trend
    covariance[pairs] = finite_pairs * inverse / np.outer(spread, spread)
    drift_covariance[pairs] = finite_pairs * (square - cross @ inverse @ cross)
    return CoxFit(log_ratio, covariance, value, drift, drift_covariance)


def independent_columns(features: np.ndarray) -> np.ndarray:
    """Whether each column varies in a way that those before it do not explain."""
    basis, kept = np.full((len(features), 1), len(features) ** -0.5), []
    for column in features.T.astype(float):
        rest = column - basis @ (basis.T @ column)
        kept.append(np.linalg.norm(rest) > 1e-7 * np.linalg.norm(column))
        if kept[-1]:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return np.array(kept, bool)


def _maximum(likelihood: _Likelihood) -> np.ndarray:
    """Newton's method, halving any step that goes downhill."""
    best = step = np.zeros(likelihood.x.shape[1])
    reached = -np.inf
    for _ in range(_MOST_STEPS):
        value, score, information = likelihood.terms(best + step)
        if value < reached - _TOLERANCE:
            step = step / 2
            continue
        best, gain, reached = best + step, value - reached, value
        if gain < _TOLERANCE or not len(best):
            break
        step = np.linalg.lstsq(information, score)[0]
        step /= max(1, np.abs(step).max() / 3)
    return best


def _chi_square_p(estimate: np.ndarray, covariance: np.ndarray) -> float:
    usable = len(estimate) and np.isfinite(covariance).all()
    if (
        not usable
        or np.linalg.eigvalsh(covariance).min() < 1e-12 * np.abs(covariance).max() + 1e-30
    ):
        return np.nan
    return float(chdtrc(len(estimate), estimate @ np.linalg.solve(covariance, estimate)))
