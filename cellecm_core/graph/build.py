"""Joining cells and ECM patches with the three kinds of edge."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters, ecm_clusters
from cellecm_core.graph.model import EDGE_KINDS, CohortGraph, EdgeKind, RoiGraph
from cellecm_core.graph.neighbours import mutual_union, nearest
from cellecm_core.graph.patches import Lattice
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.graph.tiles import EVERYWHERE, Tile, is_slide, map_rois
from cellecm_core.study import Study, reads


@step(version=1, reads=(reads.cells,), needs=(ecm_clusters,), on_disk=False)
def build_graphs(study: Study, settings: GraphSettings) -> CohortGraph:
    """The graph of every ROI; cells only where there are no images or no ECM markers."""
    return graphs_from_clusters(study, clusters_if_any(study, settings), settings)


def clusters_if_any(study: Study, settings: GraphSettings) -> EcmClusters | None:
    return ecm_clusters(study, settings) if study.has_ecm else None


def graphs_from_clusters(
    study: Study, clusters: EcmClusters | None, settings: GraphSettings
) -> CohortGraph:
    def build(roi: str) -> RoiGraph:
        return roi_graph(study, roi, clusters, settings)

    slides = [roi for roi in study.rois if is_slide(study, roi)]
    rois = [roi for roi in study.rois if len(slides) == 1 or roi not in slides]
    held = {graph.roi: graph for graph in map_rois(study, build, "Joining neighbours", rois)}
    graphs = _SomeOnDemand(study.rois, held, build) if len(slides) > 1 else held
    return CohortGraph(study.cell_types, clusters.labels if clusters else (), graphs, settings)


@dataclass(frozen=True, eq=False)
class _SomeOnDemand(Mapping[str, RoiGraph]):
    """Of several slides, each one's graph is built whenever it is asked for, and not kept."""

    rois: tuple[str, ...]
    held: dict[str, RoiGraph]
    build: Callable[[str], RoiGraph]

    def __getitem__(self, roi: str) -> RoiGraph:
        return self.held.get(roi) or self.build(roi)

    def __contains__(self, roi: object) -> bool:
        return roi in self.rois

    def __iter__(self) -> Iterator[str]:
        return iter(self.rois)

    def __len__(self) -> int:
        return len(self.rois)


def roi_graph(
    study: Study, roi: str, clusters: EcmClusters | None, settings: GraphSettings
) -> RoiGraph:
    return _graph_within(study, roi, clusters, settings, EVERYWHERE)


@dataclass(frozen=True, eq=False)
class TileGraph:
    """graph: of a tile and its margin, with the bounds of the tile.
    own: (node,) whether it lies in the tile itself.
    cells: each of its cells' node in the ROI's graph.
    """

    graph: RoiGraph
    own: np.ndarray
    cells: np.ndarray


def tile_graph(
    study: Study,
    roi: str,
    clusters: EcmClusters | None,
    settings: GraphSettings,
    tile: Tile,
    hops: int = 1,
) -> TileGraph:
    """All paths of up to `hops` edges from an own node are exactly those of the ROI's graph, which
    is not built. With 0 hops there is no margin, and the tile is joined as an ROI of its own.
    """
    patch_um = clusters.lattices[roi].side_um if clusters and roi in clusters.maps else 0.0
    longest_um = max(settings.dmax_cc_um, settings.dmax_ce_um, _dmax_ee_um(settings, patch_um))
    # Whether a node picks an edge depends on those that lie one edge further out.
    covered = tile.grown((hops + 1) * longest_um + 1) if hops else tile
    graph = _graph_within(study, roi, clusters, settings, covered)
    graph = replace(graph, bounds_um=tile.within(graph.bounds_um))
    return TileGraph(graph, tile.holds(graph.xy_um), covered.points(study.cell_xy_um(roi)))


def _graph_within(
    study: Study, roi: str, clusters: EcmClusters | None, settings: GraphSettings, tile: Tile
) -> RoiGraph:
    graph = unjoined_graph(study, roi, clusters, tile)
    cell_xy_um, ecm_xy_um = np.split(graph.xy_um, [graph.n_cells])
    return replace(graph, edges=join_nodes(cell_xy_um, ecm_xy_um, graph.patch_um, settings))


def unjoined_graph(
    study: Study, roi: str, clusters: EcmClusters | None, tile: Tile = EVERYWHERE
) -> RoiGraph:
    """The nodes alone."""
    cells = tile.points(study.cell_xy_um(roi))
    xy_um, label, patch_um = study.cell_xy_um(roi)[cells], study.cell_type_codes(roi)[cells], 0.0
    if clusters and roi in clusters.maps:
        lattice = clusters.lattices[roi]
        xy_um, numbers = _with_ecm_nodes(xy_um, clusters.maps[roi], lattice, tile)
        label = np.concatenate([label, numbers.astype(np.int16) + len(study.cell_types) - 1])
        patch_um = lattice.side_um
    return RoiGraph(
        roi=roi,
        labels=study.cell_types + (clusters.labels if clusters else ()),
        n_cells=len(cells),
        xy_um=xy_um,
        label=label,
        edges=dict.fromkeys(EDGE_KINDS, np.empty((0, 2), np.int32)),
        bounds_um=study.bounds_um(roi),
        patch_um=patch_um,
        kept=study.kept.get(roi),
    )


def _with_ecm_nodes(
    cell_xy_um: np.ndarray, numbers: np.ndarray, lattice: Lattice, tile: Tile
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the cells and then of the tile's ECM nodes; and the clusters of those."""
    y, x = lattice.axes_um()
    rows = slice(*np.searchsorted(y, [tile.top, tile.bottom]))
    columns = slice(*np.searchsorted(x, [tile.left, tile.right]))
    is_node = numbers[rows, columns] > 0
    xy_um = np.empty((len(cell_xy_um) + np.count_nonzero(is_node), 2))
    xy_um[: len(cell_xy_um)] = cell_xy_um
    for axis, centres in enumerate([x[columns], y[rows, None]]):
        xy_um[len(cell_xy_um) :, axis] = np.broadcast_to(centres, is_node.shape)[is_node]
    return xy_um, numbers[rows, columns][is_node]


def _dmax_ee_um(settings: GraphSettings, patch_um: float) -> float:
    cap = settings.dmax_ee_um
    return 1.5 * patch_um if cap == "auto" else math.inf if cap == "none" else cap


def join_nodes(
    cell_xy_um: np.ndarray, ecm_xy_um: np.ndarray, patch_um: float, settings: GraphSettings
) -> dict[EdgeKind, np.ndarray]:
    """The three edge sets, with ECM nodes numbered after the cells."""
    k, n_cells, dmax_ee_um = settings.n_edge, len(cell_xy_um), _dmax_ee_um(settings, patch_um)
    # No two patches are closer than half a side, so a shorter cap needs no search.
    joinable = ecm_xy_um if dmax_ee_um >= patch_um / 2 else ecm_xy_um[:0]
    ecm_pairs = mutual_union(nearest(joinable, None, k, dmax_ee_um))
    ecm_pairs += n_cells
    touched = nearest(cell_xy_um, ecm_xy_um, k, settings.dmax_ce_um)
    cell, rank = np.nonzero(touched >= 0)
    return {
        "cell-cell": mutual_union(nearest(cell_xy_um, None, k, settings.dmax_cc_um)),
        "ecm-ecm": ecm_pairs,
        "cell-ecm": np.column_stack([cell, touched[cell, rank] + n_cells]).astype(np.int32),
    }
