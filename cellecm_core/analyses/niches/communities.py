"""Cutting each ROI's graph into communities, without looking at labels."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from cellecm_core.analyses.niches.leiden import leiden
from cellecm_core.analyses.niches.settings import CommunitySettings
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.limits import check_roi_size
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.stats.kmeans import fit_centres, nearest_centre
from cellecm_core.study import Study

COMMUNITY_METHODS = ("spectral", "leiden")
# The cost of these grows faster than the ROI.
_MOST_NODES = {"lisa": 500_000, "spectral": 500_000}


def check_niche_size(study: Study, settings: CommunitySettings) -> None:
    """Refuses a whole slide before any image is read."""
    if most := _MOST_NODES.get(settings.clustering):
        check_roi_size(study, settings.graphs, most, f"Clustering by {settings.clustering}")


@step(version=1, needs=(build_graphs,))
def cell_communities(study: Study, settings: CommunitySettings) -> dict[str, np.ndarray]:
    """Each cell's community, numbered within its ROI."""
    check_niche_size(study, settings)
    return communities_in(RoiGraphs.of(study, settings.graphs), settings)


def communities_in(cohort: RoiGraphs, settings: CommunitySettings) -> dict[str, np.ndarray]:
    def cut(graph: RoiGraph) -> np.ndarray:
        if not graph.n_cells:
            return np.empty(0, np.int32)
        size = graph.n_cells if settings.graph == "cell" else graph.n_nodes
        adjacency = graph.adjacency()[:size, :size]
        if settings.clustering == "leiden":
            return leiden(adjacency, settings.resolution, settings.graphs.seed)[: graph.n_cells]
        return spectral(adjacency, settings.parts, settings.graphs.seed)[: graph.n_cells]

    return dict(zip(cohort.study.rois, cohort.map(cut, "Finding communities"), strict=True))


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
