"""A cohort's graphs as CSV files."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from cellecm_core.engine.progress import stage
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.model import CohortGraph, RoiGraph
from cellecm_core.graph.parts import Part, edge_parts, node_parts, texts_of
from cellecm_core.io.results import csv_bytes, write_csv, write_parts


def write_graph_tables(
    cohort: CohortGraph, clusters: EcmClusters | None, out: Path
) -> tuple[int, int]:
    """Returns the numbers of nodes and of edges."""
    with stage("Writing", 2 * len(cohort.rois)) as advance:

        def write(name: str, parts_of: Callable[[RoiGraph], Iterator[Part]]) -> int:
            rows = []

            def parts() -> Iterator[Part]:
                for roi in cohort.rois:
                    yield from parts_of(cohort.rois[roi])
                    advance()

            def text(table: pd.DataFrame, number: int) -> bytes:
                rows.append(len(table))
                return csv_bytes(table.round(6), header=not number)

            write_parts(out / f"{name}.csv", texts_of(parts(), text))
            return sum(rows)

        counts = write("nodes", node_parts), write("edges", edge_parts)
    if clusters:
        write_csv(out / "clusters.csv", clusters.table())
    return counts
