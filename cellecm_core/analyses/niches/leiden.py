"""Leiden communities by modularity (Traag, Waltman and van Eck, 2019), with greedy refinement."""

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def leiden(adjacency: sparse.csr_array, resolution: float, seed: int) -> np.ndarray:
    """Each node's community in a symmetric graph. Every community is connected."""
    rng = np.random.default_rng(seed)
    graph = sparse.csr_array(adjacency, dtype=np.float64)
    member, community = np.arange(graph.shape[0]), np.arange(graph.shape[0])
    while graph.nnz:
        degrees = graph.sum(axis=1)
        arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data, degrees
        order, penalty = rng.permutation(len(degrees)), resolution / degrees.sum()
        _move_nodes(*arrays, penalty, order, community)
        pieces, piece = np.unique(_refine(*arrays, penalty, order, community), return_inverse=True)
        if len(pieces) == len(degrees):
            break
        # Pieces become the next level's nodes, and start in the community that they came from.
        merge = sparse.csr_array((np.ones(len(piece)), (np.arange(len(piece)), piece)))
        graph, member = (merge.T @ graph @ merge).tocsr(), piece[member]
        community = np.unique(community[pieces], return_inverse=True)[1]
    edges, labels = adjacency.tocoo(), community[member]
    inside = labels[edges.row] == labels[edges.col]
    kept = sparse.csr_array(
        (edges.data[inside], (edges.row[inside], edges.col[inside])), edges.shape
    )
    return connected_components(kept, directed=False)[1]


@numba.njit(nogil=True, cache=True)
def _move_nodes(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    penalty: float,
    order: np.ndarray,
    community: np.ndarray,
) -> None:
    """Moves nodes to the best neighbouring community, revisiting only those beside a move."""
    n = len(degrees)
    totals, links = np.bincount(community, degrees, n), np.zeros(n)
    queue, queued = order.copy(), np.ones(n, np.bool_)
    head, tail = 0, n
    while head < tail:
        node = queue[head % n]
        head, queued[node] = head + 1, False
        edges, best = range(starts[node], starts[node + 1]), community[node]
        totals[best] -= degrees[node]
        for edge in edges:
            links[community[others[edge]]] += weights[edge] * (others[edge] != node)
        best_gain = links[best] - penalty * degrees[node] * totals[best]
        for edge in edges:
            candidate = community[others[edge]]
            gain = links[candidate] - penalty * degrees[node] * totals[candidate]
            if gain > best_gain + 1e-10:
                best, best_gain = candidate, gain
        totals[best] += degrees[node]
        for edge in edges:
            other = others[edge]
            links[community[other]] = 0
            if best != community[node] and best != community[other] and not queued[other]:
                queue[tail % n], queued[other] = other, True
                tail += 1
        community[node] = best


@numba.njit(nogil=True, cache=True)
def _refine(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    penalty: float,
    order: np.ndarray,
    community: np.ndarray,
) -> np.ndarray:
    """Grows well-connected pieces inside each community; a piece is named after one member."""
    n = len(degrees)
    piece, totals, alone = np.arange(n), degrees.copy(), np.ones(n, np.bool_)
    wholes, links, outward = np.bincount(community, degrees, n), np.zeros(n), np.zeros(n)
    for node in range(n):
        for edge in range(starts[node], starts[node + 1]):
            if others[edge] != node and community[others[edge]] == community[node]:
                outward[node] += weights[edge]
    for node in order:
        whole = wholes[community[node]]
        if not alone[node] or outward[node] < penalty * degrees[node] * (whole - degrees[node]):
            continue
        edges, best, best_gain = range(starts[node], starts[node + 1]), node, 0.0
        for edge in edges:
            if others[edge] != node and community[others[edge]] == community[node]:
                links[piece[others[edge]]] += weights[edge]
        for edge in edges:
            near = piece[others[edge]]
            gain = links[near] - penalty * degrees[node] * totals[near]
            if gain > best_gain and outward[near] >= penalty * totals[near] * (
                whole - totals[near]
            ):
                best, best_gain = near, gain
        if best != node:
            outward[best] += outward[node] - 2 * links[best]
            totals[best] += degrees[node]
            piece[node], alone[best] = best, False
        for edge in edges:
            links[piece[others[edge]]] = links[others[edge]] = 0
    return piece
