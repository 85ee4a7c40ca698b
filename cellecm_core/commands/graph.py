"""`cellecm graph`."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellecm_core.graph.settings import GraphSettings
from cellecm_core.workflow.analysis_command import AnalysisCommand

if TYPE_CHECKING:
    from cellecm_core.study import Study


def write(study: "Study", settings: GraphSettings, out: Path) -> str:
    from cellecm_core.graph.build import build_graphs, clusters_if_any
    from cellecm_core.io.graph_tables import write_graph_tables

    cohort = build_graphs(study, settings)
    write_graph_tables(cohort, clusters_if_any(study, settings), out)
    graphs = cohort.rois.values()
    nodes = sum(graph.n_nodes for graph in graphs)
    edges = sum(len(pairs) for graph in graphs for pairs in graph.edges.values())
    return (
        f"{len(graphs)} ROIs: {len(study.cells):,} cells, {nodes - len(study.cells):,} ECM nodes "
        f"in {len(cohort.ecm_labels)} clusters, {edges:,} edges."
    )


COMMAND = AnalysisCommand("Build Cell-ECM graphs: nodes.csv and edges.csv.", GraphSettings, write)
