"""Kaplan-Meier curves and the survival models as analyses. One command runs both."""

import sys
from pathlib import Path

import pandas as pd

from cellecm_core.analyses.declaration import Analysis, Command, always_quick
from cellecm_core.analyses.survival.analysis import SurvivalResult, predict_outcomes
from cellecm_core.analyses.survival.curve_notes import curve_notes, ratio_text
from cellecm_core.analyses.survival.figures import (
    predict_outcomes_figures,
    predict_outcomes_methods,
    survival_curves_figures,
    survival_curves_methods,
)
from cellecm_core.analyses.survival.groupings import GroupedCurves, survival_curves
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.settings import SurvivalCommandSettings
from cellecm_core.io.results import write_csv, write_tables
from cellecm_core.models.store import write_model
from cellecm_core.study import Study


def _curve_summary(grouped: GroupedCurves) -> str:
    curves, ungrouped = grouped.curves, (grouped.patients["group"] == "").sum()
    count, first = len(curves.groups), curves.groups["group"].iloc[0]
    test = f"{count} groups, log-rank p = {curves.logrank_p:.3g}" if count > 1 else "one group"
    lines = [f"Curves: {test}." + f" {ungrouped} patients have no value." * bool(ungrouped)]
    name = "Adjusted hazard ratio" if curves.adjusted_for else "Hazard ratio"
    for _, row in curves.groups.iloc[1:].iterrows():
        lines.append(f"{name} of {row['group']} to {first}: {ratio_text(row)}.")
    return " ".join(lines + curve_notes(curves, grouped.unit))


def _curve_tables(grouped: GroupedCurves, stem: str = "curves") -> dict[str, pd.DataFrame]:
    curves = grouped.curves
    return {stem: curves.table(), "groups": grouped.patients, "group_summary": curves.summary()}


def _tables(result: SurvivalResult) -> dict[str, pd.DataFrame]:
    curves = pd.concat({name: own.table() for name, own in result.curves.items()}, names=["model"])
    tables = {
        "metrics": result.metrics,
        "predictions": result.predictions,
        "kaplan_meier": curves.reset_index("model"),
        "added_value": result.added_value,
        "hazard_ratios": result.forest,
    }
    if result.settings.ablations:
        tables["ablations"] = result.ablation_table()
    if result.higine:
        tables |= {"windows": result.higine.windows, "window_traits": result.higine.traits}
    return tables


def _summary(result: SurvivalResult) -> str:
    return f"{result.verdict()} {result.sampling_note}".strip()


def _write(study: Study, settings: SurvivalCommandSettings, out: Path) -> str:
    outcomes = read_outcomes(study, settings)
    for note in outcomes.notes():
        print(f"Note: {note}", file=sys.stderr)
    # Before the training, so that a status read the wrong way round is seen in time.
    print(outcomes.summary(), flush=True)
    write_csv(out / "flagged_patients.csv", outcomes.flagged)
    lines = []
    if settings.curves.by or not settings.train:
        grouped = survival_curves(study, settings)
        stem = "curves" if settings.train else "kaplan_meier"
        write_tables(out, _curve_tables(grouped, stem))
        lines.append(_curve_summary(grouped))
    if settings.train:
        result = predict_outcomes(study, settings)
        write_tables(out, _tables(result))
        if result.higine:
            write_model(result.higine.model, out / "model.json")
        means = result.metrics.pivot(index="model", columns="metric", values="mean")
        means = means.loc[list(result.curves)].rename_axis(index=None, columns=None)
        lines += [means.to_string(float_format="{:.3f}".format), _summary(result)]
    return "\n".join(lines)


CURVES = Analysis(
    id="curves",
    title="Survival curves",
    page="survival",
    step=survival_curves,
    is_quick=always_quick,
    tables=_curve_tables,
    summary=_curve_summary,
    figures=survival_curves_figures,
    methods=survival_curves_methods,
    on_graph=False,
)

SURVIVAL = Analysis(
    id="survival",
    title="Survival",
    page="survival",
    step=predict_outcomes,
    tables=_tables,
    summary=_summary,
    figures=predict_outcomes_figures,
    methods=predict_outcomes_methods,
    in_report="time",
    command=Command(SurvivalCommandSettings, _write),
)
