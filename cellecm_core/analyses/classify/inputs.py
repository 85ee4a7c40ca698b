"""The graphs as the models see them: one part of the joint graph, perhaps with label noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cellecm_core.analyses.classify.settings import PART_NAMES, ClassifySettings, GraphPart
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.build import clusters_if_any, roi_graph
from cellecm_core.graph.limits import check_roi_size, possible_nodes
from cellecm_core.graph.model import EDGE_KINDS, EdgeKind, RoiGraph
from cellecm_core.study import Study

MOST_ROI_NODES = 1_000_000
MOST_COHORT_NODES = 12_000_000
PART_EDGES: dict[GraphPart, tuple[EdgeKind, ...]] = {
    "joint": EDGE_KINDS,
    "cell": ("cell-cell",),
    "ecm": ("ecm-ecm",),
    "cell-ecm": ("cell-ecm",),
}


def check_size(study: Study, settings: ClassifySettings) -> None:
    """Refuses what would not fit in memory, without reading an image."""
    check_roi_size(study, settings.graphs, MOST_ROI_NODES, "Classification")
    if (
        nodes := sum(possible_nodes(study, roi, settings.graphs) for roi in study.rois)
    ) > MOST_COHORT_NODES:
        raise InputError(
            f"Classification takes cohorts of up to {MOST_COHORT_NODES:,} cells and patches, and "
            f"this one has {nodes:,}. Use fewer ROIs, or choose a larger P_size."
        )


def model_graphs(study: Study, settings: ClassifySettings, rois: Sequence[str]) -> list[RoiGraph]:
    """The ROIs' graphs. Explanations list their edges in the order of these graphs' `pairs()`."""
    if settings.graph in ("ecm", "cell-ecm") and not study.has_ecm:
        raise InputError(
            f"'{PART_NAMES[settings.graph]}' needs images and ECM markers (--ecm), and this study "
            "has cells only. Choose the cell graph."
        )
    clusters = clusters_if_any(study, settings.graphs)

    def build(roi: str) -> RoiGraph:
        whole, seed = roi_graph(study, roi, clusters, settings.graphs), study.rois.index(roi)
        return graph_part(
            with_noise(whole, settings.noise, [settings.graphs.seed, seed]), settings.graph
        )

    return map_tasks(build, rois, "Joining neighbours")


def with_noise(graph: RoiGraph, share: float, seed: list[int]) -> RoiGraph:
    """Shuffles the labels of a share of the cells among them, and likewise of the ECM nodes."""
    if not share:
        return graph
    rng, label = np.random.default_rng(seed), graph.label.copy()
    for labels in (label[: graph.n_cells], label[graph.n_cells :]):
        chosen = rng.permutation(len(labels))[: round(share * len(labels))]
        labels[chosen] = rng.permutation(labels[chosen])
    return replace(graph, label=label)


def graph_part(graph: RoiGraph, part: GraphPart) -> RoiGraph:
    """Only the part's nodes and edges. Cell-ECM edges alone keep every node."""
    first = graph.n_cells if part == "ecm" else 0
    nodes = slice(first, graph.n_cells if part == "cell" else None)
    edges = {
        kind: pairs if kind in PART_EDGES[part] else pairs[:0]
        for kind, pairs in graph.edges.items()
    }
    return replace(
        graph,
        n_cells=graph.n_cells - first,
        xy_um=graph.xy_um[nodes],
        label=graph.label[nodes],
        edges={kind: pairs - first for kind, pairs in edges.items()} if first else edges,
    )


def label_shares(graph: RoiGraph) -> np.ndarray:
    """Each cell type's share of the cells, and each ECM cluster's share of the ECM nodes."""
    kinds = graph.label[: graph.n_cells], graph.label[graph.n_cells :]
    shares = [np.bincount(kind, minlength=len(graph.labels)) / max(len(kind), 1) for kind in kinds]
    return shares[0] + shares[1]


def tissue_size(graph: RoiGraph) -> float:
    """What counts are divided by: the cells, unless the ROI is almost all matrix."""
    return max(graph.n_cells, graph.n_nodes / 20, 1)
