"""The tables that compare models, and the answer to whether tissue adds to the clinic."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.clinical import clinical_inputs
from cellecm_core.analyses.survival.curve_notes import p_text, ratio_text
from cellecm_core.analyses.survival.fusion import OutOfFold
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.roster import Variant, model_name
from cellecm_core.analyses.survival.staging import LATE_STAGE, STAGE_NUMBER
from cellecm_core.stats.added_risk import AddedRisk, added_risk
from cellecm_core.stats.kaplan_meier import CROSS_VALIDATION_VARIANCE, RATIO, Z_95, hazard_ratios
from cellecm_core.stats.scores import c_index, label_auroc, paired_difference
from cellecm_core.study.columns import MOST_LEVELS
from cellecm_core.study.design import Design

CHANCE = "chance"
GAIN, FORCED_GAIN = ["difference", "low", "high"], ["forced", "forced_low", "forced_high"]
_HIGINE_TERM = "HiGINE risk"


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


def with_every_stage(clinical: pd.DataFrame, design: Design, outcomes: Outcomes) -> pd.DataFrame:
    """For the test, stages that are words, such as Dukes' A to D, are told apart as well."""
    if STAGE_NUMBER in clinical or LATE_STAGE not in clinical:
        return clinical
    column = design.by_subject(design.split_choice(outcomes.settings.stage)[0]).at(clinical.index)
    if not 2 < len(column.levels) <= MOST_LEVELS:
        return clinical
    return clinical.assign(**{STAGE_NUMBER: column.codes})


def added_value_table(
    risks: dict[str, OutOfFold],
    variants: dict[str, Variant],
    tissue_risk: Callable[[Variant], np.ndarray],
    clinical: pd.DataFrame,
    outcomes: Outcomes,
    fold: np.ndarray,
    seed: int,
) -> pd.DataFrame:
    """For each tissue model: its c-index less that of its `reference`, and the test of its
    `tissue_risk` among the `patients` whose reference data are complete.

    Where no fold let the tissue in the difference is 0, and `forced` is what it would have been.
    """

    def gain(risk: np.ndarray | None, reference: np.ndarray, test: AddedRisk) -> list[float]:
        return [np.nan] * 3 if risk is None else _gain(risk, reference, test, outcomes, fold, seed)

    rows = []
    for model, variant in variants.items():
        if variant.tissue:
            own = risks[model]
            reference = risks[variant.fusion].risk if variant.fusion else np.zeros(len(fold))
            test, patients = _test(tissue_risk(variant), clinical, variant.fusion, outcomes)
            gains = *gain(own.risk, reference, test), *gain(own.forced_risk, reference, test)
            tested = own.fused_folds, test.p, *test.ratio, patients
            rows.append((model, variant.fusion or CHANCE, *gains, *tested))
    columns = ["model", "reference", *GAIN, *FORCED_GAIN, "fused_folds", "p", *RATIO, "patients"]
    return pd.DataFrame(rows, columns=columns).astype({"fused_folds": "Int64"})


def _test(
    risk: np.ndarray, clinical: pd.DataFrame, fusion: str, outcomes: Outcomes
) -> tuple[AddedRisk, int]:
    """Tissue that only mirrors the clinical data must find nothing left to explain. So each stage
    has a term of its own, and nobody takes part whose data the tissue could fill in.
    """
    known = clinical[{"": [], "stage": [LATE_STAGE]}.get(fusion, clinical.columns)]
    rows = known.notna().all(axis=1).to_numpy()
    known = known[rows]
    if STAGE_NUMBER in known:
        known = pd.get_dummies(known, columns=[STAGE_NUMBER], drop_first=True)
    test = added_risk(risk[rows], known.to_numpy(float), outcomes.time[rows], outcomes.event[rows])
    return test, int(rows.sum())


def _gain(
    risk: np.ndarray,
    reference: np.ndarray,
    test: AddedRisk,
    outcomes: Outcomes,
    fold: np.ndarray,
    seed: int,
) -> list[float]:
    """The change in c-index, and an interval that spans both that of resampling and the test's.

    Resampling has less power, so where the test rules out no gain, the lower end is the test's.
    """
    time, event = outcomes.time, outcomes.event
    change, error = paired_difference(time, event, fold, risk, reference, seed)
    reach, (low, high) = Z_95 * error * np.sqrt(CROSS_VALIDATION_VARIANCE), test.gain
    if not low > 0:
        low = np.fmin(np.fmin(low, change - reach), 0)
    elif change > 0:
        low = min(low, change)
    within = (fold == name for name in np.unique(fold))
    before = np.nanmean([c_index(time[rows], event[rows], reference[rows]) for rows in within])
    return [change, *np.clip([low, np.fmax(high, change + reach)], -before, max(1 - before, 1e-9))]


def earned_no_weight(added: pd.Series) -> bool:
    """Of a row of `added_value_table`."""
    return pd.notna(added["fused_folds"]) and added["fused_folds"] == 0


def gain_text(difference: float, low: float, high: float) -> str:
    return f"{difference:+.3f} ({low:+.3f} to {high:+.3f})"


def forest_table(
    clinical: pd.DataFrame,
    outcomes: Outcomes,
    higine: tuple[np.ndarray, pd.DataFrame] | None = None,
) -> pd.DataFrame:
    """One Cox model of all columns. Those of over two values count per standard deviation.

    higine: its risk, and the data that it is tested against. Its row is the verdict's estimate.
    """
    inputs = clinical_inputs(clinical).assign(**{_HIGINE_TERM: higine[0]} if higine else {})
    graded = inputs.columns[(inputs.nunique() > 2) & (inputs.columns != STAGE_NUMBER)]
    terms = inputs.fillna(inputs.mean()).fillna(0)
    terms[graded] /= inputs[graded].std()
    terms = terms.rename(columns={name: f"{name}, per SD" for name in graded})
    table = hazard_ratios(terms, outcomes.time, outcomes.event)
    if higine:
        test, _ = _test(*higine, "clinical", outcomes)
        table.loc[table.index[-1], [*RATIO, "p"]] = [*test.ratio, test.p]
    return table


def verdict(added_value: pd.DataFrame, model: str, patients: int) -> str:
    """One model's rows of `added_value_table`, with clinical data and without, in words."""
    rows = added_value.set_index("model")
    added, tissue = rows.loc[model], model.partition("+")[0]
    alone = ""
    if tissue in rows.index and pd.notna(rows.at[tissue, "low"]):
        estimate, low, high = (0.5 + rows.loc[tissue, GAIN]).clip(0, 1)
        alone = f" Tissue alone has a c-index of {estimate:.3f} ({low:.3f} to {high:.3f})."
    has_test = "p" in added  # Runs of 0.1.0 have none.
    if has_test and np.isnan(added["p"]):
        return (
            f"The tissue could not be tested: {added['patients']} of {patients} patients have "
            f"complete data, and among them {model_name(tissue)} has no hazard ratio.{alone}"
        )
    p = f" ({p_text(added['p'])})" if has_test else ""
    if added["reference"] == CHANCE:
        answer = "predicts outcome" if added["low"] > 0 else "shows no clear link to outcome"
        return (
            f"The tissue {answer}{p}.{alone} Give a stage or covariates to learn whether it adds "
            "anything to the clinic."
        )
    clinic = "stage as early or late" if added["reference"] == "stage" else "the clinical data"
    answer = f"adds to {clinic}" if added["low"] > 0 else f"adds nothing detectable to {clinic}"
    change = f"the c-index changes by {gain_text(*added[GAIN])}"
    if has_test:
        change += ", as no fold gave the tissue any weight" * bool(earned_no_weight(added))
        change = f"the hazard ratio is {ratio_text(added)} per SD of tissue risk, and {change}"
        if left_out := patients - added["patients"]:
            alone += f" The test leaves out {left_out} of {patients} patients for missing data."
    elif earned_no_weight(added):
        change = (
            "it earned no weight in any fold, so the c-index is unchanged. Forced in, it changes "
            f"it by {gain_text(*added[FORCED_GAIN])}"
        )
    return f"The tissue {answer}{p}: with {model_name(tissue)}, {change}.{alone} Intervals are 95%."
