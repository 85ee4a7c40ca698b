"""Exact k-nearest neighbours within a distance, with ties broken by a stated rule.

Of equally distant points the one with the lower index wins. Cells and patches are both stored by
y and then x, so that is the upper point, and then the left one.
"""

import math

import numba
import numpy as np

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.tiles import row_range

BAND_POINTS = 200_000
# Squared distances are compared in units of 2^-20 µm², so that rounding errors do not split the
# ties of a lattice or exclude a point at exactly the longest distance.
_UNITS_PER_UM2 = 2.0**20
_FARTHEST_UM = 2.0e6


def nearest(
    queries: np.ndarray, points: np.ndarray | None, k: int, dmax_um: float = math.inf
) -> np.ndarray:
    """(query, k) indices into `points`, nearest first, padded with -1. `dmax_um` is inclusive.

    With `points=None` the queries search among themselves, and none finds itself. Many points that
    are sorted by y are searched band by band, each with a margin of `dmax_um`.
    """
    targets = queries if points is None else points
    found = np.full((len(queries), k), -1, np.int32)
    most = max(len(queries), len(targets))
    if not (most > BAND_POINTS and dmax_um < math.inf and _by_y(queries) and _by_y(targets)):
        _fill(found, queries, targets, dmax_um, 0 if points is None else -len(queries))
        return found
    size = math.ceil(len(queries) * BAND_POINTS / most) or 1

    def fill(start: int) -> None:
        own, band = queries[start : start + size], found[start : start + size]
        first, stop = row_range(targets, own[0, 1] - dmax_um - 1, own[-1, 1] + dmax_um + 1)
        itself = start - first if points is None else -len(own)
        _fill(band, own, targets[first:stop], dmax_um, itself)
        np.add(band, first, out=band, where=band >= 0)

    map_tasks(fill, range(0, len(queries), size))
    return found


def _by_y(xy: np.ndarray) -> bool:
    return bool((xy[1:, 1] >= xy[:-1, 1]).all())


def _fill(
    found: np.ndarray, queries: np.ndarray, targets: np.ndarray, dmax_um: float, itself: int
) -> None:
    """A query never finds the target whose index is its own plus `itself`."""
    if not len(queries) or not len(targets):
        return
    k = found.shape[1]
    queries, targets = (np.ascontiguousarray(xy, dtype=np.float64) for xy in (queries, targets))
    x, y = targets.T
    left, top, width, height = x.min(), y.min(), np.ptp(x), np.ptp(y)
    # Buckets hold a few points each, and are never much more numerous than the points.
    side = max(math.sqrt(width * height * k / 4 / len(x)), max(width, height) / len(x), 1e-3)
    columns, rows = int(width / side) + 1, int(height / side) + 1
    bucket = ((y - top) / side).astype(np.int64) * columns + ((x - left) / side).astype(np.int64)
    order = np.argsort(bucket, kind="stable").astype(np.int32)
    starts = np.concatenate([[0], np.cumsum(np.bincount(bucket, minlength=rows * columns))])
    limit = round(min(dmax_um, _FARTHEST_UM) ** 2 * _UNITS_PER_UM2)
    grid = (float(left), float(top), float(side), columns, rows)
    sorted_points, scratch = targets[order], np.empty(k, np.int64)
    _search(queries.copy(), sorted_points, order, starts, grid, limit, itself, found, scratch)


def mutual_union(found: np.ndarray) -> np.ndarray:
    """(edge, 2) pairs, lower index first, each once, from a search of points among themselves."""
    pairs = np.empty((found.size, 2), np.int32)
    pairs.resize((_union(found, pairs), 2), refcheck=False)  # Shrinks without a copy.
    return pairs


@numba.njit(nogil=True, cache=True)
def _search(
    queries: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    grid: tuple[float, float, float, int, int],
    limit: int,
    itself: int,
    found: np.ndarray,
    best: np.ndarray,
) -> None:
    left, top, side, columns, rows = grid
    k = len(best)
    for query in range(len(queries)):
        x, y = queries[query, 0], queries[query, 1]
        column = min(max(int((x - left) / side), 0), columns - 1)
        row = min(max(int((y - top) / side), 0), rows - 1)
        count, worst = 0, limit
        for ring in range(max(rows, columns)):
            if ring > 1 and ((ring - 1) * side) ** 2 * _UNITS_PER_UM2 > worst + 1:
                break
            for r in range(max(row - ring, 0), min(row + ring, rows - 1) + 1):
                jump = 1 if abs(r - row) == ring else 2 * ring
                for c in range(column - ring, column + ring + 1, jump):
                    if c < 0 or c >= columns:
                        continue
                    for slot in range(starts[r * columns + c], starts[r * columns + c + 1]):
                        squared = (points[slot, 0] - x) ** 2 + (points[slot, 1] - y) ** 2
                        distance = int(min(squared * _UNITS_PER_UM2 + 0.5, 9e18))
                        point = order[slot]
                        if distance > worst or point == query + itself:
                            continue
                        place = count
                        while place > 0 and (
                            best[place - 1] > distance
                            or (best[place - 1] == distance and found[query, place - 1] > point)
                        ):
                            if place < k:
                                best[place] = best[place - 1]
                                found[query, place] = found[query, place - 1]
                            place -= 1
                        if place < k:
                            best[place], found[query, place] = distance, point
                            count = min(count + 1, k)
                            if count == k:
                                worst = best[k - 1]


@numba.njit(nogil=True, cache=True)
def _union(found: np.ndarray, pairs: np.ndarray) -> int:
    count = 0
    for node in range(found.shape[0]):
        for rank in range(found.shape[1]):
            other = found[node, rank]
            if other < 0:
                break
            listed = False
            if other < node:
                for other_rank in range(found.shape[1]):
                    listed |= found[other, other_rank] == node
            if not listed:
                pairs[count, 0], pairs[count, 1] = min(node, other), max(node, other)
                count += 1
    return count
