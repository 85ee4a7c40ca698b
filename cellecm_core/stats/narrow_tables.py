"""Products of float32 tables with many rows, and columns in whole `LANES`.

BLAS spends as long packing so narrow a matrix as multiplying it.
"""

import numba
import numpy as np

from cellecm_core.stats.lanes import LANES, add_to, load, store, zeros

kernel = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")

# So many rows stay in the processor's first cache, and their float32 sum is still precise.
BLOCK_ROWS = 128
_CACHE_LINE_BYTES = 64


@kernel
def empty_table(n_rows: int, n_columns: int) -> np.ndarray:
    """Each `LANES` values fill one cache line, and do not straddle two."""
    room = np.empty(n_rows * n_columns + LANES, np.float32)
    start = (_CACHE_LINE_BYTES - np.int64(room.ctypes.data) % _CACHE_LINE_BYTES) // 4
    return room[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


@kernel
def multiply(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out = rows[:, : len(matrix)] @ matrix`. Four rows share each load of the matrix."""
    last = len(rows) - 1
    for a in range(0, len(rows), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for column in range(0, matrix.shape[1], LANES):
            sum_a = sum_b = sum_c = sum_d = zeros()
            for k in range(len(matrix)):
                factors = load(matrix, k, column)
                sum_a += rows[np.uintp(a), k] * factors
                sum_b += rows[np.uintp(b), k] * factors
                sum_c += rows[np.uintp(c), k] * factors
                sum_d += rows[np.uintp(d), k] * factors
            store(out, a, column, sum_a)
            store(out, b, column, sum_b)
            store(out, c, column, sum_c)
            store(out, d, column, sum_d)


@kernel
def add_products(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out += left[:, : len(out)].T @ right`, where `len(out)` is a multiple of 4."""
    for start in range(0, len(left), BLOCK_ROWS):
        for k in range(0, len(out), 4):
            for column in range(0, right.shape[1], LANES):
                sum_a = sum_b = sum_c = sum_d = zeros()
                for row in range(start, min(start + BLOCK_ROWS, len(left))):
                    # Unsigned indices spare numba's test for negative ones.
                    factors, own = load(right, row, column), np.uintp(row)
                    sum_a += left[own, np.uintp(k)] * factors
                    sum_b += left[own, np.uintp(k + 1)] * factors
                    sum_c += left[own, np.uintp(k + 2)] * factors
                    sum_d += left[own, np.uintp(k + 3)] * factors
                add_to(out, k, column, sum_a)
                add_to(out, k + 1, column, sum_b)
                add_to(out, k + 2, column, sum_c)
                add_to(out, k + 3, column, sum_d)
