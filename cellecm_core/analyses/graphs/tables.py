"""A cohort's graphs as CSV files."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from cellecm_core.engine.parallel import map_tasks, worker_count
from cellecm_core.engine.progress import stage
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.model import CohortGraph, RoiGraph
from cellecm_core.io.results import csv_bytes, write_csv, write_parts

_ROWS_AT_ONCE = 500_000

Part = Callable[[], pd.DataFrame]


def write_graph_tables(cohort: CohortGraph, clusters: EcmClusters | None, out: Path) -> None:
    """In parts, so that memory does not grow with the size of the text."""
    graphs = cohort.rois.values()
    with stage("Writing", 2 * len(graphs)) as advance:

        def text(parts_of: Callable[[RoiGraph], Iterator[Part]]) -> Iterator[bytes]:
            def parts() -> Iterator[Part]:
                for graph in graphs:
                    yield from parts_of(graph)
                    advance()

            numbered = enumerate(parts())
            while batch := list(islice(numbered, 4 * worker_count())):
                yield from map_tasks(
                    lambda part: csv_bytes(part[1]().round(6), header=not part[0]), batch
                )

        write_parts(out / "nodes.csv", text(_node_parts))
        write_parts(out / "edges.csv", text(_edge_parts))
    if clusters:
        write_csv(out / "clusters.csv", clusters.table())


def _node_parts(graph: RoiGraph) -> Iterator[Part]:
    for start in range(0, graph.n_nodes or 1, _ROWS_AT_ONCE):
        yield partial(graph.node_table, slice(start, start + _ROWS_AT_ONCE))


def _edge_parts(graph: RoiGraph) -> Iterator[Part]:
    if sum(map(len, graph.edges.values())) <= _ROWS_AT_ONCE:
        yield graph.edge_table
        return
    no_edges = {kind: pairs[:0] for kind, pairs in graph.edges.items()}
    for kind, pairs in graph.edges.items():
        for start in range(0, len(pairs), _ROWS_AT_ONCE):
            some = {**no_edges, kind: pairs[start : start + _ROWS_AT_ONCE]}
            yield replace(graph, edges=some).edge_table
