"""Stage and covariates as numbers."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.staging import LATE_STAGE, STAGE_NUMBER
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.study.columns import MOST_LEVELS, Column, canonical

# For each covariate its values, the reference first; none for a numeric one.
Coding = dict[str, list[str]]


def coding_of(outcomes: Outcomes) -> Coding:
    coding = {}
    for name, order in outcomes.covariate_levels.items():
        values = outcomes.covariates[name]
        coding[name] = [level for level in order if level in set(values)]
        if len(coding[name]) > MOST_LEVELS:
            texts = values[Column.read(values).numbers.isna() & (values != "")]
            raise InputError(
                f"The covariate '{name}' has {len(coding[name])} different values, of which these "
                f"are not numbers: {listing(f'{text} ({who})' for who, text in texts.items())}. A "
                f"covariate is numeric, or has at most {MOST_LEVELS} categories."
            )
    return coding


def encode(stages: pd.DataFrame, covariates: pd.DataFrame, coding: Coding) -> pd.DataFrame:
    """`stages`, and a column for each number and further category. NaN is missing or unknown."""
    columns = dict(stages.items())
    for name, own in coding.items():
        if not own:
            columns[name] = covariates[name].replace("", np.nan)
            continue
        values = covariates[name].map(canonical)
        known = values.isin([canonical(level) for level in own])
        for level in own[1:]:
            columns[f"{name}: {level} vs {own[0]}"] = (values == canonical(level)).where(known)
    return pd.DataFrame(columns, index=covariates.index).astype(float)


def clinical_table(outcomes: Outcomes) -> pd.DataFrame:
    return encode(outcomes.stages, outcomes.covariates, coding_of(outcomes))


def clinical_inputs(table: pd.DataFrame, model: str = "clinical") -> pd.DataFrame:
    """`stage` takes early or late; `clinical`, stage as finely as known, and the covariates."""
    if model == "stage":
        return table[[LATE_STAGE]]
    return table.drop(columns=LATE_STAGE) if STAGE_NUMBER in table else table


def stage_risk(table: pd.DataFrame) -> np.ndarray:
    """A missing stage ranks between early and late."""
    return table[LATE_STAGE].fillna(0.5).to_numpy()
