"""What the settings did to the graphs, in numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import EDGE_KINDS, EdgeKind, RoiGraph
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.graph.tiles import map_rois
from cellecm_core.study import Study

LENGTH_BIN_UM = 0.5


@dataclass(frozen=True, eq=False)
class GraphStatistics:
    """rois: a row of counts and shares per ROI.
    degrees: kind, degree, nodes. Cell-ECM degrees are those of the cells.
    lengths: kind, length_um (the start of the bin), edges.
    """

    rois: pd.DataFrame
    degrees: pd.DataFrame
    lengths: pd.DataFrame


@step(version=1, needs=(build_graphs,))
def graph_statistics(study: Study, settings: GraphSettings) -> GraphStatistics:
    graphs = build_graphs(study, settings).rois
    rows, degrees, lengths = zip(*map_rois(study, lambda roi: _measure(graphs[roi])), strict=True)
    by_length = _pooled(lengths, "length_um", "edges")
    by_length["length_um"] *= LENGTH_BIN_UM
    return GraphStatistics(pd.DataFrame(rows), _pooled(degrees, "degree", "nodes"), by_length)


def assortativity(graph: RoiGraph, kind: EdgeKind) -> float:
    """Newman's coefficient: 1 where edges join equal labels only, 0 where labels mix by chance."""
    ends = graph.label[graph.edges[kind]]
    if not len(ends):
        return float("nan")
    by_chance = np.square(np.bincount(ends.ravel()) / ends.size).sum()
    alike = np.mean(ends[:, 0] == ends[:, 1])
    return float((alike - by_chance) / (1 - by_chance)) if by_chance < 1 else float("nan")


Histograms = dict[str, np.ndarray]


def _measure(graph: RoiGraph) -> tuple[dict[str, object], Histograms, Histograms]:
    cells, pairs = graph.n_cells, graph.pairs()
    degree = {kind: graph.degrees([kind]) for kind in EDGE_KINDS}
    one_way = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (graph.n_nodes,) * 2)
    components, membership = connected_components(one_way, directed=False)
    row = {
        "roi": graph.roi,
        "cells": cells,
        "ecm_nodes": graph.n_nodes - cells,
        **{f"{kind.replace('-', '_')}_edges": len(graph.edges[kind]) for kind in EDGE_KINDS},
        "components": components,
        "largest_component": np.bincount(membership, minlength=1).max() / max(graph.n_nodes, 1),
        "isolated_cells": int(np.sum((degree["cell-cell"] + degree["cell-ecm"])[:cells] == 0)),
        "cells_touching_ecm": int(np.count_nonzero(degree["cell-ecm"][:cells])),
        "cell_assortativity": assortativity(graph, "cell-cell"),
        "ecm_assortativity": assortativity(graph, "ecm-ecm"),
    }
    degrees: Histograms = {
        kind: np.bincount(values[cells:] if kind == "ecm-ecm" else values[:cells])
        for kind, values in degree.items()
    }
    lengths: Histograms = {
        kind: np.bincount((graph.lengths_um([kind]) / LENGTH_BIN_UM + 1e-9).astype(int))
        for kind in EDGE_KINDS
    }
    return row, degrees, lengths


def _pooled(histograms: tuple[Histograms, ...], value: str, count: str) -> pd.DataFrame:
    tables = []
    for kind in EDGE_KINDS:
        total = np.zeros(max(len(histogram[kind]) for histogram in histograms), int)
        for histogram in histograms:
            total[: len(histogram[kind])] += histogram[kind]
        tables.append(pd.DataFrame({"kind": kind, value: np.arange(len(total)), count: total}))
    return pd.concat(tables, ignore_index=True)
