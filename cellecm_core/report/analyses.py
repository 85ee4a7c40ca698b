"""The analyses that a report can hold, and where their results are found."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import cellecm_core
from cellecm_core.figures.chart import Chart
from cellecm_core.figures.style import Style
from cellecm_core.figures.tissue import TissueView
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.report.graph_methods import graph_methods
from cellecm_core.study import Study
from cellecm_core.workflow.jobs import Job
from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.steps import Step
from cellecm_core.workflow.stored_settings import LAST_SHOWN, NAMES, cluster_names
from cellecm_core.workflow.workspace import SavedStudy


@dataclass(frozen=True)
class Analysis:
    """`name` is the step's API name. `figures_module` has NAME_figures and NAME_methods."""

    name: str
    title: str
    figures_module: str
    on_graph: bool = True

    @property
    def step(self) -> Step[Any, Any]:
        return getattr(cellecm_core, self.name)

    def figures(
        self, result: Any, style: Style, saved: SavedStudy | None
    ) -> list[Chart | TissueView]:
        if saved and hasattr(result, "names_key"):
            style = style.with_names(saved.read(NAMES).get(result.names_key, {}))
        return self._hook("figures")(result, style)

    def methods(self, study: Study, result: Any, settings: Settings) -> list[str]:
        own = self._hook("methods")(result)
        return [graph_methods(study, GraphSettings.of(settings)), own] if self.on_graph else [own]

    def stored_result(self, study: Study, settings: Settings, saved: SavedStudy | None) -> Any:
        """The result if it has been computed, or None."""
        if saved is None:
            return self.step.cached(study, settings)
        return Job(saved.runs, self.step, study, settings).result()

    def _hook(self, suffix: str) -> Any:
        module = import_module(f"cellecm_core.figures.{self.figures_module}")
        return getattr(module, f"{self.name}_{suffix}")


GRAPH_PAPER = (
    "Ghafoor, Parkinson, Pham, Sutherland and Rattray. Cell-ECM Graphs: A Graph-Based Method for "
    "Joint Analysis of Cells and the Extracellular Matrix. bioRxiv, 2025. "
    "doi:10.1101/2025.06.04.657781"
)
HIGINE_PAPER = (
    "Edgren Schüllerqvist et al. From cells to survival: Hierarchical analysis of cell "
    "inter-relations in multiplex microscopy for lung cancer prognosis. arXiv:2512.08572"
)
ANALYSES = {
    analysis.name: analysis
    for analysis in (
        Analysis("map_silhouettes", "Choice of ECM clusters", "silhouette_map", on_graph=False),
        Analysis("tune_graph", "Tuning", "tuning", on_graph=False),
        Analysis("find_niches", "Niches", "niches"),
        Analysis("measure_interactions", "Interactions", "interactions"),
        Analysis("check_sensitivity", "Sensitivity", "sensitivity"),
        Analysis("classify", "Classification", "classify"),
        Analysis("survival_curves", "Survival curves", "survival", on_graph=False),
        Analysis("predict_outcomes", "Survival", "survival"),
    )
}


def note_shown(saved: SavedStudy, name: str, settings: Settings) -> None:
    """Remembers the settings of an analysis as its page showed it, for the full report."""
    changed = settings.changed()
    if saved.read(LAST_SHOWN).get(name) != changed:
        saved.update(LAST_SHOWN, {name: changed})


def study_style(
    study: Study, settings: Settings, saved: SavedStudy | None, coded: bool = False
) -> Style:
    """With the names that the user gave the ECM clusters of these settings."""
    names = cluster_names(saved, study, GraphSettings.of(settings)) if saved else {}
    return Style(study, names, coded)
