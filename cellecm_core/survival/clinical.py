"""Stage and covariates as numbers."""

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.survival.outcomes import Outcomes
from cellecm_core.survival.sheet import canonical, is_numeric, levels, numbers
from cellecm_core.survival.staging import LATE_STAGE, STAGE_NUMBER

MOST_LEVELS = 12

# For each covariate its values, the reference first; none for a numeric one.
Coding = dict[str, list[str]]


def coding_of(covariates: pd.DataFrame) -> Coding:
    coding = {}
    for name, values in covariates.items():
        own = [] if is_numeric(values) else levels(values)
        if len(own) > MOST_LEVELS:
            texts = values[numbers(values).isna() & (values != "")]
            raise InputError(
                f"The covariate '{name}' has {len(own)} different values, of which these are not "
                f"numbers: {listing(f'{text} ({who})' for who, text in texts.items())}. A "
                f"covariate is numeric, or has at most {MOST_LEVELS} categories."
            )
        counts = values.value_counts()
        coding[str(name)] = sorted(own, key=lambda level: -counts[level])
    return coding


def encode(stages: pd.DataFrame, covariates: pd.DataFrame, coding: Coding) -> pd.DataFrame:
    """`stages`, and a column for each number and further category. NaN is missing or unknown."""
    columns = dict(stages.items())
    for name, own in coding.items():
        values = covariates[name].map(canonical)
        known = values.isin([canonical(level) for level in own])
        columns |= {} if own else {name: numbers(values)}
        for level in own[1:]:
            columns[f"{name}: {level} vs {own[0]}"] = (values == canonical(level)).where(known)
    return pd.DataFrame(columns, index=covariates.index).astype(float)


def clinical_table(outcomes: Outcomes) -> pd.DataFrame:
    return encode(outcomes.stages, outcomes.covariates, coding_of(outcomes.covariates))


def clinical_inputs(table: pd.DataFrame, model: str = "clinical") -> pd.DataFrame:
    """`stage` takes early or late; `clinical`, stage as finely as known, and the covariates."""
    if model == "stage":
        return table[[LATE_STAGE]]
    return table.drop(columns=LATE_STAGE) if STAGE_NUMBER in table else table


def stage_risk(table: pd.DataFrame) -> np.ndarray:
    """A missing stage ranks between early and late."""
    return table[LATE_STAGE].fillna(0.5).to_numpy()
