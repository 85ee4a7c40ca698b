"""Every feature against an outcome: a Cox model each, adjusted for the clinical data given."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cellecm_core.analyses.features.comparison import Comparison
from cellecm_core.analyses.features.scales import key_texts
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.survival.clinical import clinical_inputs, clinical_table
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.stats.cox_screen import cox_screen
from cellecm_core.stats.fdr import ALPHA, q_by_family
from cellecm_core.study import Study

PER_SD = "per SD"
# With fewer, the Wald test is no guide.
FEWEST_EVENTS = 5
FEWEST_VARYING = 5


def normal_scores(values: np.ndarray) -> np.ndarray:
    """(feature, subject) ranks as normal quantiles, with mean 0 and deviation 1; NaN stays.

    Shares of rare types are so skewed that one patient would otherwise decide a test.
    """
    ranks = pd.DataFrame(values.T).rank()
    scores = ndtri(ranks / (ranks.count() + 1))
    return ((scores - scores.mean()) / scores.std().replace(0, np.nan)).to_numpy().T


def compare_outcome(
    study: Study, features: Features, outcomes: Outcomes, *, without: Collection[str] = ()
) -> Comparison:
    """As `compare_conditions`. `effect` is the log hazard ratio per deviation of `normal_scores`,
    and the units are patients with their `time` and `event`.
    """
    patients = outcomes.patients
    outcomes = outcomes.of((patients["has_cells"] & ~patients.index.isin(without)).to_numpy())
    subjects, keys = outcomes.patients.index, features.keys
    values, _ = features.pooled(subjects.get_indexer(study.design.subject), len(subjects))
    scores, present = normal_scores(values), np.isfinite(values)
    events = (present & outcomes.event).sum(axis=1)
    usual = pd.DataFrame(values.T).median().to_numpy()[:, None]
    varying = (present & (values != usual)).sum(axis=1)
    counted = (key_texts(keys, "same_as") == "") | (key_texts(keys, "same_as") == keys["feature"])
    testable = np.asarray(counted) & (events >= FEWEST_EVENTS) & (varying >= FEWEST_VARYING)
    covariates, adjusted_for = _covariates(study, outcomes)
    effect, error = np.full((2, len(keys)), np.nan)
    effect[testable], error[testable] = cox_screen(
        scores[testable], outcomes.time, outcomes.event, covariates
    )
    p, margin = 2 * ndtr(-np.abs(effect / error)), ndtri(1 - ALPHA / 2) * error
    reasons = {
        f"Fewer than {FEWEST_EVENTS} of the patients with a value have the event": (
            events < FEWEST_EVENTS
        ),
        f"Fewer than {FEWEST_VARYING} patients differ from the rest": varying < FEWEST_VARYING,
        "The Cox model has no estimate": np.isnan(p),
    }
    names = keys.drop(columns=["scale", "same_as"], errors="ignore")
    tests = names.assign(
        reference="",
        condition=PER_SD,
        effect=effect,
        low=effect - margin,
        high=effect + margin,
        p=p,
        q=q_by_family(p, key_texts(keys, "family")),
        reason=np.select(list(reasons.values()), list(reasons), ""),
        n=present.sum(axis=1),
        events=events,
        se=error,
        df=np.inf,
        scale="log hazard",
        counted=counted,
    )
    units = outcomes.patients[["time", "event"]].rename_axis("subject").reset_index()
    return Comparison(
        f"{outcomes.settings.time} (event: {outcomes.settings.event})",
        (),
        [("", PER_SD)],
        tests,
        names,
        units.assign(condition=""),
        values,
        tuple(outcomes.notes()),
        adjusted_for,
    )


def _covariates(study: Study, outcomes: Outcomes) -> tuple[np.ndarray, tuple[str, ...]]:
    """(patient, term) values, with the middle one where it is missing; and the columns' names."""
    table, design, stage = (
        clinical_inputs(clinical_table(outcomes)),
        study.design,
        outcomes.settings.stage,
    )
    names = [*[design.split_choice(stage)[0]] * bool(stage), *outcomes.covariates]
    if batch := study.choices.batch:
        shares = pd.get_dummies(design.column(batch).texts).groupby(design.subject).mean()
        table = pd.concat([table, shares.reindex(table.index)], axis=1, ignore_index=True)
        names.append(design.name(batch))
    return table.fillna(table.median()).fillna(0).to_numpy(float), tuple(dict.fromkeys(names))
