"""HiGINE's two levels of graph: windows of cells, and cores of windows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.recipes import CORE_RADIUS_UM, Tiling, preset_of
from cellecm_core.analyses.survival.settings import WindowSettings
from cellecm_core.analyses.survival.subgraphs import Edges, Subgraphs
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.limits import check_roi_size
from cellecm_core.graph.neighbours import mutual_union, nearest
from cellecm_core.study import Study

FEWEST_CELLS = 200
_OVERLAP = 0.75
MOST_NODES = 400_000
_MOST_NEIGHBOURS = 250
# One ECM node stands for a square of about this side, so that matrix does not outnumber cells.
ECM_SPACING_UM = 15.0
_FLAT_NEIGHBOURS = 3
_MOST_FLAT_CELLS = 15_000


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows of some ROIs. Nodes are sorted by ROI and then by y.

    cell: (node,) the row in `study.cells`, or -1 for an ECM node.
    label: (node,) index into `labels`: the cell types, then the ECM clusters.
    table: by window: `roi`, `set`, `cells`, and its centroid `x_um` and `y_um`.
    cores: a graph for each ROI and set, whose nodes are the windows.
    """

    labels: tuple[str, ...]
    xy_um: np.ndarray
    cell: np.ndarray
    label: np.ndarray
    graphs: Subgraphs
    table: pd.DataFrame
    cores: Subgraphs


def uses_ecm(study: Study, settings: WindowSettings) -> bool:
    if settings.ecm_nodes == "yes" and not study.has_ecm:
        raise InputError("--ecm-nodes yes needs images and ECM markers (--ecm).")
    by_default = settings.ecm_nodes == "auto" and settings.preset == "default"
    return study.has_ecm and (by_default or settings.ecm_nodes == "yes")


def window_clusters(study: Study, settings: WindowSettings) -> EcmClusters | None:
    return clusters_if_any(study, settings.graphs) if uses_ecm(study, settings) else None


def check_size(study: Study, settings: WindowSettings) -> None:
    """Refuses, before any work, what would exhaust the memory."""
    check_roi_size(study, settings.graphs, MOST_NODES, "Survival modelling")
    for roi in study.rois:
        xy_um, radius_um = study.cell_xy_um(roi), settings.radius_um
        if len(xy_um) > _MOST_NEIGHBOURS:
            area = np.prod(np.maximum(np.ptp(xy_um, axis=0), radius_um))
            if len(xy_um) * min(1, np.pi * radius_um**2 / area) > _MOST_NEIGHBOURS:
                raise InputError(
                    f"In ROI {roi} a cell has over {_MOST_NEIGHBOURS} neighbours within "
                    f"{radius_um:g} µm. Check the pixel size, or choose a smaller --radius."
                )


def rois_with_cells(study: Study) -> list[str]:
    return [roi for roi in study.rois if len(study.cell_xy_um(roi))]


def build_windows(
    study: Study, settings: WindowSettings, rois: list[str], clusters: EcmClusters | None = None
) -> Windows:
    """Each of `rois` must have a cell, and yields at least one window."""
    tiling = preset_of(settings).tiling

    def cut(roi: str) -> tuple:
        xy_um, cell, label = _nodes(study, roi, clusters)
        found = tile(xy_um, cell >= 0, tiling)
        centres = np.array([xy_um.take(nodes, axis=0).mean(axis=0) for _, nodes in found])
        sets = np.array([number for number, _ in found])
        order = np.lexsort((centres[:, 1], sets))
        subsets, sets, centres = [found[n][1] for n in order], sets[order], centres[order]
        rows = [
            (roi, number, np.count_nonzero(cell[nodes] >= 0), *centre)
            for number, nodes, centre in zip(sets, subsets, centres, strict=True)
        ]
        by_set = [centres[sets == number] for number in np.unique(sets)]
        cores = [(Edges.within(own, CORE_RADIUS_UM), [np.arange(len(own))]) for own in by_set]
        return xy_um, cell, label, (Edges.within(xy_um, settings.radius_um), subsets), rows, cores

    xy_um, cell, label, parts, rows, cores = zip(
        *map_tasks(cut, rois, "Cutting windows"), strict=True
    )
    columns = ["roi", "set", "cells", "x_um", "y_um"]
    return Windows(
        study.cell_types + (clusters.labels if clusters else ()),
        np.concatenate(xy_um),
        np.concatenate(cell),
        np.concatenate(label),
        graphs=Subgraphs.join(parts),
        table=pd.DataFrame([row for own in rows for row in own], columns=columns),
        cores=Subgraphs.join([core for own in cores for core in own]),
    )


def tile(xy_um: np.ndarray, is_cell: np.ndarray, tiling: Tiling) -> list[tuple[int, np.ndarray]]:
    """Each window's set and nodes, for nodes sorted by y. Only cells count towards its size."""
    x = xy_um[:, 0]
    left, extent = x[is_cell].min(), np.ptp(x[is_cell])
    overlap_um = _OVERLAP * tiling.width_um * tiling.sliding
    count = max(1, round((extent - overlap_um) / (tiling.width_um - overlap_um)))
    lefts = left + (extent - overlap_um) / count * np.arange(count + 1)
    # The outer columns reach to infinity, so that no node is lost to rounding or lies outside.
    starts, ends = np.r_[-np.inf, lefts[1:-1]], np.r_[lefts[1:-1] + overlap_um, np.inf]
    found = []
    for column in range(count):
        nodes = np.flatnonzero((x >= starts[column]) & (x < ends[column]))
        for row, own in enumerate(_cut_column(nodes, is_cell, tiling)):
            found.append((2 * (column % 2) + row % 2 if tiling.sliding else 0, own))
    if found:
        return found
    whole = _cut_column(np.arange(len(x)), is_cell, Tiling(extent, tiling.cells, sliding=False))
    return [(0, own) for own in whole]


def _cut_column(nodes: np.ndarray, is_cell: np.ndarray, tiling: Tiling) -> list[np.ndarray]:
    places = np.flatnonzero(is_cell[nodes])
    total = len(places)
    if tiling.sliding:
        stride = round(tiling.cells * (1 - _OVERLAP))
        tops = range(0, max(total - tiling.cells, 0) + stride, stride)
        spans = [(top, min(top + tiling.cells, total)) for top in tops if total > FEWEST_CELLS]
    else:
        count = max(round(total / tiling.cells), min(total, 1))
        spans = [(total * part // count, total * (part + 1) // count) for part in range(count)]
    # ECM nodes go with the cell above them, or at the top with the first cell.
    bounds = np.concatenate([[0], places[1:], [len(nodes)]])
    return [nodes[bounds[top] : bounds[bottom]] for top, bottom in spans]


def _nodes(
    study: Study, roi: str, clusters: EcmClusters | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = study.cell_rows(roi)
    xy_um, label = study.cell_xy_um(roi), study.cell_type_codes(roi)
    cell = np.arange(rows.start, rows.stop)
    if clusters is None or roi not in clusters.maps:
        return xy_um, cell, label
    lattice = clusters.lattices[roi]
    every = max(1, round(ECM_SPACING_UM / lattice.side_um))
    row, column = (every * axis for axis in np.nonzero(clusters.maps[roi][::every, ::every]))
    number = clusters.maps[roi][row, column].astype(np.int16)
    xy_um = np.concatenate([xy_um, lattice.centres_um(row, column)])
    cell = np.concatenate([cell, np.full(len(row), -1)])
    label = np.concatenate([label, number + len(study.cell_types) - 1])
    order = np.argsort(xy_um[:, 1], kind="stable")
    return xy_um[order], cell[order], label[order]


def flat_graphs(study: Study, rois: list[str]) -> tuple[Subgraphs, np.ndarray]:
    """The flat GIN's 3-NN graphs of whole ROIs, and their nodes' rows in `study.cells`.

    An ROI too large for one training step, such as a whole slide, is cut into bands.
    """

    def join(roi: str) -> tuple[Edges, list[np.ndarray]]:
        xy_um = study.cell_xy_um(roi)
        pairs = mutual_union(nearest(xy_um, None, _FLAT_NEIGHBOURS))
        bands = np.array_split(np.arange(len(xy_um)), -(-len(xy_um) // _MOST_FLAT_CELLS))
        return Edges.from_pairs(pairs, len(xy_um)), bands

    return Subgraphs.join(map_tasks(join, rois)), np.r_[tuple(map(study.cell_rows, rois))]
