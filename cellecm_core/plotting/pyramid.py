"""A window of an image at about the resolution that it is shown at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellecm_core.engine.cache import checkpoint
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.shelf import Shelf, put_away
from cellecm_core.graph.patches import BAND_PIXELS, block_means, channel_block_means
from cellecm_core.study import RoiImage

# A level at half size would take twice the disk, and the file itself is quick enough there.
_FIRST_FACTOR = 3
_SMALLEST_PIXELS = 4_000_000


@dataclass(frozen=True, eq=False)
class Window:
    """`edges_px` is the (left, top, right, bottom) that its planes cover, in the image's pixels."""

    planes: Sequence[np.ndarray]
    edges_px: tuple[float, float, float, float]


def read_reduced(
    image: RoiImage, channels: Sequence[str], edges_px: Sequence[float], most_step: float
) -> Window:
    """Means over blocks of at most `most_step` pixels a side, and of more than half that.

    They come from the file's pyramid. A whole slide without one gets one in the cache.
    """
    shapes, pyramids = image.level_shapes, []
    factors = [_factor(image.shape[1], columns) for _, columns in shapes]
    if math.prod(shapes[-1]) > BAND_PIXELS and most_step >= _FIRST_FACTOR:
        pyramids = [_cached_pyramid(image, name) for name in channels]
        factors = [int(factor) for factor in pyramids[0]]
        shapes = tuple(level.shape for level in pyramids[0].values())
    level = max((n for n, factor in enumerate(factors) if factor <= most_step), default=0)
    factor, (height, width) = factors[level], shapes[level]
    block = max(1, int(most_step / factor))
    left, top, right, bottom = edges_px
    rows, columns = (
        _span(low / factor, high / factor, block, length)
        for low, high, length in ((top, bottom, height), (left, right, width))
    )

    def plane(number: int) -> np.ndarray:
        if pyramids:
            return block_means(pyramids[number][str(factor)][rows, columns], block)
        return block_means(image.read_window([channels[number]], rows, columns, level)[0], block)

    if (rows.stop - rows.start, columns.stop - columns.start) == image.shape:
        planes = list(channel_block_means(image, channels, block))
    else:
        planes = map_tasks(plane, range(len(channels)))
    x, y, (down, across) = columns.start * factor, rows.start * factor, planes[0].shape
    return Window(planes, (x, y, x + across * block * factor, y + down * block * factor))


def _factor(whole: int, reduced: int) -> float:
    """A level's size was rounded, so a whole factor that explains it is the true one."""
    rounded = round(whole / reduced)
    return rounded if abs(whole / rounded - reduced) <= 1 else whole / reduced


def _span(low: float, high: float, block: int, length: int) -> slice:
    """In whole blocks from the image's corner, so that a picture does not change as it is moved."""
    start = int(min(max(low, 0), length - 1) // block) * block
    return slice(start, min(max(math.ceil(high / block) * block, start + block), length))


def _cached_pyramid(image: RoiImage, channel: str) -> Shelf:
    """One channel's levels by their factor, in the image's own number type."""

    def build() -> Shelf:
        dtype = image.read_window([channel], slice(0, 1), slice(0, 1)).dtype
        factor, levels = _FIRST_FACTOR, {}
        means = channel_block_means(image, [channel], factor)[0]
        while True:
            stored = means if dtype.kind == "f" else np.rint(means).astype(dtype)
            levels[str(factor)] = put_away(stored)
            if means.size <= _SMALLEST_PIXELS:
                return Shelf(levels)
            factor, means = 2 * factor, block_means(means, 2)

    return checkpoint("pyramid", 1, (image.digest([channel]), channel), build)
