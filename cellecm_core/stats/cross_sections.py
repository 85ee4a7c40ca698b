"""The width of fibres and of the gaps between them, from cuts across them."""

import math

import numba
import numpy as np

from cellecm_core.stats.orientation import as_pixels

_ALONG = 5
# In units of the scale: how far a fibre's ground is sought, and how far its neighbour.
_GROUND = 6
FARTHEST_GAP = 40


def cross_sections(
    plane: np.ndarray, xy_px: np.ndarray, angle_deg: np.ndarray, sigma_px: float, first: int = 0
) -> np.ndarray:
    """(cut, 2) in pixels: the full width at half height of the fibre at each place, and the gap
    to the next one. NaN where a cut finds no fibre or leaves the image; inf with no neighbour.

    Each cut is a mean along its fibre, which lowers the noise without widening the fibre.
    first: the number of the first cut, where they are made a few at a time.
    """
    found = np.full((len(xy_px), 2), np.nan)
    places = np.column_stack([xy_px, np.radians(angle_deg)]).astype(np.float64)
    _cut(as_pixels(plane), places, float(sigma_px), first, found)
    return found


@numba.njit(nogil=True, cache=True, inline="always")
def _level(
    plane: np.ndarray, x: float, y: float, along_x: float, along_y: float, across: float
) -> float:
    """The mean of a short stroke along the fibre, `across` strokes' steps to its side."""
    total = 0.0
    for step in range(-(_ALONG // 2), _ALONG // 2 + 1):
        u, v = x + step * along_x - across * along_y, y + step * along_y + across * along_x
        if not (0 <= u < plane.shape[1] - 1 and 0 <= v < plane.shape[0] - 1):
            return math.nan
        column, row = int(u), int(v)
        u, v = u - column, v - row
        upper = plane[row, column] * (1 - u) + plane[row, column + 1] * u
        lower = plane[row + 1, column] * (1 - u) + plane[row + 1, column + 1] * u
        total += upper * (1 - v) + lower * v
    return total / _ALONG


@numba.njit(nogil=True, cache=True)
def _cut(
    plane: np.ndarray, places: np.ndarray, sigma: float, number: int, found: np.ndarray
) -> None:
    steps = 2 * _GROUND + 3  # Of half the scale each.
    profile = np.empty(2 * steps + 1)
    for cut in range(len(places)):
        x, y, angle = places[cut, 0], places[cut, 1], places[cut, 2]
        along_x, along_y = sigma * math.cos(angle), -sigma * math.sin(angle)
        for step in range(len(profile)):
            profile[step] = _level(plane, x, y, along_x, along_y, (step - steps) / 2)
        if math.isnan(profile.sum()):
            continue
        peak = steps - 3 + profile[steps - 3 : steps + 4].argmax()
        ground = max(profile[:peak].min(), profile[peak + 1 :].min())
        # The highest sample is lifted by noise, the mean of those around it hardly.
        top, count = 0.0, 0
        for step in range(peak - 2, peak + 3):
            if profile[step] - ground > 0.75 * (profile[peak] - ground):
                top, count = top + profile[step], count + 1
        if not count or profile[peak] < max(profile[peak - 1], profile[peak + 1]):
            continue
        half = (top / count + ground) / 2
        left, right = peak, peak
        while profile[left] > half:
            left -= 1
        while profile[right] > half:
            right += 1
        first = left + (half - profile[left]) / (profile[left + 1] - profile[left])
        last = right - (half - profile[right]) / (profile[right - 1] - profile[right])
        found[cut, 0], found[cut, 1] = (last - first) * sigma / 2, math.inf
        # Each cut looks to one side, by turns, so that neither side is favoured.
        way, start, rim = (1, right, last) if (number + cut) % 2 else (-1, left, first)
        before = profile[start]
        for step in range(start + way, start + way * 2 * FARTHEST_GAP, way):
            level = _level(plane, x, y, along_x, along_y, (step - steps) / 2)
            if not level <= half:
                crossing = step - way * (level - half) / (level - before)
                found[cut, 1] = abs(crossing - rim) * sigma / 2
                break
            before = level
