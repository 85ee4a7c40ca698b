"""The graphs as an analysis."""

from pathlib import Path

from cellecm_core.analyses.declaration import Analysis, Command, always_quick
from cellecm_core.analyses.graphs.amounts import AMOUNT_FAMILIES, amount_features
from cellecm_core.analyses.graphs.figures import graph_figures
from cellecm_core.analyses.graphs.tables import write_graph_tables
from cellecm_core.graph.build import build_graphs, clusters_if_any
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study import Study


def _write(study: Study, settings: GraphSettings, out: Path) -> str:
    cohort = build_graphs(study, settings)
    nodes, edges = write_graph_tables(cohort, clusters_if_any(study, settings), out)
    return (
        f"{len(study.rois)} ROIs: {len(study.cells):,} cells, {nodes - len(study.cells):,} ECM "
        f"nodes in {len(cohort.ecm_labels)} clusters, {edges:,} edges."
    )


GRAPH = Analysis(
    id="graph",
    title="Graph",
    page="graph",
    step=build_graphs,
    is_quick=always_quick,
    features=amount_features,
    families=AMOUNT_FAMILIES,
    figures=lambda cohort, style: graph_figures(cohort.settings, style),
    in_report="always",
    command=Command(GraphSettings, _write),
)
