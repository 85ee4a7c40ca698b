"""The structure tensor of an image on a lattice of patches, and statistics of axial angles.

Angles are degrees from 0 to 180, anticlockwise from the x axis as the picture is shown.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numba
import numpy as np

# The window over which gradients are pooled, in units of the derivative's scale.
WINDOW = 8 / 3
LEAST_SIGMA_PX = 0.7
_LEAST_COHERENCE = 0.45
_LEAST_BRIGHTNESS = 0.1
_RIM_MARGIN = 1.2
_LEAST_AROUND = 0.05
_REGION = 10
_LEAST_LINED = 0.25
# No assumption that values are finite: a NaN pixel must show in the result.
_FAST = {"contract", "reassoc", "nsz"}


@dataclass(frozen=True, eq=False)
class Tensor:
    """(row, column) of patches; all but `brightness` are means over a window around the patch.

    cosine, sine: the oriented part of the gradients' energy, as a vector at twice the angle.
    noise: the `energy` that pixel noise alone would give.
    slope: the length of the mean gradient. It is near 0 on a fibre, whose two sides cancel.
    """

    cosine: np.ndarray
    sine: np.ndarray
    energy: np.ndarray
    noise: np.ndarray
    slope: np.ndarray
    surroundings: np.ndarray
    brightness: np.ndarray
    sigma_px: float
    patch_px: int

    @classmethod
    def of_known(cls, moments: np.ndarray, sigma_px: float, patch_px: int) -> Self:
        """Each window's means over its patches with finite moments, so that the rest dim none."""
        is_known = np.isfinite(moments).all(axis=0)
        sums = cls.of(np.where(is_known, moments, np.float32(0)), sigma_px, patch_px)
        shares = np.maximum(blurred(is_known[None], _window(sigma_px, patch_px))[0], 1e-6)
        names = "cosine", "sine", "energy", "noise", "slope", "surroundings"
        means = {name: getattr(sums, name) / shares for name in names}
        return replace(sums, brightness=moments[-1], **means)

    @classmethod
    def of(cls, moments: np.ndarray, sigma_px: float, patch_px: int) -> Self:
        """From `patch_moments`."""
        window = _window(sigma_px, patch_px)
        cosine, sine, energy, noise, dx, dy, surroundings = blurred(moments, window)
        slope = np.sqrt(dx * dx + dy * dy)
        return cls(
            cosine, sine, energy, noise, slope, surroundings, moments[-1], sigma_px, patch_px
        )

    @cached_property
    def angle_deg(self) -> np.ndarray:
        angle = np.arctan2(self.sine, self.cosine) * np.float32(90 / np.pi)
        return angle + np.float32(180) * (angle < 0)

    @cached_property
    def oriented(self) -> np.ndarray:
        return np.sqrt(self.cosine * self.cosine + self.sine * self.sine)

    @property
    def coherence(self) -> np.ndarray:
        """0 where no direction leads, and 1 for parallel lines."""
        return self.oriented / np.maximum(self.energy, np.float32(1e-30))

    def lines(self, stained_from: float) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the patches that clearly show a line, and of those whose angle counts.

        A clear line has one direction that neither noise nor the rim of a stained area explains:
        a step of height h has the energy slope * h / (2 sqrt(pi) sigma) at any distance from it.
        Less coherent patches count where clear ones surround them. Leaving them out would
        overstate alignment, as they lie where fibres cross. `stained_from` is the `stain_level`.
        """
        oriented = self.oriented
        height = self.surroundings + self.slope * np.float32(WINDOW * self.sigma_px)
        rim = self.slope * height * np.float32(_RIM_MARGIN / math.sqrt(4 * np.pi) / self.sigma_px)
        lit = (self.brightness > stained_from) & (self.brightness > 0.7 * self.surroundings)
        lit &= oriented > self.noise
        clear = lit & (oriented > _LEAST_COHERENCE * self.energy) & (oriented > self.noise + rim)
        around = blurred(clear[None], max(1.0, 2 * WINDOW * self.sigma_px / self.patch_px))[0]
        return clear, lit & (around > _LEAST_AROUND)

    def local_alignment(self) -> np.ndarray:
        """The length of the mean coherence vector of the lines around each patch. It falls to 0
        where lines are few, as any few would seem aligned.
        """
        _, counted = self.lines(stain_level(self.brightness))
        weight = counted / np.maximum(self.energy, np.float32(1e-30))
        terms = np.array([self.cosine * weight, self.sine * weight, counted], np.float32)
        cosine, sine, share = blurred(terms, max(_REGION * self.sigma_px / self.patch_px, 1))
        return np.hypot(cosine, sine) / np.maximum(share, np.float32(_LEAST_LINED))


@dataclass(frozen=True, eq=False)
class Lines:
    """(row, column) of patches: the two masks of `Tensor.lines`, and that tensor's measures."""

    clear: np.ndarray
    counted: np.ndarray
    angle_deg: np.ndarray
    coherence: np.ndarray
    sigma_px: float
    patch_px: int

    def continuity(self) -> float:
        """How far clear lines go on in their own direction: the mean of cos 2Δ with the patch
        three windows further along, counting 0 where that has no line. Specks give about 0.1.
        """
        clear, places = self.clear, np.flatnonzero(self.clear)
        rows, columns = np.divmod(places[:: 1 + len(places) // 2000], clear.shape[1])
        angles = self.angle_deg
        angle, step = np.radians(angles[rows, columns]), 3 * WINDOW * self.sigma_px / self.patch_px
        way = np.array([[1], [-1]]) * max(step, 1)
        y, x = (
            np.rint(place).astype(int)
            for place in (rows - way * np.sin(angle), columns + way * np.cos(angle))
        )
        inside = (y >= 0) & (y < clear.shape[0]) & (x >= 0) & (x < clear.shape[1])
        y, x, angle = y[inside], x[inside], np.broadcast_to(angle, inside.shape)[inside]
        agreement = np.cos(2 * (np.radians(angles[y, x]) - angle)) * clear[y, x]
        return float(agreement.sum() / max(len(agreement), 1))


def stain_level(brightness: np.ndarray) -> float:
    """A tenth of an image's range above its darkest patches."""
    measured = brightness[np.isfinite(brightness)]
    if not len(sample := np.sort(measured[:: 1 + len(measured) // 5000])):
        return math.inf
    dark, bright = sample[len(sample) // 50], sample[-1 - len(sample) // 200]
    return dark + _LEAST_BRIGHTNESS * (bright - dark)


def lines_reach(sigma_px: float, patch_px: int) -> int:
    """How many patches away the moments still bear on `Tensor.lines`."""
    return math.ceil(9 * WINDOW * sigma_px / patch_px) + 4


def _window(sigma_px: float, patch_px: int) -> float:
    """In patches. A patch is itself a window, of variance side² / 12."""
    return math.sqrt(max((WINDOW * sigma_px / patch_px) ** 2 - 1 / 12, 0))


def reach_px(sigma_px: float) -> int:
    """How far the derivative looks."""
    return max(2, round(3.2 * sigma_px))


def row_stride(sigma_px: float, patch_px: int) -> int:
    """The smoothed gradient changes too slowly for every row to be worth computing."""
    return max(1, min(int(sigma_px / 0.75), patch_px))


def patch_moments(plane: np.ndarray, sigma_px: float, patch_px: int) -> np.ndarray:
    """(7, row, column) patch means of the terms of `Tensor`, from Gaussian derivatives.

    Gradients that would reach past the image count as 0, so that its edge has no direction.
    """
    offsets = np.arange(reach_px(sigma_px) + 1)
    smooth = _half_gaussian(sigma_px, len(offsets))
    derive = (offsets * smooth / (2 * (offsets**2 * smooth).sum())).astype(np.float32)
    gain = 2 * (2 * (derive**2).sum()) * (2 * (smooth**2).sum() - smooth[0] ** 2)
    moments = np.zeros((7, *(math.ceil(side / patch_px) for side in plane.shape)), np.float32)
    _accumulate(as_pixels(plane), smooth, derive, patch_px, row_stride(sigma_px, patch_px), moments)
    moments[3] *= gain / 4
    return moments


def as_pixels(plane: np.ndarray) -> np.ndarray:
    """The one array type that the kernels are compiled for."""
    return np.require(plane, np.float32, ["C", "W", "A"])


def blurred(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Each of (plane, row, column) under a Gaussian, with its border repeated outward.

    Several times quicker than SciPy's filter, which would take longer than the gradients.
    """
    weights = _half_gaussian(max(sigma, 1e-3), round(3 * sigma) + 1)
    result = np.empty(planes.shape, np.float32)
    _blur(as_pixels(planes), weights, result)
    return result


def mean_direction(angle_deg: np.ndarray) -> tuple[float, float]:
    """The mean angle, and the alignment |mean of exp(2i angle)| as in CurveAlign."""
    doubled = angle_deg * np.float32(np.pi / 90)
    cosine, sine = float(np.cos(doubled).mean()), float(np.sin(doubled).mean())
    return math.degrees(math.atan2(sine, cosine)) / 2 % 180, math.hypot(cosine, sine)


def angle_between(first_deg: np.ndarray, second_deg: np.ndarray | float) -> np.ndarray:
    """From 0 to 90: lines at 1° and at 179° differ by 2°."""
    return np.abs((np.asarray(first_deg, float) - second_deg + 90) % 180 - 90)


def _half_gaussian(sigma: float, length: int) -> np.ndarray:
    weights = np.exp(-0.5 * (np.arange(length) / sigma) ** 2)
    return (weights / (2 * weights.sum() - 1)).astype(np.float32)


@numba.njit(nogil=True, cache=True, fastmath=_FAST, inline="always")
def _add_pair(
    total: np.ndarray, first: np.ndarray, a: np.float32, second: np.ndarray, b: np.float32
) -> None:
    for x in range(len(total)):
        total[x] += a * first[x] + b * second[x]


@numba.njit(nogil=True, cache=True, fastmath=_FAST)
def _accumulate(
    plane: np.ndarray,
    smooth: np.ndarray,
    derive: np.ndarray,
    side: int,
    stride: int,
    moments: np.ndarray,
) -> None:
    rows, columns = plane.shape
    reach = len(smooth) - 1
    inner = max(columns - 2 * reach, 0)
    level, rise = np.empty(columns, np.float32), np.empty(columns, np.float32)
    dx, dy = np.empty(inner, np.float32), np.empty(inner, np.float32)
    sums = np.empty((7, columns), np.float32)
    for block in range(moments.shape[1]):
        sums[:] = 0
        top, bottom, used = block * side, min(block * side + side, rows), 0
        for y in range(top, bottom):
            here, brightness = plane[y], sums[6]
            for x in range(columns):
                brightness[x] += here[x]
            if y % stride or y < reach or y >= rows - reach:
                continue
            used += 1
            for x in range(columns):
                level[x], rise[x] = smooth[0] * here[x], 0
            for k in range(1, reach + 1):
                above, below, s, d = plane[y - k], plane[y + k], smooth[k], derive[k]
                for x in range(columns):
                    level[x] += s * (above[x] + below[x])
                    rise[x] += d * (above[x] - below[x])
            middle = rise[reach:]
            for x in range(inner):
                dx[x], dy[x] = 0, smooth[0] * middle[x]
            for k in range(1, reach + 1):
                _add_pair(dx, level[reach + k :], derive[k], level[reach - k :], -derive[k])
                _add_pair(dy, rise[reach + k :], smooth[k], rise[reach - k :], smooth[k])
            cosine, sine, energy = sums[0, reach:], sums[1, reach:], sums[2, reach:]
            for x in range(inner):  # A fibre runs at right angles to its gradient.
                cosine[x] += dy[x] * dy[x] - dx[x] * dx[x]
                sine[x] -= np.float32(2) * dx[x] * dy[x]
                energy[x] += dx[x] * dx[x] + dy[x] * dy[x]
            along_x, along_y = sums[4, reach:], sums[5, reach:]
            for x in range(inner):
                along_x[x] += dx[x]
                along_y[x] += dy[x]
            noise, below = sums[3], plane[y + 1]
            for x in range(columns - 1):
                chequer = here[x] - here[x + 1] - below[x] + below[x + 1]
                noise[x] += chequer * chequer
        for term in range(7):
            count = bottom - top if term == 6 else max(used, 1)
            _row_means(sums[term], side, count, level, moments[term, block])


@numba.njit(nogil=True, cache=True, fastmath=_FAST, inline="always")
def _row_means(
    sums: np.ndarray, side: int, count: int, running: np.ndarray, means: np.ndarray
) -> None:
    scale = np.float32(1 / (count * side))
    running[:] = 0
    # Summing at every column and then picking is quicker than striding, which is not vectorised.
    for offset in range(side):
        shifted = sums[offset:]
        for x in range(len(shifted)):
            running[x] += shifted[x]
    for x in range(len(means)):
        means[x] = scale * running[np.uint64(x * side)]
    means[-1] *= side / (len(sums) - (len(means) - 1) * side)


@numba.njit(nogil=True, cache=True, fastmath=_FAST)
def _blur(planes: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    _, rows, columns = planes.shape
    reach = len(weights) - 1
    padded = np.empty(columns + 2 * reach, np.float32)
    line = padded[reach : reach + columns]
    for index in range(len(planes)):
        plane = planes[index]
        for y in range(rows):
            here, out = plane[y], result[index, y]
            for x in range(columns):
                line[x] = weights[0] * here[x]
            for k in range(1, reach + 1):
                above, below = plane[max(y - k, 0)], plane[min(y + k, rows - 1)]
                _add_pair(line, above, weights[k], below, weights[k])
            for k in range(reach):
                padded[k], padded[reach + columns + k] = line[0], line[-1]
            for x in range(columns):
                out[x] = weights[0] * line[x]
            for k in range(1, reach + 1):
                _add_pair(out, padded[reach + k :], weights[k], padded[reach - k :], weights[k])
