"""CellECM: cells and extracellular matrix in one graph. See docs/python.md."""

from importlib import import_module
from typing import Any

from cellecm_core.analyses import registry

__version__ = "0.2.0"

# Names resolve on first use, so that importing the package costs nothing.
_HOMES = {
    "InputError": "engine.errors",
    "Study": "study",
    "load_study": "workspace.studies",
    "cluster_cells": "analyses.cell_types.clustering",
    "GraphSettings": "graph.settings",
    "ecm_clusters": "graph.clusters",
    "graph_statistics": "graph.statistics",
    "simulate_study": "simulate.catalogue",
    "score_niche_counts": "analyses.niches.count",
    "recover_regions": "analyses.recovery.recover",
    "nearest_distances": "analyses.matrix.nearest",
    "feature_table": "analyses.features.gather",
    "build_report": "report.contents",
    "dask_cluster": "engine.cluster",
    "to_anndata": "export.graphs",
}
_ANALYSES = {entry.function: name for name, entry in registry.ENTRIES.items() if entry.function}
__all__ = [*_HOMES, *_ANALYSES]


def __getattr__(name: str) -> Any:
    if name in _ANALYSES:
        declared = registry.analysis(_ANALYSES[name])
        return declared.function or declared.step
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
