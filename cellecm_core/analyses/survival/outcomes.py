"""Each patient's follow-up, checked. Whoever is left out or incomplete is named."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.curve_notes import time_text
from cellecm_core.analyses.survival.follow_up import (
    follow_up_text,
    read_follow_up,
    with_sure_columns,
)
from cellecm_core.analyses.survival.settings import OutcomeSettings
from cellecm_core.analyses.survival.staging import (
    LATE_STAGE,
    early_and_late,
    stage_coding,
    stage_table,
    stages_in,
)
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.steps import step
from cellecm_core.study import Study, reads
from cellecm_core.study.columns import Column
from cellecm_core.study.design import Design

_IMPUTED = "Kept, with a middle value in its place"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """patients: by subject: `time`, `event`, `has_cells`, and `short` and `late_stage`, which are
        1, 0 or NaN. A patient censored before the threshold is neither short nor long.
    stages, covariates: by subject; a `stage_table`, and numbers or text.
    covariate_levels: of each covariate, the reference first; none for a numeric one.
    stage_values: those that count as "early", and as "late".
    flagged: `subject`, `problem` and `consequence`, for everyone who is left out or incomplete.
    settings: with the time and event that were used, also where they were suggested.
    remarks: on settings that may not do what was meant.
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
    remarks: tuple[str, ...] = ()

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
        sentences = [
            f"{total} patients: {events} events ({self.settings.event}), {total - events} "
            f"censored. At {time_text(f'{self.threshold:g}', self.unit)}: {short} short, {long} "
            f"long, {total - short - long} censored before it.",
            f"Stage: {', '.join(stages)}." * bool(stages),
            f"Follow-up: {follow_up_text(self.settings)}.",
            *self.remarks,
        ]
        return " ".join(filter(None, sentences))

    def methods(self) -> str:
        """Which columns and values the outcomes came from."""
        stages = "; ".join(f"{side}: {', '.join(own)}" for side, own in self.stage_values.items())
        left_out = self.flagged["subject"][self.flagged["consequence"].str.startswith("Left out")]
        sentences = [
            f"Follow-up was {follow_up_text(self.settings)}, and the event was "
            f"{self.settings.event}.",
            f"Stage was '{self.settings.stage.rpartition('=')[0]}' ({stages})." * bool(stages),
            f"Patients left out for incomplete follow-up: {left_out.nunique()}."
            * bool(len(left_out)),
        ]
        return " ".join(filter(None, sentences))

    def notes(self, most: int = 12) -> list[str]:
        groups = self.flagged.groupby(["problem", "consequence"], sort=False)["subject"]
        return [f"{why} ({len(who)}): {listing(who, most)}. {what}." for (why, what), who in groups]


def _outcome_reads(study: Study, settings: OutcomeSettings) -> reads.Digests:
    own = with_sure_columns(study.design, settings)
    choices = (study.design.split_choice(one)[0] for one in (own.event, own.stage) if one)
    times = filter(None, [own.time, own.time_from, own.censored_time])
    return reads.subject_columns(study, [*times, *choices, *own.covariates])


@step(version=2, reads=(reads.cells, reads.subjects, _outcome_reads), on_disk=False)
def read_outcomes(study: Study, settings: OutcomeSettings) -> Outcomes:
    """Follow-up, stage and covariates by patient."""
    design = study.design
    settings = with_sure_columns(design, settings)
    follow_up = read_follow_up(design, settings)
    imaged = design.subject[study.cells["roi"].value_counts(sort=False).to_numpy() > 0]
    patients = follow_up.patients.assign(has_cells=follow_up.patients.index.isin(imaged))
    threshold = _threshold(patients["time"], settings)
    before = patients["time"] < threshold
    patients["short"] = before.astype(float).where(patients["event"] | ~before)
    stage_values = early_and_late(design, settings.stage)
    stages = stage_table(design, settings.stage, stage_coding(stage_values)).loc[patients.index]
    patients["late_stage"] = stages.get(LATE_STAGE, np.nan)
    columns = [one.at(patients.index) for one in _covariates(design, settings)]
    values = {one.name: one.numbers if one.kind == "number" else one.texts for one in columns}

    no_cells = "Kept in clinical curves; left out of tissue models"
    flagged = [(who, "No cells", no_cells) for who in patients.index[~patients["has_cells"]]]
    remarks = list(follow_up.remarks)
    if settings.stage:
        name, wanted = design.split_choice(settings.stage)
        stage = design.by_subject(name).at(patients.index)
        flagged += _gaps(stage, patients["late_stage"].isna(), "stage", "is neither early nor late")
        remarks += _absent_stages(stage.named(wanted)[1], stage_values["early"])
    for column in columns:
        absent = (column.texts == "") | column.unread
        flagged += _gaps(column, absent, f"'{column.name}'", "is no number")
        flagged += [
            (who, f"'{column.name}' given as {text}", f"Kept, as {column.numbers[who]:g}")
            for who, text in column.texts[column.bounded].items()
        ]
    return Outcomes(
        patients,
        stages,
        pd.DataFrame(values, patients.index),
        stage_values,
        pd.DataFrame([*follow_up.flagged, *flagged], columns=["subject", "problem", "consequence"]),
        follow_up.unit,
        threshold,
        settings,
        {one.name: () if one.kind == "number" else one.levels for one in columns},
        tuple(remarks),
    )


def _gaps(column: Column, rows: pd.Series, name: str, why: str) -> list[tuple[str, str, str]]:
    return [
        (who, f"Missing {name}" + f", as '{text}' {why}" * bool(text), _IMPUTED)
        for who, text in column.texts[rows].items()
    ]


def _absent_stages(typed: list[str], early: list[str]) -> list[str]:
    present = [stage for level in early for stage in stages_in(level)]
    absent = [t for t in typed if not any(s.covers(p) for s in stages_in(t) for p in present)]
    return [f"No patient has the stage {listing(absent)}."] * bool(absent)


def _threshold(time: pd.Series, settings: OutcomeSettings) -> float:
    if settings.threshold == "auto":
        return float(time.median())
    if not time.min() < settings.threshold <= time.max():
        raise InputError(
            f"--threshold {settings.threshold:g} lies outside the follow-up times, "
            f"{time.min():g} to {time.max():g}. Give it in the unit of '{settings.time}'."
        )
    return settings.threshold


def _covariates(design: Design, settings: OutcomeSettings) -> list[Column]:
    columns = {one.name: one for one in map(design.by_subject, settings.covariates)}
    outcome = [settings.time, settings.censored_time, design.split_choice(settings.event)[0]]
    if leaking := [name for name in map(design.name, filter(None, outcome)) if name in columns]:
        raise InputError(f"'{leaking[0]}' is the outcome, so it cannot be a covariate.")
    return list(columns.values())
