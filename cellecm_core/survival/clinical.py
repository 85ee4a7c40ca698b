"""Stage and covariates as numbers."""

import numpy as np
import pandas as pd

from cellecm_core.errors import InputError, listing
from cellecm_core.survival.outcomes import Outcomes
from cellecm_core.survival.sheet import canonical, is_numeric, levels, numbers

LATE_STAGE = "Late stage"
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


def encode(stage: pd.Series | None, covariates: pd.DataFrame, coding: Coding) -> pd.DataFrame:
    """A column for stage, each number and each further category. NaN is missing or unknown."""
    columns = {} if stage is None else {LATE_STAGE: stage}
    for name, own in coding.items():
        values = covariates[name].map(canonical)
        known = values.isin([canonical(level) for level in own])
        columns |= {} if own else {name: numbers(values)}
        for level in own[1:]:
            columns[f"{name}: {level} vs {own[0]}"] = (values == canonical(level)).where(known)
    return pd.DataFrame(columns, index=covariates.index).astype(float)


def clinical_table(outcomes: Outcomes) -> pd.DataFrame:
    stage = outcomes.patients["late_stage"] if outcomes.settings.stage else None
    return encode(stage, outcomes.covariates, coding_of(outcomes.covariates))


def clinical_inputs(table: pd.DataFrame, fusion: str) -> np.ndarray:
    """(patient, value) for `stage`, or for `clinical`, which is everything."""
    return (table[[LATE_STAGE]] if fusion == "stage" else table).to_numpy()
