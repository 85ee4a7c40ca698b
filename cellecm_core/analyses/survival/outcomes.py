"""Each patient's follow-up, checked. Whoever is left out or incomplete is named."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.settings import OutcomeSettings
from cellecm_core.analyses.survival.staging import (
    LATE_STAGE,
    chosen_levels,
    early_and_late,
    stage_coding,
    stage_table,
)
from cellecm_core.analyses.survival.suggestions import suggest_event, suggest_time, unit_of
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.steps import step
from cellecm_core.study import Study, reads
from cellecm_core.study.columns import Column, canonical
from cellecm_core.study.design import Design


class IncompletePatientsError(InputError):
    """Some patients have no usable time or status, and only the user may leave them out."""

    def __init__(self, problems: str) -> None:
        remedy = "Correct the table, or leave these patients out with --skip-incomplete."
        super().__init__(f"{problems} {remedy}")
        self.problems = problems


@dataclass(frozen=True, eq=False)
class Outcomes:
    """patients: by subject: `time`, `event`, `has_cells`, and `short` and `late_stage`, which are
        1, 0 or NaN. A patient censored before the threshold is neither short nor long.
    stages, covariates: by subject; a `stage_table`, and numbers or text.
    covariate_levels: of each covariate, the reference first; none for a numeric one.
    stage_values: those that count as "early", and as "late".
    flagged: `subject`, `problem` and `consequence`, for everyone who is left out or incomplete.
    settings: with the time and event that were used, also where they were suggested.
    """

    patients: pd.DataFrame
    stages: pd.DataFrame
    covariates: pd.DataFrame
    stage_values: dict[str, list[str]]
    flagged: pd.DataFrame
    unit: str
    threshold: float
    settings: OutcomeSettings
    covariate_levels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def time(self) -> np.ndarray:
        return self.patients["time"].to_numpy()

    @property
    def event(self) -> np.ndarray:
        return self.patients["event"].to_numpy()

    @property
    def short(self) -> np.ndarray:
        return self.patients["short"].to_numpy()

    def of(self, rows: np.ndarray) -> Self:
        patients, stages, covariates = (
            t[rows] for t in (self.patients, self.stages, self.covariates)
        )
        return replace(self, patients=patients, stages=stages, covariates=covariates)

    def summary(self) -> str:
        events, total = int(self.event.sum()), len(self.patients)
        short, long = int((self.short == 1).sum()), int((self.short == 0).sum())
        stages = [
            f"{(self.patients['late_stage'] == late).sum()} {name} ({listing(values, 12)})"
            for late, (name, values) in enumerate(self.stage_values.items())
        ]
        return (
            f"{total} patients: {events} events ({self.settings.event}), {total - events} "
            f"censored. At {f'{self.threshold:g} {self.unit}'.strip()}: {short} short, {long} "
            f"long, {total - short - long} censored before it."
            + f" Stage: {', '.join(stages)}."
            * bool(stages)
        )

    def notes(self, most: int = 12) -> list[str]:
        groups = self.flagged.groupby(["problem", "consequence"], sort=False)["subject"]
        return [f"{why} ({len(who)}): {listing(who, most)}. {what}." for (why, what), who in groups]


def _outcome_reads(study: Study, settings: OutcomeSettings) -> reads.Digests:
    settings = _with_suggestions(study.design, settings)
    choices = (study.design.split_choice(one)[0] for one in (settings.event, settings.stage) if one)
    return reads.subject_columns(study, [settings.time, *choices, *settings.covariates])


@step(version=1, reads=(reads.cells, reads.subjects, _outcome_reads), on_disk=False)
def read_outcomes(study: Study, settings: OutcomeSettings) -> Outcomes:
    """Follow-up, stage and covariates by patient."""
    design, subjects = study.design, study.design.all_subjects
    settings = _with_suggestions(design, settings)
    follow_up = design.by_subject(settings.time)
    typed_time, time = follow_up.texts, follow_up.numbers
    status, event = _events(design, settings)
    problems = {
        f"Missing time in '{time.name}'": typed_time == "",
        f"Time in '{time.name}' that is not a number": (typed_time != "") & time.isna(),
        f"Negative time in '{time.name}'": time < 0,
        f"Missing status in '{status.name}'": status == "",
    }
    flagged = [
        (subject, problem, "Left out of everything")
        for problem, rows in problems.items()
        for subject in subjects[rows]
    ]
    if flagged and not settings.skip_incomplete:
        named = [f"{why}: {listing(subjects[r])}." for why, r in problems.items() if r.any()]
        raise IncompletePatientsError(" ".join(named))

    imaged = study.design.subject[study.cells["roi"].value_counts(sort=False).to_numpy() > 0]
    patients = pd.DataFrame({"time": time, "event": event, "has_cells": time.index.isin(imaged)})
    patients = patients.drop(index=[subject for subject, _, _ in flagged])
    if not patients["event"].any():
        raise InputError(f"No patient with a usable time has the event {settings.event}.")
    threshold = _threshold(patients["time"], settings)
    before = patients["time"] < threshold
    patients["short"] = before.astype(float).where(patients["event"] | ~before)
    stage_values = early_and_late(design, settings.stage)
    stages = stage_table(design, settings.stage, stage_coding(stage_values))
    patients["late_stage"] = stages.get(LATE_STAGE, np.nan)
    columns = _covariates(design, settings, (str(time.name), str(status.name)))
    values = {one.name: one.numbers if one.kind == "number" else one.texts for one in columns}
    covariates = pd.DataFrame(values, patients.index)
    imputed = "Kept, with a middle value in its place"
    for problem, rows, consequence in (
        ("No cells", ~patients["has_cells"], "Kept in clinical curves; left out of tissue models"),
        ("Missing stage", patients["late_stage"].isna() & bool(settings.stage), imputed),
        *(
            (f"Missing '{name}'", own.isna() | (own == ""), imputed)
            for name, own in covariates.items()
        ),
    ):
        flagged += [(subject, problem, consequence) for subject in patients.index[rows]]
    unit = unit_of(str(time.name)) if settings.time_unit == "auto" else settings.time_unit
    table = pd.DataFrame(flagged, columns=["subject", "problem", "consequence"])
    return Outcomes(
        patients,
        stages.loc[patients.index],
        covariates,
        stage_values,
        table,
        unit,
        threshold,
        settings,
        {one.name: () if one.kind == "number" else one.levels for one in columns},
    )


def _with_suggestions(design: Design, settings: OutcomeSettings) -> OutcomeSettings:
    if settings.time and settings.event:
        return settings
    columns = design.subject_columns
    time, event = settings.time or suggest_time(columns), settings.event or suggest_event(columns)
    if not (time and event):
        wanted = ["--time COLUMN"] * (not time) + ["--event COLUMN=VALUE"] * (not event)
        raise InputError(
            f"Survival needs each patient's follow-up time and status: give {' and '.join(wanted)}."
            f" The sample sheet's columns are {listing(design.rows.columns, 20)}."
        )
    return settings.but(time=time, event=event)


def _events(design: Design, settings: OutcomeSettings) -> tuple[pd.Series, pd.Series]:
    column, happened = chosen_levels(design, settings.event, "--event", "COLUMN=VALUE")
    status = column.texts
    if not happened:
        raise InputError(
            f"There are no events: no patient has {settings.event}. The values of "
            f"'{status.name}' are {listing(column.levels, 12)}."
        )
    others = [level for level in column.levels if level not in happened]
    declared = {canonical(value) for value in settings.censored}
    unexplained = [level for level in others if canonical(level) not in declared]
    if len(others) > 1 and unexplained:
        rarest_first = status[status.isin(unexplained)].value_counts(ascending=True).index
        cases = [f"'{one}' ({listing(status.index[status == one], 3)})" for one in rarest_first]
        raise InputError(
            f"'{status.name}' has more than two values; besides the event there are "
            f"{listing(cases)}. Correct the table, or list each value under --event "
            f"{status.name}=A,B or under --censored C,D."
        )
    return status, status.isin(happened)


def _threshold(time: pd.Series, settings: OutcomeSettings) -> float:
    if settings.threshold == "auto":
        return float(time.median())
    if not time.min() < settings.threshold <= time.max():
        raise InputError(
            f"--threshold {settings.threshold:g} lies outside the follow-up times, "
            f"{time.min():g} to {time.max():g}. Give it in the unit of '{settings.time}'."
        )
    return settings.threshold


def _covariates(
    design: Design, settings: OutcomeSettings, outcome_columns: tuple[str, str]
) -> list[Column]:
    columns = {one.name: one for one in map(design.by_subject, settings.covariates)}
    if leaking := [name for name in outcome_columns if name in columns]:
        raise InputError(f"'{leaking[0]}' is the outcome, so it cannot be one of --covariates.")
    return list(columns.values())
