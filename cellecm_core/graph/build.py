"""Joining cells and ECM patches with the three kinds of edge."""

import math

import numpy as np

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters, ecm_clusters
from cellecm_core.graph.model import CohortGraph, EdgeKind, RoiGraph
from cellecm_core.graph.neighbours import mutual_union, nearest
from cellecm_core.graph.settings import GraphSettings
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
    graphs = map_tasks(
        lambda roi: roi_graph(study, roi, clusters, settings), study.rois, "Joining neighbours"
    )
    ecm_labels = clusters.labels if clusters else ()
    return CohortGraph(study.cell_types, ecm_labels, {g.roi: g for g in graphs}, settings)


def roi_graph(
    study: Study, roi: str, clusters: EcmClusters | None, settings: GraphSettings
) -> RoiGraph:
    cell_xy = study.cell_xy_um(roi)
    ecm_xy, ecm_label, patch_um = np.empty((0, 2)), np.empty(0, np.int16), 0.0
    if clusters and roi in clusters.maps:
        rows, columns = np.nonzero(clusters.maps[roi])
        ecm_xy = clusters.lattices[roi].centres_um(rows, columns)
        ecm_label = clusters.maps[roi][rows, columns].astype(np.int16) + len(study.cell_types) - 1
        patch_um = clusters.lattices[roi].side_um
    return RoiGraph(
        roi=roi,
        labels=study.cell_types + (clusters.labels if clusters else ()),
        n_cells=len(cell_xy),
        xy_um=np.concatenate([cell_xy, ecm_xy]),
        label=np.concatenate([study.cell_type_codes(roi), ecm_label]),
        edges=join_nodes(cell_xy, ecm_xy, patch_um, settings),
        bounds_um=study.bounds_um(roi),
        patch_um=patch_um,
    )


def join_nodes(
    cell_xy_um: np.ndarray, ecm_xy_um: np.ndarray, patch_um: float, settings: GraphSettings
) -> dict[EdgeKind, np.ndarray]:
    """The three edge sets, with ECM nodes numbered after the cells."""
    k, n_cells, cap = settings.n_edge, len(cell_xy_um), settings.dmax_ee_um
    dmax_ee_um = 1.5 * patch_um if cap == "auto" else math.inf if cap == "none" else cap
    # No two patches are closer than half a side, so a shorter cap needs no search.
    joinable = ecm_xy_um if dmax_ee_um >= patch_um / 2 else ecm_xy_um[:0]
    touched = nearest(cell_xy_um, ecm_xy_um, k, settings.dmax_ce_um)
    cell, rank = np.nonzero(touched >= 0)
    return {
        "cell-cell": mutual_union(nearest(cell_xy_um, None, k, settings.dmax_cc_um)),
        "ecm-ecm": mutual_union(nearest(joinable, None, k, dmax_ee_um)) + n_cells,
        "cell-ecm": np.column_stack([cell, touched[cell, rank] + n_cells]).astype(np.int32),
    }
