"""An ROI's graph in pieces that a network takes one at a time: all of it, or a sample.

A piece holds a tile's own nodes, and a margin of all that can reach them through the layers. So its
own nodes get exactly the values that they have in the whole graph.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from cellecm_core.analyses.classify.inputs import label_shares, tissue_size
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.edge_types import edge_type_codes
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.tiles import EVERYWHERE, Tile, sampled_tiles, tiles_of
from cellecm_core.stats.narrow_tables import kernel

PIECE_NODES = 60_000
# A sample of many small tiles covers more of a slide's variety than one of a few large ones.
SAMPLED_TILE_NODES = 4_000
ROI_SAMPLE_NODES = 125_000
_COHORT_SAMPLE_NODES = 6_000_000
# Within so many neighbouring nodes, those of equal degree go together: loops are then predictable.
_SORTED_NODES = 512
_EDGES_AT_ONCE = 1_000_000


class Piece(NamedTuple):
    """label: (node,).
    slot: (node,) the label again for the tile's own nodes, and the number of labels in the margin.
    pairs, edges: (edge, 2) nodes, and (edge,) each one's number in the `PiecedGraph`.
    first, neighbours: node i's are `neighbours[first[i] : first[i + 1]]`.
    """

    label: np.ndarray
    slot: np.ndarray
    pairs: np.ndarray
    edges: np.ndarray
    first: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, label: np.ndarray, slot: np.ndarray, pairs: np.ndarray, edges: np.ndarray) -> Self:
        first, ends = _edge_ends(pairs, len(label))
        return cls(label, slot, pairs, edges, first, pairs.ravel().take(ends ^ 1))

    def without(self, deleted: np.ndarray) -> Self:
        """`deleted` is a mask of the graph's edges."""
        kept = np.flatnonzero(~deleted[self.edges])
        return self.of(self.label, self.slot, self.pairs.take(kept, axis=0), self.edges[kept])


@dataclass(frozen=True, eq=False)
class PiecedGraph:
    """Of the whole ROI, also in a sample: `shares` by label, and `contacts` by edge type per cell.

    counts, size: the pieces' own nodes by label, and their `tissue_size`.
    pairs, edge_type: of the edges that the pieces hold: their nodes in the ROI, and their types.
    """

    roi: str
    n_roi_nodes: int
    shares: np.ndarray
    contacts: np.ndarray
    counts: np.ndarray
    size: float
    pieces: Sequence[Piece]
    pairs: np.ndarray
    edge_type: np.ndarray
    is_sample: bool = False

    @property
    def n_labels(self) -> int:
        return len(self.shares)

    @property
    def n_nodes(self) -> int:
        """With the margins."""
        return sum(len(piece.label) for piece in self.pieces)

    @property
    def sampled_share(self) -> float:
        return float(self.counts.sum() / self.n_roi_nodes) if self.is_sample else 1.0

    def type_totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """(edge type,) the sum of the edges' `values`, or else their number."""
        return _type_totals(self.edge_type, len(self.contacts), values)

    def without(self, deleted: np.ndarray) -> Self:
        """Its edges keep their numbers."""
        lost = _type_totals(self.edge_type[deleted], len(self.contacts)) / self.size
        pieces = map_tasks(lambda piece: piece.without(deleted), self.pieces)
        return replace(self, pieces=pieces, contacts=self.contacts - lost)


def sample_nodes(n_rois: int) -> int:
    """How many of a large ROI's nodes the networks are trained on."""
    return max(SAMPLED_TILE_NODES, min(ROI_SAMPLE_NODES, _COHORT_SAMPLE_NODES // n_rois))


def in_pieces(graph: RoiGraph, layers: int, sampled: int = 0, seed: int = 0) -> PiecedGraph:
    """For a network of at most `layers`. Of a large graph, about `sampled` nodes are taken."""
    cutter, n_labels = _Cutter(graph, layers), len(graph.labels)
    # With its margins, a sample of over half the graph would save nothing.
    is_sample = 0 < 2 * sampled < graph.n_nodes
    owns = _tile_nodes(graph, SAMPLED_TILE_NODES if is_sample else PIECE_NODES)
    tiles = list(owns)
    if is_sample:
        count = math.ceil(len(tiles) * sampled / graph.n_nodes)
        tiles = sampled_tiles(tiles, count, seed, graph.roi)
    pieces = map_tasks(cutter.piece, [owns[tile] for tile in tiles])
    n_cells = sum(int(np.count_nonzero(owns[tile] < graph.n_cells)) for tile in tiles)
    counts = np.zeros(n_labels, int)
    for piece in pieces:
        counts += np.bincount(piece.slot, minlength=n_labels + 1)[:-1]
    edge_type = np.concatenate(
        [edge_type_codes(graph.label, part).astype(np.int32) for part in _parts(cutter.pairs)]
    )
    contacts = _type_totals(edge_type, n_labels * (n_labels + 1) // 2)
    whole = PiecedGraph(
        roi=graph.roi,
        n_roi_nodes=graph.n_nodes,
        shares=label_shares(graph),
        contacts=contacts / tissue_size(graph.n_cells, graph.n_nodes),
        counts=counts,
        size=tissue_size(n_cells, counts.sum()),
        pieces=pieces,
        pairs=cutter.pairs,
        edge_type=edge_type,
    )
    return _renumbered(whole) if is_sample else whole


def _renumbered(graph: PiecedGraph) -> PiecedGraph:
    """Forgets the edges that no piece holds."""
    held = np.unique(np.concatenate([piece.edges for piece in graph.pieces]))
    pieces = [
        piece._replace(edges=held.searchsorted(piece.edges).astype(np.int32))
        for piece in graph.pieces
    ]
    pairs, edge_type = graph.pairs[held], graph.edge_type[held]
    return replace(graph, pieces=pieces, pairs=pairs, edge_type=edge_type, is_sample=True)


def _parts(values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, range(_EDGES_AT_ONCE, len(values), _EDGES_AT_ONCE))


def _type_totals(codes: np.ndarray, size: int, values: np.ndarray | None = None) -> np.ndarray:
    weights = repeat(None) if values is None else _parts(values)
    parts = zip(_parts(codes), weights, strict=False)
    return np.sum([np.bincount(own, weight, size) for own, weight in parts], axis=0)


def _tile_nodes(graph: RoiGraph, nodes_per_tile: int) -> dict[Tile, np.ndarray]:
    """Of the tiles that have any."""
    left, top, right, bottom = graph.bounds_um
    side_um = math.sqrt((right - left) * (bottom - top) * nodes_per_tile / max(graph.n_nodes, 1))
    if graph.n_nodes <= nodes_per_tile or not side_um:
        return {EVERYWHERE: np.arange(graph.n_nodes, dtype=np.int32)} if graph.n_nodes else {}
    tiles = tiles_of(graph.bounds_um, side_um)
    lefts, tops = np.unique([tile.left for tile in tiles]), np.unique([tile.top for tile in tiles])
    number = np.concatenate(
        [
            (
                tops[1:].searchsorted(y, "right") * len(lefts) + lefts[1:].searchsorted(x, "right")
            ).astype(np.int32)
            for x, y in (part.T for part in _parts(graph.xy_um))
        ]
    )
    first, nodes = _grouped(number, len(tiles))
    found = zip(tiles, np.split(nodes, first[1:-1]), strict=True)
    return {tile: own for tile, own in found if len(own)}


class _Cutter:
    def __init__(self, graph: RoiGraph, layers: int) -> None:
        self.graph, self.pairs = graph, np.ascontiguousarray(graph.pairs(), np.int32)
        self.first, self.ends = _edge_ends(self.pairs, graph.n_nodes)
        # One more, since a node's message is divided by its degree.
        self.hops = layers + 1

    def piece(self, own: np.ndarray) -> Piece:
        graph = self.graph
        # NumPy's zeros, like empty arrays, take memory and time only where they are touched.
        unseen = np.zeros(graph.n_nodes, np.int32)
        nodes, edges, pairs = _reach(self.first, self.ends, self.pairs, own, self.hops, unseen)
        label = graph.label[nodes].astype(np.int32)
        slot = np.where(np.arange(len(nodes)) < len(own), label, np.int32(len(graph.labels)))
        order = np.argsort(graph.xy_um[nodes, 1], kind="stable")
        degree = np.bincount(pairs.ravel(), minlength=len(nodes))[order]
        order = order[np.lexsort((degree, np.arange(len(order)) // _SORTED_NODES))]
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
        return Piece.of(label[order], slot[order], place.take(pairs), edges)


def _edge_ends(pairs: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Node i is at the places `ends[first[i] : first[i + 1]]` of the flattened `pairs`."""
    return _grouped(pairs.ravel(), n_nodes)


@kernel
def _grouped(group: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: where each group starts, and the order."""
    first = np.zeros(n_groups + 2, np.int32)
    for own in group:
        first[own + 2] += 1
    for own in range(n_groups):
        first[own + 2] += first[own + 1]
    order = np.empty(len(group), np.int32)
    for place in range(len(group)):
        order[first[group[place] + 1]] = place
        first[group[place] + 1] += 1
    return first[:-1], order


@kernel
def _reach(
    first: np.ndarray,
    ends: np.ndarray,
    pairs: np.ndarray,
    own: np.ndarray,
    hops: int,
    place: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes within `hops` of `own`, which come first; and the edges that were followed, as
    numbers and as pairs of places among those nodes. `place` is all 0, by node of the graph.
    """
    nodes = np.empty(len(first), np.int32)
    edges, found = np.empty(len(pairs), np.int32), np.empty_like(pairs)
    for n_nodes in range(len(own)):
        nodes[n_nodes], place[own[n_nodes]] = own[n_nodes], n_nodes + 1
    n_nodes, n_edges, done = len(own), 0, 0
    for _ in range(hops):
        reached = n_nodes
        for here in range(done, reached):
            for end in ends[first[nodes[here]] : first[nodes[here] + 1]]:
                other = pairs[end // 2, 1 - end % 2]
                if not place[other]:
                    nodes[n_nodes], place[other] = other, n_nodes + 1
                    n_nodes += 1
                if place[other] > here:
                    edges[n_edges] = end // 2
                    found[n_edges, 0], found[n_edges, 1] = here, place[other] - 1
                    n_edges += 1
        done = reached
    return nodes[:n_nodes].copy(), edges[:n_edges].copy(), found[:n_edges].copy()
