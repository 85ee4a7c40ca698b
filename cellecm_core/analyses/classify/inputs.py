"""The graphs as the models see them: one part of the joint graph, perhaps with label noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cellecm_core.analyses.classify.settings import PART_NAMES, ClassifySettings, GraphPart
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.model import EDGE_KINDS, EdgeKind, RoiGraph
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.tiles import map_rois
from cellecm_core.study import Study

PART_EDGES: dict[GraphPart, tuple[EdgeKind, ...]] = {
    "joint": EDGE_KINDS,
    "cell": ("cell-cell",),
    "ecm": ("ecm-ecm",),
    "cell-ecm": ("cell-ecm",),
}


@dataclass(frozen=True, eq=False)
class ModelGraphs:
    """Each is built when asked for. Explanations list edges in the order of its `pairs()`."""

    whole: RoiGraphs
    settings: ClassifySettings

    @classmethod
    def of(cls, study: Study, settings: ClassifySettings) -> Self:
        if settings.graph in ("ecm", "cell-ecm") and not study.has_ecm:
            raise InputError(
                f"'{PART_NAMES[settings.graph]}' needs images and ECM markers, and this study has "
                "cells only. Choose the cell graph."
            )
        return cls(RoiGraphs.of(study, settings.graphs), settings)

    @property
    def study(self) -> Study:
        return self.whole.study

    def graph(self, roi: str) -> RoiGraph:
        settings, seed = self.settings, [self.settings.graphs.seed, self.study.rois.index(roi)]
        return graph_part(with_noise(self.whole.graph(roi), settings.noise, seed), settings.graph)

    def nodes(self, roi: str) -> RoiGraph:
        """The graph, perhaps without the edges that take most of a slide's time and memory."""
        bare = self.whole.sparing("dmax_cc_um", "dmax_ee_um", "dmax_ce_um")
        return replace(self, whole=bare).graph(roi)


def model_graphs(study: Study, settings: ClassifySettings, rois: Sequence[str]) -> list[RoiGraph]:
    return map_rois(study, ModelGraphs.of(study, settings).graph, "Joining neighbours", rois)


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


def tissue_size(n_cells: int, n_nodes: int) -> float:
    """What counts are divided by: the cells, unless the ROI is almost all matrix."""
    return float(max(n_cells, n_nodes / 20, 1))
