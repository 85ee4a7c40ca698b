"""The two passes over every pixel: finding hot pixels, and summing blocks."""

import math

import numba
import numpy as np

_SAMPLED_PIXELS = 2500
_ENOUGH_SIGNAL = 100
# A hot pixel exceeds all its neighbours by this many times the channel's bright level.
_HOT_MARGIN = 2


def without_hot_pixels(plane: np.ndarray) -> np.ndarray:
    """A 2-D image in which each hot pixel has the value of its brightest neighbour."""
    places, levels = hot_pixels(plane)
    if not places:
        return plane
    cleaned = _compilable(plane).copy()
    cleaned.flat[places] = levels
    return cleaned


def hot_pixels(plane: np.ndarray) -> tuple[list[int], list[float]]:
    """The flat index of each hot pixel of a 2-D image, and the value of its brightest neighbour.

    The margin follows the image's own signal, so it is the same under any gain or offset, and the
    single counts of a sparse channel stay.
    """
    if min(plane.shape) < 3:
        return [], []
    pixels, stride = _compilable(plane), math.ceil(math.sqrt(plane.size / _SAMPLED_PIXELS))
    for step in (stride, math.ceil(stride / 4)):
        sample = np.empty([math.ceil(length / step) for length in plane.shape])
        _supported_values(pixels, step, sample)
        values = np.sort(sample[np.isfinite(sample)])
        if not len(values):
            return [], []
        signal = values[np.searchsorted(values, values[0], "right") :]
        if len(signal) >= _ENOUGH_SIGNAL:
            break
    floor = values[len(values) // 50]
    margin = _HOT_MARGIN * (signal[int(0.99 * len(signal))] - floor) if len(signal) else 0.0
    return _hot_pixels(pixels, floor + margin, margin)


def block_sums(plane: np.ndarray, side_px: int) -> np.ndarray:
    """In float64, which makes them independent of the order of summation, to float32 precision."""
    sums = np.zeros([math.ceil(length / side_px) for length in plane.shape])
    _add_blocks(_compilable(plane), side_px, sums, np.empty(plane.shape[1]))
    return sums


def mend_block_sums(plane: np.ndarray, side_px: int, sums: np.ndarray) -> np.ndarray:
    """Makes `block_sums` those of the finite pixels, and returns how many each block has."""
    counts = np.zeros(sums.shape, np.float32)
    _add_finite(_compilable(plane), side_px, sums, counts)
    return counts


def _compilable(plane: np.ndarray) -> np.ndarray:
    """One of few kinds of array, as each kind is compiled anew."""
    kind = plane.dtype if plane.dtype in (np.uint8, np.uint16, np.float32) else np.float64
    pixels = np.ascontiguousarray(plane, kind).view()
    pixels.flags.writeable = False
    return pixels


@numba.njit(nogil=True, cache=True)
def _add_blocks(plane: np.ndarray, side: int, sums: np.ndarray, totals: np.ndarray) -> None:
    rows, columns = plane.shape
    for band in range(len(sums)):
        for column in range(columns):
            totals[column] = 0
        for row in range(band * side, min(band * side + side, rows)):
            for column in range(columns):
                totals[column] += plane[row, column]
        for block in range(sums.shape[1]):
            total = 0.0
            for column in range(block * side, min(block * side + side, columns)):
                total += totals[column]
            sums[band, block] = total


@numba.njit(nogil=True, cache=True)
def _add_finite(plane: np.ndarray, side: int, sums: np.ndarray, counts: np.ndarray) -> None:
    rows, columns = plane.shape
    for band in range(len(sums)):
        top, bottom = band * side, min(band * side + side, rows)
        for block in range(sums.shape[1]):
            left, right = block * side, min(block * side + side, columns)
            total, count = sums[band, block], (bottom - top) * (right - left)
            if not math.isfinite(total):
                total, count = 0.0, 0
                for row in range(top, bottom):
                    for column in range(left, right):
                        if math.isfinite(plane[row, column]):
                            total, count = total + plane[row, column], count + 1
            sums[band, block], counts[band, block] = total, count


@numba.njit(nogil=True, cache=True)
def _brightest_neighbour(plane: np.ndarray, row: int, column: int) -> float:
    brightest = -np.inf
    for y in range(max(row - 1, 0), min(row + 2, plane.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, plane.shape[1])):
            if (y != row or x != column) and plane[y, x] > brightest:
                brightest = plane[y, x]
    return brightest


@numba.njit(nogil=True, cache=True)
def _supported_values(plane: np.ndarray, step: int, sample: np.ndarray) -> None:
    """Every `step`th pixel, but no brighter than its brightest neighbour."""
    for y in range(sample.shape[0]):
        for x in range(sample.shape[1]):
            around = _brightest_neighbour(plane, y * step, x * step)
            own = plane[y * step, x * step]
            sample[y, x] = around if own > around else own


@numba.njit(nogil=True, cache=True)
def _hot_pixels(plane: np.ndarray, least: float, margin: float) -> tuple[list[int], list[float]]:
    places, levels = [0][:0], [0.0][:0]
    rows, columns = plane.shape
    cut = np.float32(least)
    for row in range(rows):
        # Counting first is vectorised, and most rows end there.
        count = np.int32(0)
        for column in range(columns):
            count += np.int32(np.float32(plane[row, column]) > cut)
        for column in range(columns if count else 0):
            if np.float32(plane[row, column]) > cut:
                around = _brightest_neighbour(plane, row, column)
                if plane[row, column] - around > margin and around > -np.inf:
                    places.append(row * columns + column)
                    levels.append(around)
    return places, levels
