"""The permutation test of one ROI: a statistic for each pair of labels, against its null."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from cellecm_core.analyses.interactions.nulls import DRAWS_AT_ONCE, TypeMap, shuffled
from cellecm_core.analyses.interactions.settings import PermutationSettings
from cellecm_core.analyses.interactions.tally import contacts, label_counts
from cellecm_core.graph.extent import graph_extent
from cellecm_core.graph.model import RoiGraph

MEASURES = ("observed", "expected", "sd", "p_gt", "p_lt")

# (A, B, draw) numerators and denominators, and whether the draw has both labels.
Fractions = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Nodes:
    """Labels numbered among those present, and how to draw them; without `draw` they stay."""

    present: np.ndarray
    labels: np.ndarray
    draw: Callable[[], np.ndarray] | None = None
    counts_vary: bool = False

    @classmethod
    def of(cls, labels: np.ndarray, rng: np.random.Generator | None = None) -> "Nodes":
        present = np.flatnonzero(np.bincount(labels))
        own = present.searchsorted(labels).astype(np.uint8)
        return cls(present, own, partial(shuffled, own, rng) if rng else None)

    def observed(self, width: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """(node, draw) labels and (label, 1) counts."""
        return np.repeat(self.labels[:, None], width, axis=1), np.bincount(self.labels)[:, None]

    def draws(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        labels, counts = self.observed(1 if self.draw else DRAWS_AT_ONCE)
        while True:
            labels = self.draw() if self.draw else labels
            yield labels, label_counts(labels, len(counts)) if self.counts_vary else counts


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

    def fractions(drawn: tuple[np.ndarray, np.ndarray]) -> Fractions:
        above, below, valid = _fractions(neighbours, drawn, drawn, settings)
        return (above + above.transpose(1, 0, 2) if mirrored else above), below, valid

    return _against_null(fractions(nodes.observed()), map(fractions, nodes.draws()), settings)


def _measure_between(
    touching: sparse.csr_array, nulls: list[Nodes], matrix: Nodes, settings: PermutationSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Cell to ECM, and ECM to cell. `nulls` are the cells under the chosen null, then shuffled."""

    def measure(neighbours: sparse.csr_array, sources: Nodes, targets: Nodes) -> np.ndarray:
        fractions = partial(_fractions, neighbours, settings=settings)
        observed = fractions(sources.observed(), targets.observed())
        return _against_null(observed, map(fractions, sources.draws(), targets.draws()), settings)

    cells = nulls[0]
    outward = measure(touching, cells, matrix)
    if settings.method != "classic":
        # A shift can give neighbouring cells the same donor, and so an ECM node too many
        # neighbours of one type. Seen from the matrix, a pair must therefore beat both nulls.
        each = np.stack([measure(touching.T.tocsr(), matrix, null) for null in nulls])
        nearer = np.abs(each[:, 1] - each[:, 0]).argmin(axis=0)
        inward = np.take_along_axis(each, nearer[None, None], axis=0)[0]
        inward[3:] = each[:, 3:].max(axis=0)
        return outward, inward
    # Both directions count the same edges, so it is one test in two units.
    inward = outward.transpose(0, 2, 1).copy()
    inward[:3] *= np.bincount(cells.labels) / np.bincount(matrix.labels)[:, None]
    return outward, inward


def _matrix(pairs: np.ndarray, rows: int, columns: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(pairs), np.int8), tuple(pairs.T)), shape=(rows, columns))


def _fractions(
    neighbours: sparse.csr_array,
    sources: tuple[np.ndarray, np.ndarray],
    targets: tuple[np.ndarray, np.ndarray],
    settings: PermutationSettings,
) -> Fractions:
    (source_labels, source_counts), (target_labels, target_counts) = sources, targets
    sizes = len(source_counts), len(target_counts)
    count = partial(contacts, neighbours, source_labels, target_labels, sizes)
    above = count(settings.min_neighbours if settings.method == "patch" else 0)
    below = count(1) if settings.method == "histocat" else source_counts[:, None]
    valid = (source_counts[:, None] > 0) & (target_counts > 0)
    return above.astype(np.int64), np.maximum(below, 1).astype(np.int64), valid


def _against_null(
    observed: Fractions, draws: Iterator[Fractions], settings: PermutationSettings
) -> np.ndarray:
    seen_above, seen_below, _ = observed
    seen = (seen_above / seen_below)[..., 0]
    n, higher, lower, total, squares = np.zeros((5, *seen.shape))
    for done in range(0, settings.permutations, DRAWS_AT_ONCE):
        above, below, valid = (part[..., : settings.permutations - done] for part in next(draws))
        # Cross-multiplied, so that a tie is never lost to rounding.
        excess = above * seen_below - seen_above * below
        valid = np.broadcast_to(valid, excess.shape)
        n += np.count_nonzero(valid, axis=2)
        higher += np.count_nonzero((excess >= 0) & valid, axis=2)
        lower += np.count_nonzero((excess <= 0) & valid, axis=2)
        deviations = excess * valid / (below * seen_below)
        total += deviations.sum(axis=2)
        squares += np.square(deviations).sum(axis=2)
    mean = total / np.maximum(n, 1)
    sd = np.sqrt(np.maximum(squares / np.maximum(n, 1) - mean**2, 0))
    expected = np.maximum(seen + mean, 0)
    return np.stack([seen, expected, sd, (1 + higher) / (n + 1), (1 + lower) / (n + 1)])
