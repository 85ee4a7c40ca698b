"""A cohort's graphs as CSV files."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.model import CohortGraph, RoiGraph
from cellecm_core.io.results import csv_bytes, write_csv, write_parts
from cellecm_core.workflow.parallel import map_tasks
from cellecm_core.workflow.progress import stage

_ROIS_AT_ONCE = 8


def write_graph_tables(cohort: CohortGraph, clusters: EcmClusters | None, out: Path) -> None:
    graphs = list(cohort.rois.values())
    with stage("Writing", 2 * len(graphs)) as advance:

        def parts(table_of: Callable[[RoiGraph], pd.DataFrame]) -> Iterator[bytes]:
            for start in range(0, len(graphs), _ROIS_AT_ONCE):
                batch = graphs[start : start + _ROIS_AT_ONCE]
                yield from map_tasks(
                    lambda graph: csv_bytes(table_of(graph).round(6), header=graph is graphs[0]),
                    batch,
                )
                advance(len(batch))

        write_parts(out / "nodes.csv", parts(RoiGraph.node_table))
        write_parts(out / "edges.csv", parts(RoiGraph.edge_table))
    if clusters:
        write_csv(out / "clusters.csv", clusters.table())
