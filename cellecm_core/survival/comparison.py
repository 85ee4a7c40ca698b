"""The tables that compare models, and the answer to whether tissue adds to the clinic."""

import numpy as np
import pandas as pd

from cellecm_core.survival.fusion import OutOfFold
from cellecm_core.survival.kaplan_meier import CROSS_VALIDATION_VARIANCE, Z_95, hazard_ratios
from cellecm_core.survival.outcomes import Outcomes
from cellecm_core.survival.roster import Variant
from cellecm_core.survival.scores import auroc, c_index, paired_difference

CHANCE = "chance"


def metrics_table(
    risks: dict[str, OutOfFold], outcomes: Outcomes, fold: np.ndarray
) -> pd.DataFrame:
    """`mean` and `sd` are over the `folds` where the metric exists; `pooled` ignores folds."""
    time, event, short = outcomes.time, outcomes.event, outcomes.short
    metrics = {
        "auroc": lambda rows, risk: auroc(short[rows], risk[rows]),
        "c_index": lambda rows, risk: c_index(time[rows], event[rows], risk[rows]),
    }
    rows = []
    for model, own in risks.items():
        for name, metric in metrics.items():
            by_fold = pd.Series([metric(fold == one, own.risk) for one in np.unique(fold)])
            pooled = metric(np.s_[:], own.risk)
            rows.append((model, name, by_fold.mean(), by_fold.std(), pooled, by_fold.count()))
    return pd.DataFrame(rows, columns=["model", "metric", "mean", "sd", "pooled", "folds"])


def added_value_table(
    risks: dict[str, OutOfFold],
    variants: dict[str, Variant],
    outcomes: Outcomes,
    fold: np.ndarray,
    seed: int,
) -> pd.DataFrame:
    """Each tissue model's c-index less that of its `reference`, with a 95% interval."""
    rows = []
    for model, variant in variants.items():
        if not variant.tissue:
            continue
        reference = risks[variant.fusion].risk if variant.fusion else np.zeros(len(fold))
        difference, error = paired_difference(
            outcomes.time, outcomes.event, fold, risks[model].risk, reference, seed
        )
        reach = Z_95 * error * np.sqrt(CROSS_VALIDATION_VARIANCE)
        interval = difference - reach, difference + reach
        rows.append(
            (model, variant.fusion or CHANCE, difference, *interval, risks[model].fused_folds)
        )
    columns = ["model", "reference", "difference", "low", "high", "fused_folds"]
    return pd.DataFrame(rows, columns=columns).astype({"fused_folds": "Int64"})


def forest_table(clinical: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """One Cox model of all columns. Those of over two values count per standard deviation."""
    graded = clinical.columns[clinical.nunique() > 2]
    terms = clinical.fillna(clinical.mean())
    terms[graded] /= clinical[graded].std()
    terms = terms.rename(columns={name: f"{name}, per SD" for name in graded})
    return hazard_ratios(terms, outcomes.time, outcomes.event)


def verdict(added: pd.Series) -> str:
    """A row of `added_value_table` in words."""
    model, reference = added["model"], added["reference"]
    gain = f"{added['difference']:+.3f} (95% interval {added['low']:+.3f} to {added['high']:+.3f})"
    if reference == CHANCE:
        answer = "predicts outcome" if added["low"] > 0 else "shows no clear link to outcome"
        return (
            f"The tissue {answer}: the c-index of {model} is 0.5 {gain}. Give a stage or "
            "covariates to learn whether it adds anything to the clinic."
        )
    clinic = "stage" if reference == "stage" else "the clinical data"
    answer = f"adds to {clinic}" if added["low"] > 0 else f"adds nothing detectable to {clinic}"
    unused = (
        " It earned no weight in any fold."
        if added["fused_folds"] is not pd.NA and not added["fused_folds"]
        else ""
    )
    return f"The tissue {answer}: {model} changes the c-index by {gain}.{unused}"
