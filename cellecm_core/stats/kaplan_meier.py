"""Kaplan-Meier curves, the log-rank test and hazard ratios, by lifelines."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from cellecm_core.engine.cache import checkpoint

Z_95 = float(ndtri(0.975))
# Out-of-fold risks are not independent of other patients' outcomes: any two patients in different
# folds each help to score the other. That can double the variance of a test statistic.
CROSS_VALIDATION_VARIANCE = 2.0
_DIVERGED_LOG_RATIO = 8
_VERSION = 2


@dataclass(frozen=True, eq=False)
class Curves:
    """steps: `group`, `time`, `survival`, its 95% band `low` to `high`, and the patients `at_risk`
        (follow-up of at least `time`), with `events` and `censored` at that time.
    groups: `group`, `patients`, `events`, `median`, and the `hazard_ratio` to the first group with
        `hr_low` and `hr_high`; NaN where it cannot be estimated.
    logrank_p: the plain test. `p` equals it, or allows for groups made by cross-validation.
    """

    steps: pd.DataFrame
    groups: pd.DataFrame
    logrank_p: float
    p: float

    def at_risk(self, group: str, times: np.ndarray) -> np.ndarray:
        own = self.steps[self.steps["group"] == group]
        return np.r_[own["at_risk"], 0][np.searchsorted(own["time"], times)]

    def table(self) -> pd.DataFrame:
        ratios = self.groups[["group", "hazard_ratio", "hr_low", "hr_high"]]
        return self.steps.merge(ratios, on="group").assign(p=self.p, logrank_p=self.logrank_p)


def kaplan_meier(
    time: np.ndarray,
    event: np.ndarray,
    group: np.ndarray,
    order: Sequence[str],
    *,
    cross_validated: bool = False,
) -> Curves:
    """Of the groups in `order` that have a patient; the first is the reference."""
    group = np.asarray(group, str)
    rows, present = np.isin(group, order), [name for name in order if name in group]
    inputs = time[rows], event[rows], group[rows], present, cross_validated
    return checkpoint("kaplan_meier", _VERSION, inputs, lambda: _curves(*inputs))


def hazard_ratios(features: pd.DataFrame, time: np.ndarray, event: np.ndarray) -> pd.DataFrame:
    """Of one Cox model with all features: `hazard_ratio`, `hr_low`, `hr_high` and `p` by `term`."""
    inputs = features.to_numpy(float), list(features), time, event
    return checkpoint(
        "hazard_ratios", _VERSION, inputs, lambda: _hazard_ratios(features, time, event)
    )


def _curves(
    time: np.ndarray, event: np.ndarray, group: np.ndarray, order: list[str], cross_validated: bool
) -> Curves:
    from lifelines import KaplanMeierFitter
    from lifelines.statistics import multivariate_logrank_test

    steps, summaries = [], []
    for name in order:
        rows = group == name
        fitted = KaplanMeierFitter().fit(time[rows], event[rows])
        counts, (low, high) = fitted.event_table, fitted.confidence_interval_.to_numpy().T
        columns = {"time": counts.index, "survival": fitted.survival_function_.to_numpy()[:, 0]}
        columns |= {"low": low, "high": high, "at_risk": counts["at_risk"].to_numpy()}
        columns |= {
            "events": counts["observed"].to_numpy(),
            "censored": counts["censored"].to_numpy(),
        }
        steps.append(pd.DataFrame({"group": name, **columns}))
        summaries.append((name, rows.sum(), event[rows].sum(), fitted.median_survival_time_))
    groups = pd.DataFrame(summaries, columns=["group", "patients", "events", "median"])
    indicators = pd.DataFrame({name: group == name for name in order[1:]}, range(len(time)))
    ratios = _hazard_ratios(indicators, time, event).set_index("term").drop(columns="p")
    groups = groups.join(ratios, on="group")
    groups.loc[0, "hazard_ratio"] = 1.0

    statistic = np.nan
    if len(order) > 1 and event.any():
        statistic = multivariate_logrank_test(time, group, event).test_statistic
    variance = CROSS_VALIDATION_VARIANCE if cross_validated else 1
    plain, allowed = (float(chdtrc(len(order) - 1, statistic / own)) for own in (1, variance))
    return Curves(pd.concat(steps, ignore_index=True), groups, plain, allowed)


def _hazard_ratios(features: pd.DataFrame, time: np.ndarray, event: np.ndarray) -> pd.DataFrame:
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError

    table = features.astype(float).set_axis([f"x{n}" for n in range(features.shape[1])], axis=1)
    varying = table.loc[:, table.nunique() > 1]
    log_ratio = error = pd.Series(np.nan, table.columns)
    if varying.shape[1] and event.any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # What did not converge is reported as NaN below.
            try:
                fitted = CoxPHFitter().fit(varying.assign(time=time, event=event), "time", "event")
                log_ratio, error = fitted.params_, fitted.standard_errors_
            except ConvergenceError:
                pass
    log_ratio = log_ratio.where(
        (log_ratio * varying.std()).abs() + error * varying.std() < _DIVERGED_LOG_RATIO
    )
    log_ratio, error = (own.reindex(table.columns).to_numpy() for own in (log_ratio, error))
    return pd.DataFrame(
        {
            "term": list(features),
            "hazard_ratio": np.exp(log_ratio),
            "hr_low": np.exp(log_ratio - Z_95 * error),
            "hr_high": np.exp(log_ratio + Z_95 * error),
            "p": chdtrc(1, (log_ratio / error) ** 2),
        }
    )
