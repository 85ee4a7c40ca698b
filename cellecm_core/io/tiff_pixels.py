"""Windows of a TIFF file's planes, decoding only the tiles or strips that they cover."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile
from cachetools import LRUCache, cached

from cellecm_core.engine.digests import file_stamp
from cellecm_core.engine.errors import InputError
from cellecm_core.io.findings import damaged, decoding
from cellecm_core.io.windows import fill_from_tiles, kept_tile

# tifffile holds about 100 bytes for each tile of a file, and a decoder as much as 2,000 tiles.
_KEPT_OFFSETS, _OFFSETS_PER_DECODER, _OFFSETS_PER_FILE = 1_000_000, 2_000, 20


@dataclass(frozen=True)
class Geometry:
    """`planes` counts every plane of a series; `samples` of them lie side by side in each pixel.

    axes: the letter and size of each axis over which the planes are counted, the slowest first.
    """

    planes: int
    shape: tuple[int, int]
    samples: int = 1
    axes: tuple[tuple[str, int], ...] = ()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    # These flags stop tifffile from opening other files that this one names.
    alone: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
    with decoding(path), tifffile.TiffFile(path, **alone) as tiff:
        yield tiff


def geometry_of(path: Path, series: Any) -> Geometry:
    sized = [(n, axis) for n, axis in zip(series.shape, series.axes, strict=True)]
    shape, axes = zip(*[(n, axis) for n, axis in sized if n > 1 or axis in "YX"], strict=True)
    if len(shape) == 2:
        return Geometry(1, shape)
    others = tuple((axis, n) for n, axis in zip(shape, axes, strict=True) if axis not in "YX")
    if len(shape) > 3:
        letters = "".join(axes)
        if "YX" not in letters or not re.fullmatch("[ZT]*[CS]?[ZT]*", letters.replace("YX", "")):
            raise InputError(
                f"{path} has the axes {letters} of sizes {shape}, and does not say which are "
                "channels and which focal planes. Save it as OME-TIFF, or export a projection."
            )
        at = letters.index("YX")
        planes, samples = math.prod(n for _, n in others), math.prod(shape[at + 2 :])
        return Geometry(planes, shape[at : at + 2], samples, others)
    if shape[2] == 1 and axes[0] == "Q":
        return Geometry(1, shape[:2])
    if axes[2] not in "YX" or (axes[0] == "Q" and 2 * shape[2] < min(shape[:2])):
        return Geometry(shape[2], shape[:2], shape[2])
    return Geometry(shape[0], shape[1:], 1, others)


def in_segments(series: Any, geometry: Geometry) -> bool:
    """Whether the file's pages are planes of the image, and so its tiles are parts of them."""
    return series.keyframe.shaped[1:] == (1, *geometry.shape, geometry.samples)


class Level:
    """Where the pixels of one series lie at one resolution. It keeps no file open."""

    def __init__(self, path: Path, series: Any, address: tuple[int, int]) -> None:
        self.path, self.address, self.geometry = path, address, geometry_of(path, series)
        self.dtype, self.data_offset = series.dtype, series.dataoffset
        self.stored_dtype = np.dtype(series.parent.byteorder + series.dtype.char)
        self.tile_shape, self.segments = self.geometry.shape, np.zeros((2, 0), np.int64)
        if self.data_offset is not None:
            self.tile_shape = 1, self.geometry.shape[1]
        elif in_segments(series, self.geometry):
            form = series.keyframe
            self.decode, self.jpeg_tables = form.decode, [page.jpegtables for page in series]
            tiles, strips = (form.tilelength, form.tilewidth), (form.rowsperstrip, form.imagewidth)
            self.tile_shape = tiles if form.is_tiled else strips
            self.segments = np.hstack([(page.dataoffsets, page.databytecounts) for page in series])

    @property
    def in_parts(self) -> bool:
        return self.data_offset is not None or self.segments.size > 0

    def fill(self, window: np.ndarray, position: int, top: int, left: int, keep: bool) -> None:
        """Writes a plane's pixels into `window`. `keep` holds its tiles for the next one."""
        layer, sample = divmod(position, self.geometry.samples)
        with decoding(self.path), self.path.open("rb") as file:
            if self.data_offset is not None:
                if self.geometry.samples == 1 and window.dtype == self.stored_dtype:
                    self._read_into(window, file, layer, top, left)
                else:
                    stored = np.empty((*window.shape, self.geometry.samples), self.stored_dtype)
                    self._read_into(stored, file, layer, top, left)
                    window[:] = stored[..., sample]
                return

            def tile_at(y: int, x: int) -> np.ndarray:
                decode = partial(self.tile, file, layer, y, x)
                return (kept_tile((self, layer, y, x), decode) if keep else decode())[..., sample]

            fill_from_tiles(window, (top, left), self.tile_shape, tile_at)

    def tile(self, file: IO[bytes], layer: int, y: int, x: int) -> np.ndarray:
        """(row, column, sample) of the tile whose corner is at (y, x)."""
        (rows, columns), (height, width) = self.geometry.shape, self.tile_shape
        if not self.in_parts:
            with opened(self.path) as tiff:
                whole = tiff.series[self.address[0]].levels[self.address[1]].asarray()
            return whole.reshape(-1, rows, columns, self.geometry.samples)[layer].copy()
        down, across = math.ceil(rows / height), math.ceil(columns / width)
        index = (layer * down + y // height) * across + x // width
        offset, length = self.segments[:, index].tolist()
        if not length:
            return np.zeros((height, width, self.geometry.samples), self.dtype)
        file.seek(offset)
        page, index = divmod(index, self.segments.shape[1] // len(self.jpeg_tables))
        return self.decode(file.read(length), index, jpegtables=self.jpeg_tables[page])[0][0]

    def _read_into(self, values: np.ndarray, file: Any, layer: int, top: int, left: int) -> None:
        rows, columns = self.geometry.shape
        runs = values.reshape(1 if values.shape[1] == columns else len(values), -1)
        for row, run in enumerate(runs, layer * rows + top):
            file.seek(self.data_offset + (row * columns + left) * values[0, 0].nbytes)
            if file.readinto(run) != run.nbytes:
                raise damaged(self.path, "it ends before its pixels do")


def levels_of(path: Path) -> list[list[Level]]:
    """For each series of the file, its full resolution and then each smaller copy."""
    return _levels(path, file_stamp(path))


def _offsets_in(levels: list[list[Level]]) -> int:
    tiles = sum(level.segments.shape[1] for series in levels for level in series)
    return min(tiles + (_OFFSETS_PER_DECODER if tiles else _OFFSETS_PER_FILE), _KEPT_OFFSETS)


@cached(LRUCache(_KEPT_OFFSETS, _offsets_in), lock=threading.Lock())
def _levels(path: Path, stamp: tuple[int, int, int]) -> list[list[Level]]:
    with opened(path) as tiff:
        return [
            [Level(path, level, (number, depth)) for depth, level in enumerate(series.levels)]
            for number, series in enumerate(tiff.series)
        ]
