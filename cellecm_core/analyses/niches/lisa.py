"""Local indicators of spatial association: the local L-function of each label around a cell."""

from collections.abc import Sequence

import numba
import numpy as np

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.extent import graph_extent
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.tiles import Tile, tiles_of


def local_l(
    graph: RoiGraph, cells: np.ndarray, n_labels: int, radii_um: Sequence[float]
) -> np.ndarray:
    """(cell, radius x label) of L(r) / r - 1 for the first `n_labels` labels.

    That is 0 where a label is as dense as over the ROI's tissue, and -1 where there is none.
    """
    radii = np.array(sorted(set(radii_um)), float)
    left, top, right, bottom = graph.bounds_um
    centres, tissue = graph.xy_um[cells], graph_extent(graph)
    density = np.bincount(graph.label, minlength=n_labels)[:n_labels] / max(tissue.area_um2, 1)
    inside = _share_inside(centres[:, 0], left, right, radii)
    inside *= _share_inside(centres[:, 1], top, bottom, radii)
    inside *= np.column_stack([tissue.share_around(centres, radius) for radius in radii])
    found = np.empty((len(cells), len(radii), n_labels), np.float32)

    def fill(tile: Tile) -> None:
        own, around = tile.points(centres), tile.grown(radii[-1] + 1)
        kinds = np.split(graph.xy_um, [graph.n_cells])
        nodes = np.r_[around.points(kinds[0]), around.points(kinds[1]) + graph.n_cells]
        nodes = nodes[graph.label[nodes] < n_labels]
        nodes = nodes[np.argsort(graph.xy_um[nodes, 1], kind="stable")]
        x, y = np.ascontiguousarray(graph.xy_um[nodes].T)
        counts = np.zeros((len(own), len(radii), n_labels), np.int32)
        _count_within(centres[own], x, y, graph.label[nodes], np.square(radii), counts)
        counts[np.arange(len(own)), :, graph.label[cells[own]]] -= 1
        expected = (np.pi * np.square(radii) * inside[own])[..., None] * density
        ratio = np.divide(counts, expected, out=np.zeros(counts.shape), where=expected > 0)
        found[own] = np.sqrt(ratio) - 1

    map_tasks(fill, tiles_of(graph.bounds_um))
    return found.reshape(len(cells), len(radii) * n_labels)


def _share_inside(centres: np.ndarray, low: float, high: float, radii: np.ndarray) -> np.ndarray:
    """(centre, radius): the share of each disc that lies between two parallel edges."""
    gaps = np.clip(np.stack([centres - low, high - centres])[..., None] / radii, 0, 1)
    return 1 - (np.arccos(gaps) - gaps * np.sqrt(1 - gaps**2)).sum(axis=0) / np.pi


@numba.njit(nogil=True, cache=True)
def _count_within(
    centres: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    labels: np.ndarray,
    squared_radii: np.ndarray,
    counts: np.ndarray,
) -> None:
    reach = np.sqrt(squared_radii[-1])
    for cell in range(len(centres)):
        own_x, own_y = centres[cell]
        first, last = np.searchsorted(y, own_y - reach), np.searchsorted(y, own_y + reach, "right")
        for node in range(first, last):
            squared = (x[node] - own_x) ** 2 + (y[node] - own_y) ** 2
            if squared <= squared_radii[-1]:
                for ring in range(len(squared_radii)):
                    counts[cell, ring, labels[node]] += squared <= squared_radii[ring]
