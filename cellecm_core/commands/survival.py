"""`cellecm survival`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.survival.settings import SurvivalCommandSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study
    from cellecm_core.survival.analysis import SurvivalResult


def write(study: "Study", settings: SurvivalCommandSettings, out: Path) -> str:
    from cellecm_core.io.results import write_csv
    from cellecm_core.survival.analysis import predict_outcomes
    from cellecm_core.survival.groupings import survival_curves
    from cellecm_core.survival.outcomes import read_outcomes

    outcomes = read_outcomes(study, settings)
    for note in outcomes.notes():
        print(f"Note: {note}", file=sys.stderr)
    # Before the training, so that a status read the wrong way round is seen in time.
    print(outcomes.summary(), flush=True)
    write_csv(out / "flagged_patients.csv", outcomes.flagged)
    lines = []
    if settings.by or not settings.train:
        grouped = survival_curves(study, settings)
        write_csv(
            out / ("curves.csv" if settings.train else "kaplan_meier.csv"), grouped.curves.table()
        )
        write_csv(out / "groups.csv", grouped.patients)
        groups, ungrouped = len(grouped.curves.groups), (grouped.patients["group"] == "").sum()
        test = (
            f"{groups} groups, log-rank p = {grouped.curves.p:.3g}" if groups > 1 else "one group"
        )
        lines.append(f"Curves: {test}." + f" {ungrouped} patients have no value." * bool(ungrouped))
    if settings.train:
        result = predict_outcomes(study, settings)
        _write_result(result, out)
        means = result.metrics.pivot(index="model", columns="metric", values="mean")
        means = means.loc[list(result.curves)].rename_axis(index=None, columns=None)
        lines += [means.to_string(float_format="{:.3f}".format), result.verdict()]
    return "\n".join(lines)


def _write_result(result: "SurvivalResult", out: Path) -> None:
    import pandas as pd

    from cellecm_core.io.results import write_csv
    from cellecm_core.learning.model_store import write_model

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
        write_model(result.higine.model, out / "model.json")
    for name, table in tables.items():
        write_csv(out / f"{name}.csv", table)


COMMAND = AnalysisCommand(
    "Predict survival from tissue with HiGINE and its baselines, and draw Kaplan-Meier curves.",
    SurvivalCommandSettings,
    write,
)
