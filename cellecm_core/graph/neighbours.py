"""Exact k-nearest neighbours within a distance, with ties broken by a stated rule.

Of equally distant points the one with the lower index wins. Cells and patches are both stored by
y and then x, so that is the upper point, and then the left one.
"""

import math

import numba
import numpy as np

# Squared distances are compared in units of 2^-20 µm², so that rounding errors do not split the
# ties of a lattice or exclude a point at exactly the longest distance.
_UNITS_PER_UM2 = 2.0**20
_FARTHEST_UM = 2.0e6


def nearest(
    queries: np.ndarray, points: np.ndarray | None, k: int, dmax_um: float = math.inf
) -> np.ndarray:
    """(query, k) indices into `points`, nearest first, padded with -1. `dmax_um` is inclusive.

    With `points=None` the queries search among themselves, and none finds itself.
    """
    targets = queries if points is None else points
    if not len(queries) or not len(targets):
        return np.full((len(queries), k), -1, np.int32)
    queries, targets = (np.ascontiguousarray(xy, dtype=np.float64) for xy in (queries, targets))
    x, y = targets.T
    left, top, width, height = x.min(), y.min(), np.ptp(x), np.ptp(y)
    # Buckets hold a few points each, and are never much more numerous than the points.
    side = max(math.sqrt(width * height * k / 4 / len(x)), max(width, height) / len(x), 1e-3)
    columns, rows = int(width / side) + 1, int(height / side) + 1
    bucket = ((y - top) / side).astype(np.int64) * columns + ((x - left) / side).astype(np.int64)
    order = np.argsort(bucket, kind="stable").astype(np.int32)
    starts = np.concatenate([[0], np.cumsum(np.bincount(bucket, minlength=rows * columns))])
    found = np.full((len(queries), k), -1, np.int32)
    limit = round(min(dmax_um, _FARTHEST_UM) ** 2 * _UNITS_PER_UM2)
    grid = (float(left), float(top), float(side), columns, rows)
    sorted_points, scratch = targets[order], np.empty(k, np.int64)
    _search(
        queries.copy(), sorted_points, order, starts, grid, limit, points is None, found, scratch
    )
    return found


def mutual_union(found: np.ndarray) -> np.ndarray:
    """(edge, 2) pairs, lower index first, each once, from a search of points among themselves."""
    pairs = np.empty((found.size, 2), np.int32)
    return pairs[: _union(found, pairs)].copy()


@numba.njit(nogil=True, cache=True)
def _search(
    queries: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    grid: tuple[float, float, float, int, int],
    limit: int,
    skip_self: bool,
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
                        if distance > worst or (skip_self and point == query):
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
