"""HiGINE's two levels of graph: windows of cells, and cores of windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.recipes import CORE_RADIUS_UM, Tiling, preset_of
from cellecm_core.analyses.survival.settings import WindowSettings
from cellecm_core.analyses.survival.subgraphs import Edges, Subgraphs, starts_of
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.neighbours import mutual_union, nearest
from cellecm_core.graph.tiles import is_slide, map_rois, sampled_tiles, tiles_of
from cellecm_core.study import Study

FEWEST_CELLS = 200
_OVERLAP = 0.75
# Slides share this many nodes. Each keeps at least the second number, and the rest is sampled.
COHORT_NODES, SLIDE_NODES = 4_000_000, 400_000
_MOST_NEIGHBOURS = 250
# One ECM node stands for a square of about this side, so that matrix does not outnumber cells.
ECM_SPACING_UM = 15.0
_FLAT_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows of some ROIs. Nodes are sorted by ROI and then by y.

    cell: (node,) the row in `study.cells`, or -1 for an ECM node.
    label: (node,) index into `labels`: the cell types, then the ECM clusters.
    table: by window: `roi`, `set`, `cells`, and its centroid `x_um` and `y_um`.
    cores: a graph for each ROI and set, whose nodes are the windows.
    sampled_shares: for each slide that was sampled, the share of its nodes that was.
    """

    labels: tuple[str, ...]
    xy_um: np.ndarray
    cell: np.ndarray
    label: np.ndarray
    graphs: Subgraphs
    table: pd.DataFrame
    cores: Subgraphs
    sampled_shares: tuple[float, ...]


def uses_ecm(study: Study, settings: WindowSettings) -> bool:
    if settings.ecm_nodes == "yes" and not study.has_ecm:
        raise InputError("--ecm-nodes yes needs images and ECM markers (--ecm).")
    by_default = settings.ecm_nodes == "auto" and settings.preset == "default"
    return study.has_ecm and (by_default or settings.ecm_nodes == "yes")


def window_clusters(study: Study, settings: WindowSettings) -> EcmClusters | None:
    return clusters_if_any(study, settings.graphs) if uses_ecm(study, settings) else None


def check_density(study: Study, settings: WindowSettings) -> None:
    """Refuses, before any work, what would exhaust the memory."""
    for roi in study.rois:
        xy_um, radius_um = study.cell_xy_um(roi), settings.radius_um
        if len(xy_um) > _MOST_NEIGHBOURS:
            area = np.prod(np.maximum(np.ptp(xy_um, axis=0), radius_um))
            if len(xy_um) * min(1, np.pi * radius_um**2 / area) > _MOST_NEIGHBOURS:
                raise InputError(
                    f"In ROI {roi} a cell has over {_MOST_NEIGHBOURS} neighbours within "
                    f"{radius_um:g} µm. Check the pixel size, or choose a smaller edge radius."
                )


def rois_with_cells(study: Study) -> list[str]:
    return [roi for roi in study.rois if len(study.cell_xy_um(roi))]


def slide_nodes(study: Study) -> int:
    """How many nodes of each slide the networks are trained on."""
    n_slides = sum(is_slide(study, roi) for roi in study.rois)
    return max(SLIDE_NODES, COHORT_NODES // max(n_slides, 1))


def build_windows(
    study: Study,
    settings: WindowSettings,
    rois: list[str],
    clusters: EcmClusters | None = None,
    most_nodes: float = math.inf,
) -> Windows:
    """Each of `rois` must have a cell, and yields at least one window."""
    tiling = preset_of(settings).tiling

    def cut(roi: str) -> tuple:
        nodes = _nodes(study, roi, clusters).sampled(study, roi, most_nodes, settings.graphs.seed)
        xy_um, found = nodes.xy_um, nodes.windows(tiling)
        members, sizes = np.concatenate([own for _, own in found]), [len(own) for _, own in found]
        values = np.column_stack([xy_um, nodes.cell >= 0]).take(members, axis=0)
        sums = np.add.reduceat(values, starts_of(sizes)[:-1], dtype=float)
        sets, centres = np.array([n for n, _ in found]), sums[:, :2] / np.array(sizes)[:, None]
        order = np.lexsort((centres[:, 1], sets))
        subsets, sets, centres = [found[n][1] for n in order], sets[order], centres[order]
        rows = np.full(len(sets), roi, object), sets, sums[order, 2].astype(int), *centres.T
        by_set = [centres[sets == number] for number in np.unique(sets)]
        cores = [(Edges.within(own, CORE_RADIUS_UM), [np.arange(len(own))]) for own in by_set]
        return nodes, (Edges.within(xy_um, settings.radius_um), subsets), rows, cores

    nodes, parts, rows, cores = zip(*map_rois(study, cut, "Cutting windows", rois), strict=True)
    columns = zip(["roi", "set", "cells", "x_um", "y_um"], zip(*rows, strict=True), strict=True)
    return Windows(
        study.cell_types + (clusters.labels if clusters else ()),
        np.concatenate([own.xy_um for own in nodes]),
        np.concatenate([own.cell for own in nodes]),
        np.concatenate([own.label for own in nodes]),
        graphs=Subgraphs.join(parts),
        table=pd.DataFrame({name: np.concatenate(own) for name, own in columns}),
        cores=Subgraphs.join([core for own in cores for core in own]),
        sampled_shares=tuple(own.share for own in nodes if own.share < 1),
    )


@dataclass(frozen=True, eq=False)
class _Nodes:
    """Of one ROI, as in `Windows`. In a sample, `tiles` lists each tile's nodes."""

    xy_um: np.ndarray
    cell: np.ndarray
    label: np.ndarray
    tiles: Sequence[np.ndarray] = ()
    share: float = 1.0

    def sampled(self, study: Study, roi: str, most_nodes: float, seed: int) -> "_Nodes":
        if len(self.cell) <= most_nodes:
            return self
        owns = {one: one.points(self.xy_um) for one in tiles_of(study.bounds_um(roi))}
        tiles = [one for one, own in owns.items() if (self.cell[own] >= 0).any()]
        count = math.ceil(len(tiles) * most_nodes / len(self.cell))
        chosen = [owns[one] for one in sampled_tiles(tiles, count, seed, roi)]
        kept = np.sort(np.concatenate(chosen))
        own = self.xy_um[kept], self.cell[kept], self.label[kept]
        return _Nodes(*own, [kept.searchsorted(one) for one in chosen], len(kept) / len(self.cell))

    def windows(self, tiling: Tiling) -> list[tuple[int, np.ndarray]]:
        """No window reaches from one tile of a sample into another."""
        if not self.tiles:
            return tile(self.xy_um, self.cell >= 0, tiling)
        return [
            (number, own[nodes])
            for own in self.tiles
            for number, nodes in tile(self.xy_um[own], self.cell[own] >= 0, tiling)
        ]


def tile(xy_um: np.ndarray, is_cell: np.ndarray, tiling: Tiling) -> list[tuple[int, np.ndarray]]:
    """Each window's set and nodes, for nodes sorted by y. Only cells count towards its size."""
    x = np.ascontiguousarray(xy_um[:, 0])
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


def _nodes(study: Study, roi: str, clusters: EcmClusters | None) -> _Nodes:
    rows = study.cell_rows(roi)
    xy_um, label = study.cell_xy_um(roi), study.cell_type_codes(roi)
    cell = np.arange(rows.start, rows.stop)
    if clusters is None or roi not in clusters.maps:
        return _Nodes(xy_um, cell, label)
    lattice = clusters.lattices[roi]
    every = max(1, round(ECM_SPACING_UM / lattice.side_um))
    row, column = (every * axis for axis in np.nonzero(clusters.maps[roi][::every, ::every]))
    number = clusters.maps[roi][row, column].astype(np.int16)
    xy_um = np.concatenate([xy_um, lattice.centres_um(row, column)])
    cell = np.concatenate([cell, np.full(len(row), -1)])
    label = np.concatenate([label, number + len(study.cell_types) - 1])
    order = np.argsort(xy_um[:, 1], kind="stable")
    return _Nodes(xy_um[order], cell[order], label[order])


def flat_graphs(
    study: Study, settings: WindowSettings, rois: list[str], most_nodes: float = math.inf
) -> tuple[Subgraphs, np.ndarray, tuple[float, ...]]:
    """The flat GIN's 3-NN graphs, cut to a size for one training step; their nodes' rows in
    `study.cells`; and the `sampled_shares`.
    """

    def join(roi: str) -> tuple:
        nodes = _nodes(study, roi, None).sampled(study, roi, most_nodes, settings.graphs.seed)
        pairs = mutual_union(nearest(nodes.xy_um, None, _FLAT_NEIGHBOURS))
        subsets = [own for _, own in nodes.windows(preset_of(settings).flat_tiling)]
        return (Edges.from_pairs(pairs, len(nodes.cell)), subsets), nodes.cell, nodes.share

    parts, rows, shares = zip(*map_rois(study, join, "Joining neighbours", rois), strict=True)
    return Subgraphs.join(parts), np.concatenate(rows), tuple(own for own in shares if own < 1)
