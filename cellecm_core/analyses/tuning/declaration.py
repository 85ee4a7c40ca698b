"""The search as an analysis."""

from contextlib import suppress
from pathlib import Path

import pandas as pd
import tomli_w

from cellecm_core.analyses.declaration import Analysis, Command
from cellecm_core.analyses.silhouettes.grid import map_silhouettes
from cellecm_core.analyses.tuning.figures import tune_graph_figures, tune_graph_methods
from cellecm_core.analyses.tuning.settings import TuneSettings
from cellecm_core.analyses.tuning.tune import Tuning, tune_graph
from cellecm_core.engine.errors import InputError
from cellecm_core.io.results import write_csv, write_parts, write_tables
from cellecm_core.study import Study


def _tables(tuning: Tuning) -> dict[str, pd.DataFrame]:
    return {"trials": tuning.trials, "scores": tuning.scores, "type_scores": tuning.type_scores}


def _summary(tuning: Tuning) -> str:
    f1 = tuning.scores.set_index(["graph", "settings"])["f1"]
    lines = [
        f"Macro F1 on held-out subjects ({len(tuning.test_subjects)}), {graph} graph: "
        f"{f1[graph, 'tuned']:.3f} tuned, {f1[graph, 'default']:.3f} with the defaults."
        for graph in tuning.confusions
    ]
    chosen = ", ".join(f"{name} = {value:g}" for name, value in tuning.best.items())
    return "\n".join([*lines, f"Best: {chosen}."])


def _write(study: Study, settings: TuneSettings, out: Path) -> str:
    tuning = tune_graph(study, settings)
    write_tables(out, _tables(tuning))
    best = settings.graphs.but(**tuning.best).as_json()
    write_parts(out / "best.toml", [tomli_w.dumps(best).encode()])
    with suppress(InputError):  # Cells only, or ROIs too large for a map.
        write_csv(out / "silhouettes.csv", map_silhouettes(study, settings).table)
    return _summary(tuning)


TUNE = Analysis(
    id="tune",
    title="Tuning",
    page="tune",
    step=tune_graph,
    tables=_tables,
    summary=_summary,
    figures=tune_graph_figures,
    methods=tune_graph_methods,
    on_graph=False,
    command=Command(TuneSettings, _write),
)
