"""The tables that compare models, and the answer to whether tissue adds to the clinic."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.clinical import clinical_inputs
from cellecm_core.analyses.survival.fusion import OutOfFold
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.roster import Variant, model_name
from cellecm_core.analyses.survival.staging import STAGE_NUMBER
from cellecm_core.stats.kaplan_meier import CROSS_VALIDATION_VARIANCE, Z_95, hazard_ratios
from cellecm_core.stats.scores import c_index, label_auroc, paired_difference

CHANCE = "chance"
GAIN, FORCED_GAIN = ["difference", "low", "high"], ["forced", "forced_low", "forced_high"]


def metrics_table(
    risks: dict[str, OutOfFold], outcomes: Outcomes, fold: np.ndarray
) -> pd.DataFrame:
    """`mean` and `sd` are over the `folds` where the metric exists; `pooled` ignores folds."""
    time, event, short = outcomes.time, outcomes.event, outcomes.short
    metrics = {
        "auroc": lambda rows, risk: label_auroc(short[rows], risk[rows]),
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
    """Each tissue model's c-index less that of its `reference`, with a 95% interval.

    Where no fold let the tissue in, all three are 0, and `forced` says what that may have missed.
    """

    def gain(risk: np.ndarray | None, reference: np.ndarray) -> list[float]:
        if risk is None:
            return [np.nan] * 3
        change, error = paired_difference(
            outcomes.time, outcomes.event, fold, risk, reference, seed
        )
        reach = Z_95 * error * np.sqrt(CROSS_VALIDATION_VARIANCE)
        return [change, change - reach, change + reach]

    rows = []
    for model, variant in variants.items():
        if variant.tissue:
            own = risks[model]
            reference = risks[variant.fusion].risk if variant.fusion else np.zeros(len(fold))
            gains = *gain(own.risk, reference), *gain(own.forced_risk, reference)
            rows.append((model, variant.fusion or CHANCE, *gains, own.fused_folds))
    columns = ["model", "reference", *GAIN, *FORCED_GAIN, "fused_folds"]
    return pd.DataFrame(rows, columns=columns).astype({"fused_folds": "Int64"})


def earned_no_weight(added: pd.Series) -> bool:
    """Of a row of `added_value_table`."""
    return pd.notna(added["fused_folds"]) and added["fused_folds"] == 0


def gain_text(difference: float, low: float, high: float) -> str:
    return f"{difference:+.3f} ({low:+.3f} to {high:+.3f})"


def forest_table(clinical: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """One Cox model of all columns. Those of over two values count per standard deviation."""
    clinical = clinical_inputs(clinical)
    graded = clinical.columns[(clinical.nunique() > 2) & (clinical.columns != STAGE_NUMBER)]
    terms = clinical.fillna(clinical.mean())
    terms[graded] /= clinical[graded].std()
    terms = terms.rename(columns={name: f"{name}, per SD" for name in graded})
    return hazard_ratios(terms, outcomes.time, outcomes.event)


def verdict(added_value: pd.DataFrame, model: str) -> str:
    """One model's rows of `added_value_table`, with clinical data and without, in words."""
    rows = added_value.set_index("model")
    added, tissue = rows.loc[model], model.partition("+")[0]
    alone = ""
    if tissue in rows.index:
        estimate, low, high = 0.5 + rows.loc[tissue, GAIN]
        alone = f" Tissue alone has a c-index of {estimate:.3f} ({low:.3f} to {high:.3f})."
    if added["reference"] == CHANCE:
        answer = "predicts outcome" if added["low"] > 0 else "shows no clear link to outcome"
        return (
            f"The tissue {answer}.{alone} Give a stage or covariates to learn whether it adds "
            "anything to the clinic."
        )
    clinic = "stage" if added["reference"] == "stage" else "the clinical data"
    answer = f"adds to {clinic}" if added["low"] > 0 else f"adds nothing detectable to {clinic}"
    change = f"it changes the c-index by {gain_text(*added[GAIN])}"
    if earned_no_weight(added):
        change = (
            "it earned no weight in any fold, so the c-index is unchanged. Forced in, it changes "
            f"it by {gain_text(*added[FORCED_GAIN])}"
        )
    return f"The tissue {answer}: with {model_name(tissue)}, {change}.{alone} Intervals are 95%."
