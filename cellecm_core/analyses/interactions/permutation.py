"""The permutation test of one ROI: a statistic for each pair of labels, against its null."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from cellecm_core.analyses.interactions.bands import Band, Window, bands_of
from cellecm_core.analyses.interactions.nulls import DRAWS_AT_ONCE, Stream, TypeMap, shuffled
from cellecm_core.analyses.interactions.settings import PermutationSettings
from cellecm_core.analyses.interactions.tally import add_contacts, against_observed
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.extent import graph_extent
from cellecm_core.graph.model import RoiGraph

MEASURES = ("observed", "expected", "sd", "p_gt", "p_lt")
_BATCHES_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Nodes:
    """Labels numbered among those present, and how to draw them; without `draw` they stay."""

    present: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    draw: Callable[[], Stream] | None = None
    counts_vary: bool = False

    @classmethod
    def of(cls, labels: np.ndarray, rng: np.random.Generator | None = None) -> "Nodes":
        counts = np.bincount(labels)
        present, own = np.flatnonzero(counts), (np.cumsum(counts > 0) - 1).astype(np.uint8)[labels]
        draw = partial(shuffled, counts[present], rng) if rng else None
        return cls(present, own, counts[present], draw)

    def observed(self, width: int = 1) -> Window:
        return Window(lambda nodes: np.repeat(self.labels[nodes, None], width, axis=1), self.counts)

    def drawn(self) -> Window:
        if self.draw is None:
            return self.observed(DRAWS_AT_ONCE)
        return Window(self.draw(), self.counts, counts_vary=self.counts_vary)


def roi_measures(graph: RoiGraph, settings: PermutationSettings) -> np.ndarray:
    """(measure, from label, to label) of `MEASURES`; NaN where a label is absent."""
    measures = np.full((len(MEASURES), len(graph.labels), len(graph.labels)), np.nan)
    cell_labels, ecm_labels = np.split(graph.label, [graph.n_cells])
    # Streams of their own keep a result the same when other ROIs or edge kinds come and go.
    cell_rng, ecm_rng, joint_rng = (
        np.random.default_rng([settings.graphs.seed, zlib.crc32(graph.roi.encode()), stream])
        for stream in range(3)
    )

    def record(sources: Nodes, targets: Nodes, values: np.ndarray) -> None:
        measures[:, sources.present[:, None], targets.present] = values

    for labels, pairs, rng in (
        (cell_labels, graph.edges["cell-cell"], cell_rng),
        (ecm_labels, graph.edges["ecm-ecm"] - graph.n_cells, ecm_rng),
    ):
        if len(labels):
            nodes = Nodes.of(labels, rng)
            one_way = _matrix(pairs, len(labels), len(labels))
            record(nodes, nodes, measure_within(one_way, nodes, settings, both_ways=True))
    if len(cell_labels) and len(ecm_labels):
        cells, matrix = Nodes.of(cell_labels, joint_rng), Nodes.of(ecm_labels)
        nulls = [cells]
        if settings.null == "shift":
            type_map = TypeMap.of(graph.xy_um[: graph.n_cells], cells.labels, graph_extent(graph))
            shifted = replace(cells, draw=partial(type_map.shifted, joint_rng), counts_vary=True)
            nulls.insert(0, shifted)
        pairs = graph.edges["cell-ecm"] - (0, graph.n_cells)
        touching = _matrix(pairs, len(cell_labels), len(ecm_labels))
        outward, inward = _measure_between(touching, nulls, matrix, settings)
        record(cells, matrix, outward)
        record(matrix, cells, inward)
    return measures


def measure_within(
    neighbours: sparse.csr_array, nodes: Nodes, settings: PermutationSettings, *, both_ways: bool
) -> np.ndarray:
    """(measure, A, B) among one set of nodes. `both_ways` adds the reverse of each edge."""
    mirrored = both_ways and settings.method == "classic"
    if both_ways and not mirrored:
        neighbours = neighbours + neighbours.T

    return _against_null(bands_of(neighbours, same_nodes=True), [nodes], settings, mirrored)


def _measure_between(
    touching: sparse.csr_array, nulls: list[Nodes], matrix: Nodes, settings: PermutationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Cell to ECM, and ECM to cell. `nulls` are the cells under the chosen null, then shuffled."""

    cells = nulls[0]
    outward = _against_null(bands_of(touching, same_nodes=False), [cells, matrix], settings)
    if settings.method != "classic":
        # A shift can give neighbouring cells the same donor, and so an ECM node too many
        # neighbours of one type. Seen from the matrix, a pair must therefore beat both nulls.
        bands = bands_of(touching.T.tocsr(), same_nodes=False)
        each = np.stack([_against_null(bands, [matrix, null], settings) for null in nulls])
        nearer = np.abs(each[:, 1] - each[:, 0]).argmin(axis=0)
        inward = np.take_along_axis(each, nearer[None, None], axis=0)[0]
        inward[3:] = each[:, 3:].max(axis=0)
        return outward, inward
    # Both directions count the same edges, so it is one test in two units.
    inward = outward.transpose(0, 2, 1).copy()
    inward[:3] *= cells.counts / matrix.counts[:, None]
    return outward, inward


def _matrix(pairs: np.ndarray, rows: int, columns: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(pairs), np.int8), tuple(pairs.T)), shape=(rows, columns))


def _fractions(
    bands: list[Band], ends: list[Window], settings: PermutationSettings, mirrored: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(A, B, draw) numerators, and denominators that may be (A, 1, draw)."""
    sources, targets = ends[0], ends[-1]
    quotas = {"classic": [0], "histocat": [0, 1], "patch": [settings.min_neighbours]}[
        settings.method
    ]
    totals = np.zeros((len(quotas), len(sources.counts), *targets.counts.shape), np.int32)
    for band in bands:
        theirs = targets.of(band.targets)  # First, as they may include the sources.
        own = sources.of(band.sources)
        for at_least, total in zip(quotas, totals, strict=True):
            add_contacts(band.starts, band.others, own, theirs, at_least, total)
    above = np.add(totals[0], totals[0].transpose(1, 0, 2), order="C") if mirrored else totals[0]
    return above, np.maximum(totals[1] if len(quotas) > 1 else sources.counts[:, None], 1)


def _against_null(
    bands: list[Band], ends: list[Nodes], settings: PermutationSettings, mirrored: bool = False
) -> np.ndarray:
    """`ends` are the sources and then the targets, or one set of nodes that is both."""
    fractions = partial(_fractions, bands, settings=settings, mirrored=mirrored)
    observed = np.broadcast_arrays(*fractions([nodes.observed() for nodes in ends]))
    seen_above, seen_below = (np.array(one[..., 0], np.int64, order="C") for one in observed)

    def sums(task: tuple[int, list[Window]]) -> np.ndarray:
        done, drawn = task
        above, below = fractions(drawn)
        counts = drawn[0].counts, drawn[-1].counts
        draws = min(settings.permutations - done, DRAWS_AT_ONCE)
        return against_observed(above, below, *counts, seen_above, seen_below, draws)

    total_sums, starts = (
        np.zeros((5, *seen_above.shape)),
        range(0, settings.permutations, DRAWS_AT_ONCE),
    )
    # A few at a time, and seeded here in order, so that threads change nothing.
    for first in range(0, len(starts), _BATCHES_AT_ONCE):
        tasks = [(n, [one.drawn() for one in ends]) for n in starts[first:][:_BATCHES_AT_ONCE]]
        total_sums += sum(map_tasks(sums, tasks))
    seen, (n, higher, lower, total, squares) = seen_above / seen_below, total_sums
    mean = total / np.maximum(n, 1)
    sd = np.sqrt(np.maximum(squares / np.maximum(n, 1) - mean**2, 0))
    expected = np.maximum(seen + mean, 0)
    return np.stack([seen, expected, sd, (1 + higher) / (n + 1), (1 + lower) / (n + 1)])
