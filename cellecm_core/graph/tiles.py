"""Working through a whole slide in tiles with a margin, or in a sample of them."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.study import Study
from cellecm_core.study.outline import UM2_PER_MM2

R = TypeVar("R")
Bounds = tuple[float, float, float, float]

TILE_UM = 2000.0
BAND_PATCHES = 500_000
SLIDE_MM2 = 20.0
_FEWEST_SLIDE_CELLS = 10_000
MOST_PATCHES = 50_000_000


@dataclass(frozen=True)
class Tile:
    """In µm. It holds its left and top edge, but not the other two."""

    left: float
    top: float
    right: float
    bottom: float

    def grown(self, margin_um: float) -> "Tile":
        left, top, right, bottom = self.left, self.top, self.right, self.bottom
        return Tile(left - margin_um, top - margin_um, right + margin_um, bottom + margin_um)

    def within(self, bounds_um: Bounds) -> Bounds:
        """(left, top, right, bottom) of its part of an ROI."""
        own = np.reshape([self.left, self.top, self.right, self.bottom], (2, 2))
        (left, top), (right, bottom) = own.clip(bounds_um[:2], bounds_um[2:]).tolist()
        return left, top, right, bottom

    def holds(self, xy_um: np.ndarray) -> np.ndarray:
        x, y = xy_um.T
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)

    def points(self, xy_um: np.ndarray) -> np.ndarray:
        """Indices of those that it holds. They must be sorted by y, as cells and ECM nodes are."""
        first, stop = row_range(xy_um, self.top, self.bottom)
        return first + np.flatnonzero(self.holds(xy_um[first:stop]))


EVERYWHERE = Tile(-math.inf, -math.inf, math.inf, math.inf)


def row_range(xy_um: np.ndarray, top_um: float, bottom_um: float) -> tuple[int, int]:
    """Where the points from `top_um` to before `bottom_um` start and stop, if sorted by y."""
    first, stop = np.searchsorted(xy_um[:, 1], [top_um, bottom_um])
    return int(first), int(stop)


def tiles_of(bounds_um: Bounds, side_um: float = 0) -> list[Tile]:
    """Equal tiles of at most `side_um`, or else `TILE_UM`, row by row. The outer ones go on for
    ever, so that each point has one even if it lies off the image.
    """
    left, top, right, bottom = bounds_um

    def spans(low: float, high: float) -> list[tuple[float, float]]:
        cuts = np.linspace(low, high, 1 + math.ceil((high - low) / (side_um or TILE_UM)))
        return list(pairwise([-math.inf, *cuts[1:-1].tolist(), math.inf]))

    pairs = product(spans(top, bottom), spans(left, right))
    return [Tile(x[0], y[0], x[1], y[1]) for y, x in pairs]


def row_bands(shape: tuple[int, ...]) -> list[slice]:
    """The rows of a (…, row, column) lattice, in bands that are small enough to work on."""
    rows, height = shape[-2], max(1, BAND_PATCHES // shape[-1])
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def sampled_tiles(tiles: Sequence[Tile], count: int, seed: int, roi: str) -> list[Tile]:
    """At most `count`: one at random from each of as many equal runs, so that they are spread."""
    if len(tiles) <= count:
        return list(tiles)
    rng = np.random.default_rng([seed, zlib.crc32(roi.encode())])
    cuts = np.linspace(0, len(tiles), count + 1).astype(int)
    return [tiles[place] for place in rng.integers(cuts[:-1], cuts[1:])]


def check_size(roi: str, shape: tuple[int, int]) -> None:
    """The one limit on an ROI. Its lattice of patches is checked before any image is read."""
    if (patches := math.prod(shape)) > MOST_PATCHES:
        raise InputError(
            f"ROI {roi} spans {patches:,} patches, and the limit is {MOST_PATCHES:,}. Choose a "
            "larger P_size, or check the pixel size."
        )


def area_um2(study: Study, roi: str) -> float:
    left, top, right, bottom = study.bounds_um(roi)
    return (right - left) * (bottom - top)


def is_slide(study: Study, roi: str) -> bool:
    is_heavy = roi in study.images or len(study.cell_xy_um(roi)) > _FEWEST_SLIDE_CELLS
    return is_heavy and area_um2(study, roi) > SLIDE_MM2 * UM2_PER_MM2


def map_rois(
    study: Study,
    work: Callable[[str], R],
    stage_name: str = "",
    rois: Sequence[str] | None = None,
    **options: Any,
) -> list[R]:
    """`map_tasks` over `rois`, or else all. Slides take turns, and their tiles share the cores."""
    rois = study.rois if rois is None else rois
    return map_tasks(work, rois, stage_name, alone=[is_slide(study, r) for r in rois], **options)
