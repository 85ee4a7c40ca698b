"""The graph on the tissue. A whole slide is joined only where it is looked at."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached

from cellecm_core.graph.build import clusters_if_any, roi_graph, tile_graph, unjoined_graph
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.model import EDGE_KINDS, RoiGraph
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.graph.tiles import Bounds, Tile
from cellecm_core.plotting import tissue
from cellecm_core.plotting.pictures import Picture
from cellecm_core.plotting.style import EDGE_NAMES, Style
from cellecm_core.plotting.tissue import (
    Marks,
    Panel,
    TissueView,
    graph_panel,
    kind_links,
    label_marks,
)

# The four views of the paper's figure 5, as sets of layers.
VIEWS = {
    "Joint": ("cells", "ecm", *EDGE_KINDS),
    "Cell": ("cells", "cell-cell"),
    "ECM": ("ecm", "ecm-ecm"),
    "Cell-ECM": ("cells", "ecm", "cell-ecm"),
}


def graph_on_tissue(
    style: Style,
    rois: Sequence[str],
    settings: GraphSettings,
    layers: Collection[str] = VIEWS["Joint"],
    pictures: Sequence[Picture | None] = (),
) -> TissueView:
    clusters = clusters_if_any(style.study, settings)
    panels = [
        replace(_panel(style, roi, clusters, settings, layers), picture=picture)
        for roi, picture in zip(rois, pictures or [None] * len(rois), strict=True)
    ]
    return _view(panels)


def graph_view(graphs: Sequence[RoiGraph], style: Style) -> TissueView:
    """Of graphs that are already built."""
    return _view([_joined_panel(graph, style, VIEWS["Joint"]) for graph in graphs])


def _view(panels: Sequence[Panel]) -> TissueView:
    has_ecm = any(marks.shape == "patch" for panel in panels for marks in panel.marks)
    nodes = "Circles are cells" + ", squares or triangles are ECM nodes," * has_ecm
    return TissueView("The graph on the tissue", f"{nodes} and lines join neighbours.", panels)


def _joined_panel(graph: RoiGraph, style: Style, layers: Collection[str]) -> Panel:
    marks = label_marks(graph, style, cells="cells" in layers, ecm="ecm" in layers)
    links = kind_links(graph, [kind for kind in EDGE_KINDS if kind in layers])
    details = {
        f"{EDGE_NAMES[kind]} edges": graph.degrees([kind])
        for kind in EDGE_KINDS
        if len(graph.edges[kind])
    }
    return graph_panel(graph, style, marks, links, details=details)


def _panel(
    style: Style,
    roi: str,
    clusters: EcmClusters | None,
    settings: GraphSettings,
    layers: Collection[str],
) -> Panel:
    study = style.study
    patches = np.count_nonzero(clusters.maps[roi]) if clusters and roi in clusters.maps else 0
    if len(study.cell_xy_um(roi)) + patches <= tissue.MOST_NODES:
        return _joined_panel(roi_graph(study, roi, clusters, settings), style, layers)

    def joined(window: Bounds) -> Panel:
        tile = tile_graph(study, roi, clusters, settings, Tile(*window))
        return _joined_panel(tile.graph, style, layers)

    graph = _slide_nodes(study, roi, clusters)
    kinds = [kind for kind in EDGE_KINDS if kind in layers and (patches or kind == "cell-cell")]
    marks = _slide_marks(graph, style, "cells" in layers, "ecm" in layers)
    links = kind_links(graph, kinds, empty=True)
    return replace(graph_panel(graph, style, marks, links), joined=joined)


# No distance changes these two, and each takes most of a second. Two slides fit on the screen.
_slide_nodes = cached(LRUCache(2), lock=threading.Lock())(unjoined_graph)


@cached(
    LRUCache(2),
    key=lambda graph, style, *shown: (
        graph,
        tuple((style.name(label), style.colour(label)) for label in graph.labels),
        shown,
    ),
    lock=threading.Lock(),
)
def _slide_marks(graph: RoiGraph, style: Style, cells: bool, ecm: bool) -> list[Marks]:
    return label_marks(graph, style, cells=cells, ecm=ecm)
