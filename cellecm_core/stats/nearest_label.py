"""Every point's exact distance to the nearest other point of each label."""

import math

import numba
import numpy as np

from cellecm_core.engine.parallel import map_tasks

_BLOCK = 64
_POINTS_AT_ONCE = 1000 * _BLOCK


def nearest_of_each(xy: np.ndarray, label: np.ndarray, n_labels: int) -> np.ndarray:
    """float32 (label, point); NaN where there is no other point of that label.

    Points with a label of -1 are measured from, and never to.
    """
    x, y = (np.ascontiguousarray(axis, np.float64) for axis in xy.T)
    found = np.empty((n_labels, len(x)), np.float32)
    by_y = np.argsort(y, kind="stable")
    targets = by_y[np.argsort(label[by_y], kind="stable")]
    starts = np.searchsorted(label[targets], np.arange(n_labels + 1))
    # Strips, sorted along x, give blocks of points that lie close together.
    strip = _BLOCK * max(1, round(math.sqrt(len(x) / _BLOCK)))
    for first in range(0, len(x), strip):
        own = by_y[first : first + strip]
        own[:] = own[np.argsort(x[own])]
    to = x[targets], y[targets], targets
    parts = np.split(by_y, range(_POINTS_AT_ONCE, len(x), _POINTS_AT_ONCE))
    map_tasks(lambda queries: _search(x, y, queries, *to, starts, found), parts)
    return found


@numba.njit(nogil=True, cache=True, fastmath=True, inline="always")
def _offer(
    xs: np.ndarray, ys: np.ndarray, ids: np.ndarray, best: np.ndarray, x: float, y: float, own: int
) -> None:
    for n in range(_BLOCK):
        squared = (xs[n] - x) ** 2 + (ys[n] - y) ** 2
        best[n] = squared if (squared < best[n]) & (ids[n] != own) else best[n]


@numba.njit(nogil=True, cache=True)
def _search(
    x: np.ndarray,
    y: np.ndarray,
    queries: np.ndarray,
    to_x: np.ndarray,
    to_y: np.ndarray,
    to_ids: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Offers each target to a whole block at once, outward from the block's middle row, until
    the rows are farther than any point's best so far.
    """
    far = 1e300
    xs, ys, best = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    ids = np.empty(_BLOCK, np.int64)
    for first in range(0, len(queries), _BLOCK):
        for n in range(_BLOCK):
            ids[n] = queries[min(first + n, len(queries) - 1)]
            xs[n], ys[n] = x[ids[n]], y[ids[n]]
        left, right, top, bottom = xs.min(), xs.max(), ys.min(), ys.max()
        for label in range(len(found)):
            low, high = starts[label], starts[label + 1]
            middle = low + np.searchsorted(to_y[low:high], (top + bottom) / 2)
            best[:] = far
            # Targets in or near the block come first: they rule out most of the others.
            done, reach = -1.0, max(right - left, bottom - top, 1e-3) ** 2 / 16
            while done < reach:
                skipped = False
                for way in (1, -1):
                    for to in range(middle - (way < 0), high if way > 0 else low - 1, way):
                        rows = max(top - to_y[to], to_y[to] - bottom, 0.0) ** 2
                        apart = rows + max(left - to_x[to], to_x[to] - right, 0.0) ** 2
                        skipped |= apart > reach
                        if rows > reach:
                            break
                        if done < apart <= reach:
                            _offer(xs, ys, ids, best, to_x[to], to_y[to], to_ids[to])
                if not skipped:
                    break
                done, reach = reach, min(best.max(), 9 * reach)
            for n in range(_BLOCK):
                found[label, ids[n]] = math.sqrt(best[n]) if best[n] < far else math.nan
