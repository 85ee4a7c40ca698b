"""Cutting each ROI's graph into communities, without looking at labels."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from cellecm_core.analyses.niches.leiden import leiden
from cellecm_core.analyses.niches.settings import CommunitySettings
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.roi_graphs import RoiGraphs, possible_nodes
from cellecm_core.graph.tiles import Tile, tiles_of
from cellecm_core.stats.kmeans import fit_centres, nearest_centre
from cellecm_core.study import Study

COMMUNITY_METHODS = ("spectral", "leiden")
# The cost of both grows faster than the graph, so an ROI of more nodes is cut tile by tile.
MOST_WHOLE_NODES = {"spectral": 500_000, "leiden": 3_000_000}
# About the size of the ROIs that `parts` and `resolution` are meant for.
COMMUNITY_TILE_UM = 1000


def tiled_rois(study: Study, settings: CommunitySettings) -> tuple[str, ...]:
    most = MOST_WHOLE_NODES.get(settings.clustering, math.inf)
    return tuple(roi for roi in study.rois if possible_nodes(study, roi, settings.graphs) > most)


@step(version=1, needs=(build_graphs,))
def cell_communities(study: Study, settings: CommunitySettings) -> dict[str, np.ndarray]:
    """Each cell's community, numbered within its ROI."""
    return communities_in(RoiGraphs.of(study, settings.graphs), settings)


def communities_in(cohort: RoiGraphs, settings: CommunitySettings) -> dict[str, np.ndarray]:
    study, unbuilt, cut = cohort.study, replace(cohort, built={}), partial(_cut, settings=settings)
    tiled = tiled_rois(study, settings)
    whole = [roi for roi in study.rois if roi not in tiled]
    found = dict(zip(whole, cohort.map(cut, "Finding communities", whole), strict=True))
    found |= {roi: np.zeros(len(study.cell_xy_um(roi)), int) for roi in tiled}

    def cut_tile(task: tuple[str, Tile]) -> tuple[np.ndarray, np.ndarray]:
        part = unbuilt.tile(*task, hops=0)
        return part.cells, cut(part.graph)

    tasks = [(r, tile) for r in tiled for tile in tiles_of(study.bounds_um(r), COMMUNITY_TILE_UM)]
    cuts = map_tasks(cut_tile, tasks, "Finding communities in tiles" * bool(tasks), remote=True)
    taken = dict.fromkeys(tiled, 0)
    for (roi, _), (cells, community) in zip(tasks, cuts, strict=True):
        found[roi][cells] = community + taken[roi]
        taken[roi] += community.max(initial=-1) + 1
    return {roi: found[roi] for roi in study.rois}


def _cut(graph: RoiGraph, settings: CommunitySettings) -> np.ndarray:
    if not graph.n_cells:
        return np.empty(0, np.int32)
    size = graph.n_cells if settings.graph == "cell" else graph.n_nodes
    adjacency = graph.adjacency()[:size, :size]
    if settings.clustering == "leiden":
        return leiden(adjacency, settings.resolution, settings.graphs.seed)[: graph.n_cells]
    return spectral(adjacency, settings.parts, settings.graphs.seed)[: graph.n_cells]


def spectral(adjacency: sparse.csr_array, parts: int, seed: int) -> np.ndarray:
    """Each connected piece is cut into its share of `parts`, or else is one community.

    Tissue graphs have many stray pieces, and each would otherwise use up an eigenvector.
    """
    count, piece = connected_components(adjacency, directed=False)
    sizes = np.bincount(piece)
    shares = np.minimum(np.round(parts * sizes / len(piece)), sizes // 3).astype(int)
    community = piece.copy()
    for number in np.flatnonzero(shares > 1):
        nodes = np.flatnonzero(piece == number)
        points = _embedding(adjacency[nodes][:, nodes], shares[number], seed)
        community[nodes] = count + nearest_centre(points, fit_centres(points, shares[number], seed))
        count += shares[number]
    return community


def _embedding(adjacency: sparse.csr_array, dimensions: int, seed: int) -> np.ndarray:
    """Unit rows of the normalised Laplacian's lowest eigenvectors."""
    size, shift = adjacency.shape[0], 1e-4
    scale = sparse.diags_array(adjacency.sum(axis=1).astype(float) ** -0.5)
    shifted = (1 + shift) * sparse.eye_array(size) - scale @ adjacency @ scale
    factors = splu(shifted.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    inverse = LinearOperator((size, size), factors.solve, dtype=float)
    start = np.random.default_rng(seed).uniform(0.5, 1.5, size)
    vectors = eigsh(inverse, dimensions, v0=start, tol=1e-4)[1]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
