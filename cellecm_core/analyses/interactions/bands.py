"""Edges in bands of nodes, so that a slide's label draws are never in memory all at once.

Nodes are sorted by y, so a band's edges end in the band or in its margin. Labels are dealt in that
same order, which makes the draws exactly those of the slide in one piece.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cellecm_core.analyses.interactions.nulls import Stream
from cellecm_core.analyses.interactions.tally import label_counts

BAND_NODES = 30_000


@dataclass(frozen=True, eq=False)
class Band:
    """`starts` and `others` are its edges as compressed rows, numbered within the two slices."""

    sources: slice
    targets: slice
    starts: np.ndarray
    others: np.ndarray


def bands_of(neighbours: sparse.csr_array, *, same_nodes: bool) -> list[Band]:
    """Both kinds of slice only move forward, and skip no node. With `same_nodes` at both ends, the
    targets include the sources.
    """
    (rows, columns), starts, others = neighbours.shape, neighbours.indptr, neighbours.indices
    size = max(1, BAND_NODES * rows // max(rows, columns))
    cuts = np.r_[0:rows:size, rows]
    ends = np.split(others, starts[cuts[1:-1]])
    first = np.array([own.min(initial=columns) for own in ends])
    stop = np.array([own.max(initial=-1) + 1 for own in ends])
    if same_nodes:
        first, stop = np.minimum(first, cuts[:-1]), np.maximum(stop, cuts[1:])
    stop = np.r_[np.maximum.accumulate(stop)[:-1], columns]
    first = np.minimum(np.minimum.accumulate(first[::-1])[::-1], np.r_[0, stop[:-1]])
    return [
        Band(
            slice(top, bottom),
            slice(low, high),
            (starts[top : bottom + 1] - starts[top]).astype(np.uint32),
            (own - int(low)).astype(np.uint32),
        )
        for top, bottom, low, high, own in zip(cuts[:-1], cuts[1:], first, stop, ends, strict=True)
    ]


class Window:
    """The latest part of a stream of draws.

    counts: (label, draw) nodes. Where they vary, they are complete once the stream has passed.
    """

    def __init__(self, stream: Stream, counts: np.ndarray, *, counts_vary: bool = False) -> None:
        self.stream, self.labels, self.stop = stream, stream(slice(0, 0)), 0
        self.counts_vary = counts_vary
        self.counts = np.empty((len(counts), self.labels.shape[1]), np.int32)
        self.counts[:] = 0 if counts_vary else counts[:, None]

    def of(self, nodes: slice) -> np.ndarray:
        """(node, draw). Asking for new nodes lets go of all that come before `nodes`."""
        kept = self.labels[nodes.start - self.stop + len(self.labels) :]
        if nodes.stop > self.stop:
            fresh, self.stop = self.stream(slice(self.stop, nodes.stop)), nodes.stop
            self.labels = kept = np.concatenate([kept, fresh]) if len(kept) else fresh
            if self.counts_vary:
                self.counts += label_counts(fresh, len(self.counts))
        return kept[: nodes.stop - nodes.start]
