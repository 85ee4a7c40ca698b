"""One linear model for many features, with their variances moderated (Smyth 2004, as in limma)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special

_ALIASED = 1e-9
# With no more degrees of freedom than this, a variance cannot show that it is below the usual.
_FEW_DF = 6


@dataclass(frozen=True, eq=False)
class Estimate:
    """(feature,) effects, their standard errors and degrees of freedom; NaN where there is none."""

    effect: np.ndarray
    se: np.ndarray
    df: np.ndarray

    @property
    def p(self) -> np.ndarray:
        return 2 * special.stdtr(self.df, -np.abs(self.effect / self.se))

    def margin(self, alpha: float) -> np.ndarray:
        """Half the width of the interval, which excludes 0 exactly where p < alpha."""
        return special.stdtrit(self.df, 1 - alpha / 2) * self.se

    @classmethod
    def combined(cls, parts: list[Self]) -> Self:
        """Independent estimates, by inverse variance. The error and its degrees of freedom allow
        for the weights being estimates too (Meier 1953).
        """
        if len(parts) == 1:
            return parts[0]
        precision = np.nan_to_num([part.se**-2 for part in parts])
        total = np.where(precision.any(axis=0), precision.sum(axis=0), np.nan)
        share, df = precision / total, np.nan_to_num([part.df for part in parts], nan=1)
        effect = (share * np.nan_to_num([part.effect for part in parts])).sum(axis=0)
        variance = (1 + 4 * (share * (1 - share) / df).sum(axis=0)) / total
        return cls(effect, np.sqrt(variance), 1 / (share**2 / df).sum(axis=0))


@dataclass(frozen=True, eq=False)
class LinearFit:
    """Of the last term. `effect` is NaN where the measured units cannot tell it from the others.

    unscaled: the effect's variance, if the residual `variance` were 1.
    robust_variance: the residual variance among the units, as much as each bears on the effect.
    """

    effect: np.ndarray
    unscaled: np.ndarray
    variance: np.ndarray
    robust_variance: np.ndarray
    df: np.ndarray

    def moderated(self, *, guarded: bool = False) -> Estimate:
        """Each variance is drawn towards those of the other features, as far as they agree.

        guarded: for measures of tissue, which are few, correlated and often all or nothing. The
            others then lend at most half a degree of freedom each, no variance falls below its
            own or its robust value, and one from few subjects is raised to the usual.
        """
        prior, prior_df = variance_prior(self.variance, self.df)
        if guarded:
            prior_df = min(prior_df, max(int((self.df > 0).sum()) - 1, 0) / 2)
        if np.isinf(prior_df):
            variance = np.full(len(self.df), prior)
        else:
            squares = self.df * np.nan_to_num(self.variance) + prior_df * prior
            variance = squares / np.where(self.df + prior_df > 0, self.df + prior_df, np.nan)
        if guarded:
            lowest = prior * _FEW_DF / np.maximum(self.df, _FEW_DF)
            variance = np.maximum(
                variance, np.max([self.variance, self.robust_variance, lowest], axis=0)
            )
        se = np.sqrt(variance * self.unscaled)
        known = (se > 0) & (self.df > 0)
        df = np.minimum(self.df + prior_df, self.df.sum())
        return Estimate(*(np.where(known, one, np.nan) for one in (self.effect, se, df)))


def fit_linear(
    values: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray | None = None,
    blocks: np.ndarray | None = None,
) -> LinearFit:
    """Weighted least squares of (feature, unit) values, NaN where missing, on (unit, term) terms.

    blocks: (unit,) each block, such as a pair, has an intercept of its own; else all share one.
    """
    measured = np.isfinite(values)
    weights = measured * (1.0 if weights is None else np.nan_to_num(weights))
    n_units, size = terms.shape
    block = np.zeros(n_units, int) if blocks is None else np.unique(blocks, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(n_units), (np.arange(n_units), block)))
    totals = weights @ members
    shares = 1 / np.where(totals > 0, totals, np.inf)

    def centred(rows: np.ndarray) -> np.ndarray:
        return rows - ((weights * rows) @ members * shares)[:, block]

    # Intercepts are absorbed and not fitted, so that a hundred pairs cost no more than one.
    terms = terms - terms.mean(axis=0)
    y = centred(np.where(measured, values, 0))
    products = (terms[:, :, None] * terms[:, None]).reshape(n_units, -1)
    normal = (weights @ products).reshape(-1, size, size)
    lengths = normal.diagonal(axis1=1, axis2=2).copy()
    sums = np.stack([weights @ (members * term[:, None]) for term in terms.T], axis=1)
    normal -= (sums * shares[:, None]) @ sums.transpose(0, 2, 1)
    right = (weights * y) @ terms
    pivots = _eliminate(normal, right, lengths)
    fitted, n = np.isfinite(pivots), (weights > 0).sum(axis=1)
    df = n - (totals > 0).sum(axis=1) - fitted.sum(axis=1)
    coefficients = _substitute(normal, right, pivots)
    squares = weights * (y - centred(coefficients @ terms.T)) ** 2
    squares /= np.where(df > 0, df, np.nan)[:, None]
    # The part of the last term that the others do not explain is what the effect rests on.
    own_part = _substitute(normal, np.broadcast_to(np.eye(size)[-1], right.shape), pivots)
    bearing = weights * centred(own_part @ terms.T) ** 2 * np.where(fitted, pivots, np.nan)[:, -1:]
    return LinearFit(
        np.where(fitted, coefficients, np.nan)[:, -1],
        np.where(fitted, 1 / pivots, np.nan)[:, -1],
        squares.sum(axis=1),
        n * (bearing * squares).sum(axis=1),
        df,
    )


def variance_prior(variance: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """The scaled inverse chi-square that the variances came from, by the moments of their logs."""
    known = (df > 0) & np.isfinite(variance)
    variance, half = variance[known], df[known] / 2
    if len(variance) < 2:
        return 0.0, 0.0
    variance = np.maximum(variance, 1e-5 * (np.median(variance) or 1))
    logs = np.log(variance) - special.digamma(half) + np.log(half)
    excess = logs.var(ddof=1) - special.polygamma(1, half).mean()
    if excess <= 0:
        return float(variance.mean()), np.inf
    prior_half = _inverse_trigamma(excess)
    return np.exp(logs.mean() + special.digamma(prior_half)) / prior_half, 2 * prior_half


def _eliminate(normal: np.ndarray, right: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Gaussian elimination of all features' equations, in place. Returns (feature, term) pivots.

    That of a term which those before it already explain is infinite, so its coefficient is 0.
    """
    pivots = np.empty(right.shape)
    for at in range(right.shape[1]):
        own, later = normal[:, at, at], slice(at + 1, None)
        pivots[:, at] = np.where(own > _ALIASED * lengths[:, at], own, np.inf)
        factors = normal[:, later, at] / pivots[:, at, None]
        normal[:, later, later] -= factors[:, :, None] * normal[:, None, at, later]
        right[:, later] -= factors * right[:, at, None]
    return pivots


def _substitute(upper: np.ndarray, right: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    solution = np.zeros(right.shape)
    for at in reversed(range(right.shape[1])):
        solution[:, at] = (right[:, at] - (upper[:, at] * solution).sum(axis=1)) / pivots[:, at]
    return solution


def _inverse_trigamma(value: float) -> float:
    """Newton's method on 1 / trigamma, which is nearly a straight line."""
    x = 0.5 + 1 / value
    for _ in range(50):
        trigamma = special.polygamma(1, x)
        change = trigamma * (1 - trigamma / value) / special.polygamma(2, x)
        x += change
        if abs(change) < 1e-10 * x:
            break
    return float(x)
