"""Kaplan-Meier curves with their tests, hazard ratios and restricted means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from cellecm_core.engine.cache import checkpoint
from cellecm_core.stats.cox_inference import CoxFit, cox_fit, independent_columns

Z_95 = float(ndtri(0.975))
# Out-of-fold risks are not independent of other patients' outcomes: any two patients in different
# folds each help to score the other. That can double the variance of a test statistic.
CROSS_VALIDATION_VARIANCE = 2.0
RATIO = ["hazard_ratio", "hr_low", "hr_high"]
UNADJUSTED = [f"unadjusted_{name}" for name in RATIO]
RMST_GAIN = ["rmst_difference", "rmst_difference_low", "rmst_difference_high"]
_VERSION = 3


@dataclass(frozen=True, eq=False)
class Curves:
    """steps: `group`, `time`, `survival`, its 95% band `low` to `high`, and the patients `at_risk`
        (follow-up of at least `time`), with `events` and `censored` at that time.
    groups: `group`, `patients`, `events` and `median`; the `RATIO` to the first group, NaN where it
        cannot be estimated, and the same `UNADJUSTED`; the mean survival up to `horizon`, `rmst`,
        and its `RMST_GAIN` over the first group, which is never adjusted.
    logrank_p: the plain test. `p` equals it, unless the hazard ratios are adjusted or the groups
        were made by cross-validation. It then tests those ratios, as their intervals do.
    proportional_p: the test that the hazard ratios are constant over time.
    adjusted_for, confounded: the covariates in the model, and those that cannot be told from the
        groups.
    """

    steps: pd.DataFrame
    groups: pd.DataFrame
    logrank_p: float
    p: float
    proportional_p: float = np.nan
    horizon: float = np.nan
    adjusted_for: tuple[str, ...] = ()
    confounded: tuple[str, ...] = ()
    cross_validated: bool = False

    def at_risk(self, group: str, times: np.ndarray) -> np.ndarray:
        own = self.steps[self.steps["group"] == group]
        return np.r_[own["at_risk"], 0][np.searchsorted(own["time"], times)]

    def table(self) -> pd.DataFrame:
        ratios = self.groups[["group", *RATIO]]
        return self.steps.merge(ratios, on="group").assign(p=self.p, logrank_p=self.logrank_p)

    def summary(self) -> pd.DataFrame:
        """A row per group."""
        return self.groups.assign(
            rmst_horizon=self.horizon,
            adjusted_for=", ".join(self.adjusted_for),
            p=self.p,
            logrank_p=self.logrank_p,
            proportional_hazards_p=self.proportional_p,
        )


def kaplan_meier(
    time: np.ndarray,
    event: np.ndarray,
    group: np.ndarray,
    order: Sequence[str],
    *,
    covariates: Mapping[str, np.ndarray] | None = None,
    cross_validated: bool = False,
) -> Curves:
    """Of the groups in `order` that have a patient; the first is the reference.

    covariates: by name, (patient, term) numbers with no blanks.
    """
    group = np.asarray(group, str)
    rows, present = np.isin(group, order), [name for name in order if name in group]
    inputs = time[rows], event[rows], group[rows], present, cross_validated
    terms = {name: values[rows] for name, values in (covariates or {}).items()}
    identity = *inputs, list(terms), *terms.values()
    return checkpoint("kaplan_meier", _VERSION, identity, lambda: _curves(*inputs, terms))


def hazard_ratios(features: pd.DataFrame, time: np.ndarray, event: np.ndarray) -> pd.DataFrame:
    """Of one Cox model with all features: the `RATIO` and `p` by `term`."""
    fit = cox_fit(features.to_numpy(float), time, event)
    table = pd.DataFrame(_ratios(fit), columns=RATIO)
    table.insert(0, "term", list(features))
    return table.assign(p=chdtrc(1, (fit.log_ratio / fit.error) ** 2))


def _curves(
    time: np.ndarray,
    event: np.ndarray,
    group: np.ndarray,
    order: list[str],
    cross_validated: bool,
    covariates: dict[str, np.ndarray],
) -> Curves:
    from lifelines.statistics import multivariate_logrank_test

    steps, summaries = zip(
        *(_curve(name, time[group == name], event[group == name]) for name in order), strict=True
    )
    groups = pd.DataFrame(summaries, columns=["group", "patients", "events", "median"])
    variance, others = CROSS_VALIDATION_VARIANCE if cross_validated else 1, len(order) - 1
    indicators = (group[:, None] == np.array(order)[1:]).astype(float)
    terms, adjusted_for, confounded = _model_terms(indicators, covariates if others else {})
    fit = cox_fit(terms, time, event)
    plain = cox_fit(indicators, time, event) if adjusted_for else fit
    for columns, own in ((RATIO, fit), (UNADJUSTED, plain)):
        groups[columns] = np.vstack([[1, np.nan, np.nan], _ratios(own, variance)[:others]])
    horizon = _horizon(steps)
    groups[["rmst", *RMST_GAIN]] = _restricted_means(steps, horizon, variance)

    statistic = np.nan
    if others and event.any():
        statistic = multivariate_logrank_test(time, group, event).test_statistic
    logrank_p, p = (float(chdtrc(others, statistic / own)) for own in (1, variance))
    wald_p = fit.wald_p(np.s_[:others], variance)
    if (adjusted_for or cross_validated) and np.isfinite(wald_p):
        p = wald_p
    checked = fit.proportional_p(np.s_[:others]), horizon, adjusted_for, confounded, cross_validated
    return Curves(pd.concat(steps, ignore_index=True), groups, logrank_p, p, *checked)


def _curve(name: str, time: np.ndarray, event: np.ndarray) -> tuple[pd.DataFrame, tuple]:
    from lifelines import KaplanMeierFitter

    fitted = KaplanMeierFitter().fit(time, event)
    counts, (low, high) = fitted.event_table, fitted.confidence_interval_.to_numpy().T
    columns = {"time": counts.index, "survival": fitted.survival_function_.to_numpy()[:, 0]}
    columns |= {"low": low, "high": high, "at_risk": counts["at_risk"].to_numpy()}
    columns |= {"events": counts["observed"].to_numpy(), "censored": counts["censored"].to_numpy()}
    summary = name, len(time), event.sum(), fitted.median_survival_time_
    return pd.DataFrame({"group": name, **columns}), summary


def _model_terms(
    indicators: np.ndarray, covariates: dict[str, np.ndarray]
) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
    """The groups' terms, then the covariates'; the names of those taken, and of the confounded."""
    others, taken, confounded = indicators[:, :0], [], []
    for name, values in covariates.items():
        wider = np.hstack([others, values])
        if independent_columns(np.hstack([wider, indicators]))[wider.shape[1] :].all():
            others = wider
            taken.append(name)
        else:
            confounded.append(name)
    return np.hstack([indicators, others]), tuple(taken), tuple(confounded)


def _ratios(fit: CoxFit, variance: float = 1) -> np.ndarray:
    """(term, `RATIO`)."""
    reach = Z_95 * fit.error * np.sqrt(variance)
    with np.errstate(over="ignore"):
        return np.exp(fit.log_ratio[:, None] + reach[:, None] * [0, -1, 1])


def _horizon(steps: Sequence[pd.DataFrame]) -> float:
    """The last time at which every curve is known. One that has reached 0 stays there."""
    ends = pd.DataFrame([own.iloc[-1] for own in steps])
    unfinished = ends["time"][ends["survival"] > 0]
    return float(unfinished.min() if len(unfinished) else ends["time"].max())


def _restricted_means(steps: Sequence[pd.DataFrame], horizon: float, variance: float) -> np.ndarray:
    """By group: the area under its curve, and `RMST_GAIN` with Greenwood's variance."""
    means, variances = np.zeros((2, len(steps)))
    for number, own in enumerate(steps):
        widths = np.diff(np.r_[own["time"].clip(upper=horizon), horizon])
        beyond = np.cumsum((widths * own["survival"].to_numpy())[::-1])[::-1]
        at_risk, events = own["at_risk"], own["events"]
        means[number] = beyond[0]
        variances[number] = (beyond**2 * events / (at_risk * (at_risk - events)).clip(1)).sum()
    reach = Z_95 * np.sqrt(variance * (variances + variances[0]))
    gains = (means - means[0])[:, None] + reach[:, None] * [0, -1, 1]
    gains[0] = np.nan
    return np.column_stack([means, gains])
