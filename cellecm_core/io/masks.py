"""Measuring the objects of a label mask: centroid, area, spread and mean intensities."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.engine.cache import checkpoint
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.io import limits
from cellecm_core.study import RoiImage
from cellecm_core.study.names import distinct

GEOMETRY = ["roi", "cell_id", "x", "y", "area", "spread"]
_VERSION = 1
_BAND_PIXELS = 16_000_000


def measure_masks(masks: Mapping[str, RoiImage], images: Mapping[str, RoiImage]) -> pd.DataFrame:
    """A row per object: `GEOMETRY` in pixels, then its mean in each channel of its ROI's image.

    spread: the object's radius of gyration over that of a disc of its area; 1 for a round cell.
    """

    def identity(roi: str) -> list[object]:
        parts = [masks[roi], *([images[roi]] if roi in images else [])]
        return [roi, *((part.channels, part.digest(part.channels)) for part in parts)]

    def measure() -> pd.DataFrame:
        tables = map_tasks(lambda roi: _measure(roi, masks[roi], images.get(roi)), masks, "Masks")
        objects = pd.concat([one for one in tables if len(one)] or tables[:1], ignore_index=True)
        objects["roi"] = objects["roi"].astype("category")
        return objects

    return checkpoint("masks", _VERSION, map_tasks(identity, masks), measure)


def _measure(roi: str, mask: Any, image: Any) -> pd.DataFrame:
    channels = image.channels if image else ()
    rows, columns = mask.shape
    height = max(1, _BAND_PIXELS // columns)
    # Whole tiles, so that none is decoded twice; and one pass where parts cannot be read.
    tile = getattr(image or mask, "band_rows", 0) or rows
    height = -(-height // tile) * tile
    bands = [_band_sums(mask, image, start, start + height) for start in range(0, rows, height)]
    ids, sums = _summed(*(np.concatenate(part, axis=-1) for part in zip(*bands, strict=True)))
    limits.check_cell_count(mask.paths[0], len(ids))
    area = sums[0]
    x, y, squares, *means = sums[1:] / area
    spread = np.sqrt(np.maximum(squares - x * x - y * y, 0) * 2 * np.pi / area)
    values = [np.full(len(ids), roi, object), ids, x, y, area.astype(np.int64), spread, *means]
    return pd.DataFrame(dict(zip(distinct([*GEOMETRY, *channels]), values, strict=True)))


def _band_sums(mask: Any, image: Any, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Works on runs of equal labels along rows, of which there are far fewer than pixels."""
    labels = mask.read_rows(mask.channels, start, stop)[0]
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    ids = labels.ravel()[starts]
    if not (ids >= 0).all() or (ids.dtype.kind == "f" and (ids % 1).any()):
        raise InputError(
            f"{mask.paths[0]} holds values that are not whole numbers from 0 up. Export the label "
            "mask, not a probability map or a resized copy."
        )
    inside = ids != 0
    length = np.diff(starts, append=labels.size)[inside].astype(float)
    row, first = np.divmod(starts[inside], labels.shape[1])
    x, y = first + (length - 1) / 2, (row + start).astype(float)
    sums = [length, length * x, length * y, length * (x * x + y * y + (length**2 - 1) / 12)]
    for plane in _planes(image, start, stop) if image else ():
        sums.append(np.add.reduceat(plane.ravel(), starts, dtype=float)[inside])
    return _summed(ids[inside].astype(np.int64), sums)


def _planes(image: Any, start: int, stop: int) -> Iterable[np.ndarray]:
    if not getattr(image, "band_rows", 0):
        return image.read(image.channels)[:, start:stop]
    return (image.read_rows([name], start, stop)[0] for name in image.channels)


def _summed(ids: np.ndarray, values: Any) -> tuple[np.ndarray, np.ndarray]:
    codes, unique = pd.factorize(ids, sort=True)
    return unique, np.array([np.bincount(codes, one, len(unique)) for one in values], float)
