"""CellECM: cells and extracellular matrix in one graph. See docs/python.md."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names resolve on first use, so that importing the package costs nothing.
_HOMES = {
    "InputError": "errors",
    "Study": "study",
    "load_study": "workflow.studies",
    "cluster_cells": "analysis.cell_typing",
    "GraphSettings": "graph.settings",
    "build_graphs": "graph.build",
    "ecm_clusters": "graph.clusters",
    "graph_statistics": "graph.statistics",
    "simulate_study": "simulate.catalogue",
    "find_niches": "analysis.niches",
    "measure_interactions": "analysis.interactions",
    "tune_graph": "analysis.tuning",
    "score_niche_counts": "analysis.niche_count",
    "map_silhouettes": "analysis.silhouette_map",
    "check_sensitivity": "analysis.sensitivity",
    "recover_regions": "analysis.region_recovery",
    "classify": "learning.classify",
    "predict": "learning.predict",
    "predict_outcomes": "survival.analysis",
    "noise_curve": "learning.noise_curve",
    "survival_curves": "survival.groupings",
    "build_report": "report.contents",
    "dask_cluster": "workflow.cluster",
    "to_anndata": "io.export",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
