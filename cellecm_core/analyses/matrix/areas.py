"""Areas on an ROI's lattice of patches: territories, and signed distances to their boundary."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cellecm_core.graph.patches import Lattice
from cellecm_core.graph.tiles import MOST_PATCHES
from cellecm_core.stats.distance_transform import distances_to
from cellecm_core.stats.orientation import blurred
from cellecm_core.study import Study
from cellecm_core.study.outline import Outline

FEWEST_CELLS = 5
# Against empty space, a territory ends where its cells thin out to this share of their usual
# density.
_THINNEST = 0.4
_LEAST_MATRIX = 0.15
_TANGENT_UM = 8


@dataclass(frozen=True)
class Grid:
    """Square patches over an ROI; those of the graph where it has an image.

    kept: what regions leave of the ROI. Like the ROI's edge, its edge is no boundary.
    """

    bounds_um: tuple[float, float, float, float]
    side_um: float
    shape: tuple[int, int]
    kept: Outline | None = None

    @classmethod
    def of(cls, study: Study, roi: str, patch_size_um: float) -> Self:
        left, top, right, bottom = bounds = study.bounds_um(roi)
        if roi in study.images:
            lattice = Lattice.of(study, roi, patch_size_um)
            return cls(bounds, lattice.side_um, lattice.shape, lattice.kept)
        rows, columns = (math.ceil(n / patch_size_um) for n in (bottom - top, right - left))
        return cls(bounds, patch_size_um, (rows, columns), study.kept.get(roi))

    @cached_property
    def is_kept(self) -> np.ndarray:
        """(row, column)."""
        if not self.kept:
            return np.broadcast_to(True, self.shape)
        left, top, right, bottom = self.bounds_um
        y, x = (self.side_um * np.arange(count) for count in self.shape)
        x, y = (
            (first + np.minimum(first + self.side_um, end)) / 2
            for first, end in ((left + x, right), (top + y, bottom))
        )
        return self.kept.grid(x, y)

    @property
    def fits(self) -> bool:
        return math.prod(self.shape) <= MOST_PATCHES

    def patch_of(self, xy_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each point."""
        x, y = ((xy_um - self.bounds_um[:2]) / self.side_um).T
        rows, columns = self.shape
        return y.clip(0, rows - 1).astype(int), x.clip(0, columns - 1).astype(int)

    def centres_um(self, mask: np.ndarray | None = None) -> np.ndarray:
        """(patch, 2) of all patches or of the masked ones, row by row."""
        places = np.argwhere(np.ones(self.shape, bool) if mask is None else mask)[:, ::-1]
        return (places + 0.5) * self.side_um + self.bounds_um[:2]

    def axes_um(self) -> list[np.ndarray]:
        """The x of each column's centre, and the y of each row's."""
        sides = zip(self.shape[::-1], self.bounds_um[:2], strict=True)
        return [(np.arange(count) + 0.5) * self.side_um + first for count, first in sides]

    def band_centres_um(self, rows: slice) -> np.ndarray:
        """(row, column, 2)."""
        x, y = self.axes_um()
        return np.stack(np.meshgrid(x, y[rows]), axis=-1)

    def areas_um2(self, rows: slice = slice(None)) -> np.ndarray:
        """(row, column). The last row and column end with the ROI."""
        left, top, right, bottom = self.bounds_um
        heights, widths = (
            np.minimum(length - self.side_um * np.arange(count), self.side_um)
            for length, count in zip((bottom - top, right - left), self.shape, strict=True)
        )
        return np.outer(heights[rows], widths)


def territory(
    grid: Grid,
    own_xy: np.ndarray,
    other_xy: np.ndarray,
    smooth_um: float,
    matrix: np.ndarray | None,
) -> np.ndarray:
    """(row, column) where the own cells outnumber the others.

    An island with hardly any own cells is dropped, and a hole with hardly any others and little
    of the `matrix` mask is filled. So neither a stray cell, a lumen nor glass makes a boundary.
    """
    if len(own_xy) < FEWEST_CELLS:
        return np.zeros(grid.shape, bool)
    own, other = (np.ravel_multi_index(grid.patch_of(xy), grid.shape) for xy in (own_xy, other_xy))
    counts = np.zeros((2, math.prod(grid.shape)), np.float32)
    for plane, cells in zip(counts, (own, other), strict=True):
        np.add.at(plane, cells, np.float32(1))
    sigma, kept = smooth_um / grid.side_um, grid.is_kept
    planes = counts.reshape(2, *grid.shape)
    planes = np.concatenate([planes, kept[None]]) if grid.kept else planes
    # Mirrored, the tissue goes on past the ROI's edge at the same density.
    pad = round(3 * sigma)
    mirrored = np.pad(planes, [(0, 0), *[(pad, pad)] * 2], "symmetric")
    smooth = blurred(mirrored, sigma)[:, pad:, pad:][:, : grid.shape[0], : grid.shape[1]]
    density, rival = smooth[:2] / np.maximum(smooth[2], 1e-3) if grid.kept else smooth
    mask = (density > rival) & (density > _THINNEST * np.median(density.ravel()[own]))
    mask = _peopled(mask & kept, own, None)
    return kept & ~_peopled(kept & ~mask, other, matrix) if mask.any() else mask


def _peopled(mask: np.ndarray, cells: np.ndarray, matrix: np.ndarray | None) -> np.ndarray:
    """The connected parts of the mask that hold enough of these cells, or of the matrix."""
    from scipy.ndimage import label

    parts, count = label(mask)
    kept = np.bincount(parts.ravel()[cells], minlength=count + 1) >= FEWEST_CELLS
    if matrix is not None:
        sizes = np.bincount(parts.ravel())
        kept |= np.bincount(parts[matrix], minlength=count + 1) > _LEAST_MATRIX * sizes
    return kept[parts] & mask


def distance_from(mask: np.ndarray, side_um: float) -> np.ndarray:
    """float32 (row, column) from each patch's centre to the masked area; below 0 within it."""
    field = distances_to(mask)
    field -= 0.5
    field *= side_um
    return field


def signed_distance(mask: np.ndarray, side_um: float, kept: Any = np.True_) -> np.ndarray:
    """Negative inside, and NaN beyond the `kept` patches. Their edge and the ROI's are no
    boundary, so without any other all is NaN.
    """
    others = kept & ~mask
    if not (mask.any() and others.any()):
        return np.full(mask.shape, np.nan, np.float32)
    field = np.where(mask, -distance_from(others, side_um), distance_from(mask, side_um))
    return np.where(kept, field, np.float32(np.nan))


def rim_of(mask: np.ndarray) -> np.ndarray:
    """The masked patches that share a side with an unmasked one."""
    around = np.pad(mask, 1, constant_values=True)
    return mask & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])


def edge_of(signed_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mask of all that is not known to be outside, and the inside patches at its rim."""
    not_outside = ~(signed_um >= 0)
    return not_outside, rim_of(not_outside) & (signed_um < 0)


def point_distances(grid: Grid, mask: np.ndarray, xy_um: np.ndarray) -> np.ndarray:
    """(point,) signed distance to the outline of the masked patches."""
    from scipy.spatial import KDTree

    found = np.full(len(xy_um), np.nan)
    others, patches = grid.is_kept & ~mask, grid.patch_of(xy_um)
    if not (mask.any() and others.any()):
        return found
    inside = mask[patches]
    if (astride := ~grid.is_kept[patches]).any():  # In a region, on a patch that is mostly not.
        rim = rim_of(grid.is_kept)
        inside[astride] = mask[rim][KDTree(grid.centres_um(rim)).query(xy_um[astride])[1]]
    for own, across, sign in ((inside, others, -1), (~inside, mask, 1)):
        centres = grid.centres_um(rim_of(across))
        # The nearest square need not have the nearest centre.
        _, near = KDTree(centres).query(xy_um[own], list(range(1, min(6, len(centres)) + 1)))
        apart = np.maximum(np.abs(centres[near] - xy_um[own, None]) - grid.side_um / 2, 0)
        found[own] = sign * np.hypot(apart[..., 0], apart[..., 1]).min(axis=1)
    return found


def tangent_deg(
    signed_um: np.ndarray, side_um: float, rows: slice, chosen: np.ndarray
) -> np.ndarray:
    """At the `chosen` patches of these rows, the direction of the nearest boundary; NaN midway
    between two.
    """
    if min(signed_um.shape) < 2:
        return np.full(np.count_nonzero(chosen), np.nan)
    sigma = max(_TANGENT_UM / side_um, 1)
    margin = round(3 * sigma) + 1
    first = max(rows.start - margin, 0)
    slopes = np.nan_to_num(np.gradient(signed_um[first : rows.stop + margin], side_um))
    down, right = (
        one[rows.start - first : rows.stop - first][chosen] for one in blurred(slopes, sigma)
    )
    angle = (np.degrees(np.arctan2(-down, right)) + 90) % 180
    return np.where(np.hypot(down, right) > 0.5, angle, np.nan)
