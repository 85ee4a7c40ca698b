"""The exact Euclidean distance transform. SciPy's takes several times the time and memory."""

import numba
import numpy as np

from cellecm_core.engine.parallel import map_tasks

_ROWS_AT_ONCE = 1024


def distances_to(mask: np.ndarray) -> np.ndarray:
    """float32 (row, column) from each place to the nearest masked one; infinite without any."""
    found = np.empty(mask.shape, np.float32)
    _along_columns(np.ascontiguousarray(mask, bool), found)
    map_tasks(_along_rows, np.split(found, range(_ROWS_AT_ONCE, len(found), _ROWS_AT_ONCE)))
    return found


@numba.njit(nogil=True, cache=True)
def _along_columns(mask: np.ndarray, found: np.ndarray) -> None:
    rows, columns = mask.shape
    one, previous = np.float32(1), np.full(columns, np.inf, np.float32)
    for row in range(rows):
        here, masked = found[row], mask[row]
        for column in range(columns):
            here[column] = np.float32(0) if masked[column] else previous[column] + one
        previous = here
    for row in range(rows - 2, -1, -1):
        here, below = found[row], found[row + 1]
        for column in range(columns):
            here[column] = min(here[column], below[column] + one)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _along_rows(found: np.ndarray) -> None:
    """Each column offers a parabola of squared distances, and a row is their lower envelope
    (Felzenszwalb and Huttenlocher, 2012).
    """
    columns = found.shape[1]
    places, heights, starts = np.empty(columns), np.empty(columns), np.empty(columns + 1)
    for row in range(len(found)):
        here, count = found[row], 0
        for column in range(columns):
            if here[column] == np.inf:
                continue
            height, start = np.float64(here[column]) ** 2 + column**2, -np.inf
            while count:
                start = (height - heights[count - 1]) / (2 * (column - places[count - 1]))
                if start > starts[count - 1]:
                    break
                count -= 1
            places[count], heights[count], starts[count] = column, height, start
            count += 1
        starts[count], lowest = np.inf, 0
        for column in range(columns if count else 0):
            while starts[lowest + 1] < column:
                lowest += 1
            here[column] = np.sqrt(heights[lowest] + column * (column - 2 * places[lowest]))
