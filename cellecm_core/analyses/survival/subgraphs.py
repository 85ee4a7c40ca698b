"""Many overlapping graphs kept as node subsets of one, and cut out a batch at a time.

Windows overlap up to 16-fold, so their edges are found and stored once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

# Weights stop growing below this share of the radius, so that coincident cells stay finite.
_CLOSEST_SHARE = 1 / 20
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Edges:
    """Undirected edges, each once: node i's are `first[i]:first[i + 1]`, all to later nodes."""

    first: np.ndarray
    other: np.ndarray
    weight: np.ndarray

    @classmethod
    def within(cls, xy_um: np.ndarray, radius_um: float) -> Self:
        """All pairs at most `radius_um` apart, weighing radius / distance. Sort nodes by y."""
        x, y = np.ascontiguousarray(xy_um.T, dtype=np.float64)
        column = ((x - x.min()) / (radius_um * _ROUNDING)).astype(np.int64)
        # Empty columns are closed up to one, since a stray cell may lie metres away.
        occupied, rank = np.unique(column, return_inverse=True)
        column = np.cumsum(np.diff(occupied, prepend=-1).clip(max=2))[rank]
        return cls(*_sweep(x, y, column, float(radius_um)))

    @classmethod
    def from_pairs(cls, pairs: np.ndarray, n_nodes: int) -> Self:
        """Unweighted, from (edge, 2) pairs with the lower node first."""
        other = pairs[np.argsort(pairs[:, 0], kind="stable"), 1].astype(np.int32)
        first = starts_of(np.bincount(pairs[:, 0], minlength=n_nodes))
        return cls(first, other, np.ones(len(other), np.float32))


@dataclass(frozen=True, eq=False)
class Batch:
    """Disjoint graphs. Graph g's nodes are `starts[g]:starts[g + 1]`.

    nodes: each one's number in the graph that it was cut from.
    pairs: (edge, 2) positions in `nodes`; each undirected edge is listed once.
    """

    nodes: np.ndarray
    starts: np.ndarray
    pairs: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False)
class Subgraphs:
    """Graph g is induced by the ascending nodes `members[starts[g]:starts[g + 1]]`."""

    edges: Edges
    members: np.ndarray
    starts: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[tuple[Edges, Sequence[np.ndarray]]]) -> Self:
        """From separate graphs, each with its subsets. Nodes are numbered on through the parts."""
        offsets = starts_of([len(edges.first) - 1 for edges, _ in parts])[:-1].tolist()
        placed = list(zip(parts, offsets, strict=True))
        joined = Edges(
            starts_of(np.concatenate([np.diff(edges.first) for edges, _ in parts])),
            np.concatenate([edges.other + offset for (edges, _), offset in placed]),
            np.concatenate([edges.weight for edges, _ in parts]),
        )
        subsets = [nodes + offset for (_, own), offset in placed for nodes in own]
        members = np.concatenate(subsets, dtype=np.int32)
        return cls(joined, members, starts_of([len(nodes) for nodes in subsets]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def nodes(self, graph: int) -> np.ndarray:
        return self.members[self.starts[graph] : self.starts[graph + 1]]

    def batch(self, graphs: Sequence[int] | np.ndarray) -> Batch:
        graphs = np.asarray(graphs, np.int64)
        starts = starts_of(self.starts[graphs + 1] - self.starts[graphs])
        nodes = _members(self.members, self.starts[graphs], starts)
        edges = self.edges
        return Batch(nodes, starts, *_induce(edges.first, edges.other, edges.weight, nodes, starts))

    def chunks(self, graphs: np.ndarray, most_nodes: int = 30_000) -> list[np.ndarray]:
        """`graphs` in runs that are small enough to stay in the processor's cache."""
        run = np.cumsum(self.sizes[graphs]) // most_nodes
        return np.split(graphs, np.flatnonzero(np.diff(run)) + 1)


def starts_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


@numba.njit(nogil=True, cache=True)
def _members(members: np.ndarray, sources: np.ndarray, starts: np.ndarray) -> np.ndarray:
    nodes = np.empty(starts[-1], np.int32)
    for graph in range(len(sources)):
        for slot in range(starts[graph], starts[graph + 1]):
            nodes[slot] = members[sources[graph] + slot - starts[graph]]
    return nodes


@numba.njit(nogil=True, cache=True)
def _sweep(
    x: np.ndarray, y: np.ndarray, column: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Down the nodes, searching each one's `column` and those beside it. They count from 1."""
    n, reach = len(x), radius * _ROUNDING
    below, topmost = np.empty(n, np.int32), np.full(column.max() + 2, n, np.int32)
    for node in range(n - 1, -1, -1):
        below[node], topmost[column[node]] = topmost[column[node]], node
    first, other, count = np.zeros(n + 1, np.int64), np.empty(8 * n + 1, np.int32), 0
    for node in range(n):
        topmost[column[node]] = below[node]
        for own in range(column[node] - 1, column[node] + 2):
            later = topmost[own]
            while later < n and y[later] - y[node] <= reach:
                if count == len(other):
                    other = np.concatenate((other, other))
                other[count] = later  # Writing always and counting sometimes avoids a branch.
                count += (x[later] - x[node]) ** 2 + (y[later] - y[node]) ** 2 <= reach * reach
                later = below[later]
        first[node + 1] = count
    weight = np.empty(first[n], np.float32)
    for node in range(n):
        for edge in range(first[node], first[node + 1]):
            distance = np.sqrt((x[other[edge]] - x[node]) ** 2 + (y[other[edge]] - y[node]) ** 2)
            weight[edge] = radius / max(distance, _CLOSEST_SHARE * radius)
    return first, other[: first[n]].copy(), weight


@numba.njit(nogil=True, cache=True)
def _induce(
    first: np.ndarray, other: np.ndarray, weight: np.ndarray, nodes: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # Unsigned indices spare numba's test for negative ones.
    unsigned, room = np.uintp, 1
    for node in nodes:
        room += first[unsigned(node + 1)] - first[unsigned(node)]
    pairs, kept_weight, count = np.empty((room, 2), np.int32), np.empty(room, np.float32), 0
    for graph in range(len(starts) - 1):
        lowest, highest = nodes[starts[graph]], nodes[starts[graph + 1] - 1]
        position = np.full(highest - lowest + 2, -1, np.int32)
        for slot in range(starts[graph], starts[graph + 1]):
            position[nodes[slot] - lowest] = slot
        for slot in range(starts[graph], starts[graph + 1]):
            for edge in range(unsigned(first[nodes[slot]]), unsigned(first[nodes[slot] + 1])):
                target, row = (
                    position[unsigned(min(other[edge], highest + 1) - lowest)],
                    unsigned(count),
                )
                pairs[row, 0], pairs[row, 1], kept_weight[row] = slot, target, weight[edge]
                count += target >= 0
    return pairs[:count], kept_weight[:count]
