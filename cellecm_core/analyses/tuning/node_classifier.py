"""Predicting a cell's type from its neighbour counts, under any N_edge and distances."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.neighbours import nearest
from cellecm_core.graph.roi_graphs import RoiGraphs

MOST_NEIGHBOURS = 30
LONGEST_UM = 50.0
_TOLERANCE_UM2 = 2.0**-21  # As in the graph's own search.


@dataclass(frozen=True, eq=False)
class CandidateEdges:
    """Every edge that some cells have under any setting, found by one search at the largest.

    slot: the edge's cell and its other end's label, as cell x `n_labels` + label.
    rank: the edge exists where N_edge exceeds this.
    """

    n_cells: int
    n_labels: int
    slot: np.ndarray
    rank: np.ndarray
    squared_um2: np.ndarray
    to_ecm: np.ndarray

    @classmethod
    def of(cls, cohort: RoiGraphs, rows: np.ndarray) -> Self:
        """Of the cells at `rows` of `study.cells`, in that order."""
        study, n_labels = cohort.study, len(cohort.labels)
        place = np.full(len(study.cells), -1, np.int32)
        place[rows] = np.arange(len(rows))

        def search(graph: RoiGraph) -> tuple[np.ndarray, ...]:
            own = place[study.cell_rows(graph.roi)]
            cell_xy, ecm_xy = np.split(graph.xy_um, [graph.n_cells])
            cell, other, rank = _cell_candidates(cell_xy, own >= 0)
            wanted = np.flatnonzero(own >= 0)
            touched = nearest(cell_xy[wanted], ecm_xy, MOST_NEIGHBOURS, LONGEST_UM)
            asker, ecm_rank = np.nonzero(touched >= 0)
            cell = np.concatenate([cell, wanted[asker]])
            other = np.concatenate([other, touched[asker, ecm_rank] + graph.n_cells])
            return (
                own[cell] * n_labels + graph.label[other],
                np.concatenate([rank, ecm_rank]).astype(np.uint8),
                np.square(graph.xy_um[cell] - graph.xy_um[other]).sum(axis=1),
                other >= graph.n_cells,
            )

        rois = [roi for roi in study.rois if (place[study.cell_rows(roi)] >= 0).any()]
        nodes_only = cohort.sparing("dmax_cc_um", "dmax_ce_um", "dmax_ee_um")
        parts = nodes_only.map(search, "Listing possible edges", rois)
        return cls(len(rows), n_labels, *map(np.concatenate, zip(*parts, strict=True)))

    def counts(self, n_edge: int, dmax_cc_um: float, dmax_ce_um: float | None) -> np.ndarray:
        """uint8 (cell, label) neighbours. Without `dmax_ce_um` it is the cell graph."""
        ecm_limit = -1.0 if dmax_ce_um is None else dmax_ce_um**2
        limits = np.where(self.to_ecm, ecm_limit, dmax_cc_um**2) + _TOLERANCE_UM2
        slots = self.slot[(self.rank < n_edge) & (self.squared_um2 < limits)]
        counts = np.bincount(slots, minlength=self.n_cells * self.n_labels)
        return np.minimum(counts, 255).astype(np.uint8).reshape(self.n_cells, self.n_labels)


def _cell_candidates(xy_um: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
    """(cell, other, rank) for wanted cells. Either end may pick, so the lower rank holds."""
    found = nearest(xy_um, None, MOST_NEIGHBOURS, LONGEST_UM)
    picks, picked = (
        np.nonzero((found >= 0) & wanted[:, None]),
        np.nonzero((found >= 0) & wanted[found]),
    )
    cell = np.concatenate([picks[0], found[picked]])
    other = np.concatenate([found[picks], picked[0]])
    rank = np.concatenate([picks[1], picked[1]])
    order = np.argsort(rank, kind="stable")
    kept = order[np.unique((cell * len(xy_um) + other)[order], return_index=True)[1]]
    return cell[kept], other[kept], rank[kept]


def predict_types(known: np.ndarray, types: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """The majority type of the `k` known rows nearest to each query, by Manhattan distance.

    Of equally distant rows the earlier wins; of types with equal votes, the first to get them.
    """
    predicted = np.empty(len(queries), np.int64)
    by_feature, queries = np.ascontiguousarray(known.T), np.ascontiguousarray(queries)
    _vote(by_feature, types.astype(np.int64), queries, min(k, len(known)), predicted)
    return predicted


@numba.njit(nogil=True, cache=True)
def _vote(
    known: np.ndarray, types: np.ndarray, queries: np.ndarray, k: int, predicted: np.ndarray
) -> None:
    size = known.shape[1]
    distances, votes = np.empty(size, np.uint16), np.empty(types.max() + 1, np.int64)
    best, best_types = np.empty(k + 1, np.uint16), np.empty(k + 1, np.int64)
    for query in range(len(queries)):
        distances[:] = 0
        for feature in range(len(known)):
            column, own = known[feature], queries[query, feature]
            for row in range(size):
                distances[row] += np.uint8(max(column[row], own) - min(column[row], own))
        best[:] = 65535
        worst = best[0]
        for row in range(size):
            if distances[row] < worst:
                place = k - 1
                while place > 0 and best[place - 1] > distances[row]:
                    best[place], best_types[place] = best[place - 1], best_types[place - 1]
                    place -= 1
                best[place], best_types[place] = distances[row], types[row]
                worst = best[k - 1]
        votes[:], most = 0, 0
        for place in range(k):
            votes[best_types[place]] += 1
            if votes[best_types[place]] > most:
                most, predicted[query] = votes[best_types[place]], best_types[place]
