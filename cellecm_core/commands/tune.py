"""`cellecm tune`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.analysis.settings import TuneSettings
from cellecm_core.errors import InputError
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: TuneSettings, out: Path) -> str:
    import tomli_w

    from cellecm_core.analysis.silhouette_map import map_silhouettes
    from cellecm_core.analysis.tuning import tune_graph
    from cellecm_core.io.results import write_csv, write_parts

    tuning = tune_graph(study, settings)
    write_csv(out / "trials.csv", tuning.trials)
    write_csv(out / "scores.csv", tuning.scores)
    write_csv(out / "type_scores.csv", tuning.type_scores)
    best = GraphSettings.of(settings, **tuning.best).model_dump(mode="json")
    write_parts(out / "best.toml", [tomli_w.dumps(best).encode()])
    with suppress(InputError):  # Cells only, or ROIs too large for a map.
        write_csv(out / "silhouettes.csv", map_silhouettes(study, settings).table)
    f1 = tuning.scores.set_index(["graph", "settings"])["f1"]
    lines = [
        f"Macro F1 on held-out subjects ({len(tuning.test_subjects)}), {graph} graph: "
        f"{f1[graph, 'tuned']:.3f} tuned, {f1[graph, 'default']:.3f} with the defaults."
        for graph in tuning.confusions
    ]
    chosen = ", ".join(f"{name} = {value:g}" for name, value in tuning.best.items())
    return "\n".join([*lines, f"Best: {chosen}."])


COMMAND = AnalysisCommand(
    "Search for the graph that best predicts cell types: trials.csv and best.toml.",
    TuneSettings,
    write,
)
