"""TIFF and OME-TIFF images, opened by their header and decoded on demand."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from cellecm_core.engine.digests import digest_of, file_digest, file_stamp
from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits
from cellecm_core.io.findings import damaged
from cellecm_core.io.tiff_pixels import Level, geometry_of, in_segments, levels_of, opened
from cellecm_core.study import RoiImage

# tifffile logs damage and carries on; here it becomes one message that names the file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

# Deflate reaches about 1,000 to 1, on an image that is entirely blank.
_LARGE_BYTES, _BEST_COMPRESSION = 1_000_000_000, 5_000
_PHOTOGRAPH = re.compile(r"(slide )?(label|macro|overview|thumbnail|preview)( image)?", re.I)
_UM_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ("µm", "\u03bcm", "um", "micron", "microns", "\\u00B5m"), 1.0
)


@dataclass(frozen=True)
class TiffHeader:
    """One image of a file. `planes` has each channel's (series, position in it).

    names: the channel names that the file holds, if any.
    origin_um: where the top left corner lies on the slide, in an inForm or qptiff file.
    is_extra: a picture of the slide's label, or a smaller copy of an earlier image.
    """

    shape: tuple[int, int]
    planes: tuple[tuple[int, int], ...]
    names: tuple[str, ...] = ()
    pixel_size_um: float | None = None
    origin_um: tuple[float, float] | None = None
    is_extra: bool = False


@dataclass(frozen=True, eq=False)
class TiffImage(RoiImage):
    """Each channel has its file and its (series, position): a stack, or one file per channel."""

    paths: tuple[Path, ...]
    planes: tuple[tuple[int, int], ...]

    def read(self, channels: Sequence[str]) -> np.ndarray:
        return self.read_rows(channels, 0, self.shape[0])

    @cached_property
    def band_rows(self) -> int:
        """Rows per tile or strip; 0 where a part costs as much to decode as the whole."""
        level = self._levels(0)[0]
        return level.tile_shape[0] if level.in_parts else 0

    @cached_property
    def level_shapes(self) -> tuple[tuple[int, int], ...]:
        by_level = zip(*map(self._levels, range(len(self.channels))), strict=False)
        shapes = ({level.geometry.shape for level in levels} for levels in by_level)
        return tuple(one.pop() for one in takewhile(lambda one: len(one) == 1, shapes))

    def read_rows(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        return self._window(channels, slice(start, stop), slice(None), 0, keep=False)

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        return self._window(channels, rows, columns, level, keep=True)

    def _window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int, *, keep: bool
    ) -> np.ndarray:
        indices = [self.channels.index(name) for name in channels]
        stored = [self._levels(index)[level] for index in indices]
        height, width = stored[0].geometry.shape
        down, across = range(height)[rows], range(width)[columns]
        dtype = np.result_type(*{one.dtype for one in stored})
        window = np.empty((len(indices), len(down), len(across)), dtype)
        for plane, index, one in zip(window, indices, stored, strict=True):
            if plane.size:
                one.fill(plane, self.planes[index][1], down.start, across.start, keep)
        return window

    def _levels(self, index: int) -> list[Level]:
        path, series = self.paths[index], self.planes[index][0]
        found = levels_of(path)[series:]
        if not found or found[0][0].geometry.shape != self.shape:
            raise InputError(f"{path} has changed in size. Open the study again.")
        return found[0]

    def digest(self, channels: Sequence[str]) -> str:
        indices = [self.channels.index(name) for name in channels]
        files = {path: file_digest(path) for path in {self.paths[index] for index in indices}}
        return digest_of([(files[self.paths[index]], self.planes[index]) for index in indices])


def tiff_headers(path: Path) -> tuple[TiffHeader, ...]:
    """A header for each image in the file; only OME-TIFF has more than one."""
    return _headers(path, file_stamp(path))


@lru_cache(maxsize=limits.MOST_FILES)
def _headers(path: Path, stamp: tuple[int, int, int]) -> tuple[TiffHeader, ...]:
    with opened(path) as tiff:
        first = tiff.pages.first
        limits.check_image_size(path, 1, (first.imagelength, first.imagewidth))
        geometries = [geometry_of(path, series) for series in tiff.series]
        for series, geometry in zip(tiff.series, geometries, strict=True):
            limits.check_image_size(path, geometry.planes, geometry.shape)
            if _end_byte(series) > stamp[0]:
                raise damaged(path, "it ends before its pixels do")
            _check_decodable(path, series, stamp[0])
        planes = [[(n, at) for at in range(one.planes)] for n, one in enumerate(geometries)]
        shapes = [one.shape for one in geometries]
        if tiff.is_ome:
            headers: list[TiffHeader] = []
            images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
            for n, pixels in enumerate(images[: len(planes)]):
                facts = _ome_facts(path, pixels, len(planes[n]))
                header = TiffHeader(shapes[n], tuple(planes[n]), *facts)
                if n == 0 or geometries[n].samples == 1:
                    extra = _is_extra(tiff.series[n], header, headers)
                    headers.append(replace(header, is_extra=extra))
            return tuple(headers)
        same = tuple(one for n, many in enumerate(planes) if shapes[n] == shapes[0] for one in many)
        return (TiffHeader(shapes[0], same, *_other_facts(tiff, len(same)), _origin_um(tiff)),)


def _is_extra(series: Any, header: TiffHeader, earlier: list[TiffHeader]) -> bool:
    """Slide scanners add colour photographs, and Bio-Formats may list each level as an image."""
    is_colour = series.keyframe.photometric in (
        tifffile.PHOTOMETRIC.RGB,
        tifffile.PHOTOMETRIC.YCBCR,
    )
    if _PHOTOGRAPH.fullmatch(series.name) or (is_colour and earlier):
        return True
    full = next((one for one in reversed(earlier) if not one.is_extra), None)
    if full is None or len(full.planes) != len(header.planes):
        return False
    factor = round(full.shape[1] / header.shape[1])
    shrunk = factor > 1 and all(
        abs(whole / factor - own) <= 1 for whole, own in zip(full.shape, header.shape, strict=True)
    )
    # Another field, that happens to be half as large, has pixels of the same size.
    same_pixels = header.pixel_size_um and header.pixel_size_um == full.pixel_size_um
    return shrunk and (not same_pixels or bool(re.search("resolution|level", series.name, re.I)))


def _origin_um(tiff: Any) -> tuple[float, float] | None:
    page = tiff.pages.first
    x, y = (page.tags.valueof(f"{axis}Position") for axis in "XY")
    if not (tiff.is_qpi and x and y and page.resolutionunit == tifffile.RESUNIT.CENTIMETER):
        return None
    return _UM_PER_UNIT["cm"] * x[0] / (x[1] or 1), _UM_PER_UNIT["cm"] * y[0] / (y[1] or 1)


def _check_decodable(path: Path, series: Any, file_bytes: int) -> None:
    """A header can claim any size, and the memory is allocated before the pixels prove it wrong."""
    if series.nbytes > max(_LARGE_BYTES, _BEST_COMPRESSION * file_bytes):
        claim = " x ".join(f"{size:,}" for size in series.shape)
        raise damaged(path, f"it claims {claim} pixels in {file_bytes:,} bytes")
    if series.dataoffset is None:
        in_parts = in_segments(series, geometry_of(path, series))
        piece = math.prod(series.keyframe.chunks) if in_parts else series.size
        limits.check_memory(path, piece * series.dtype.itemsize, "Save it as a tiled TIFF.")


def _end_byte(series: Any) -> float:
    if series.dataoffset is not None:
        return series.dataoffset + series.nbytes
    last = series.pages[-1]
    return math.inf if last is None else max(np.add(last.dataoffsets, last.databytecounts))


def _ome_facts(path: Path, pixels: Any, count: int) -> tuple[tuple[str, ...], float | None]:
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    width, height = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * _UM_PER_UNIT.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    if width and height and not math.isclose(width, height, rel_tol=0.01):
        raise InputError(f"{path} has pixels of {width:g} x {height:g} µm. Resample it to squares.")
    return names if len(names) == count and all(names) else (), width or None


def _other_facts(tiff: Any, count: int) -> tuple[tuple[str, ...], float | None]:
    """Resolution tags count only where a microscope or ImageJ set them: most are a print size."""
    names, unit = [], ""
    if tiff.is_imagej:
        names, unit = tiff.imagej_metadata.get("Labels", []), tiff.imagej_metadata.get("unit", "")
    elif tiff.is_qpi:
        notes = [ElementTree.fromstring(page.aspage().description) for page in tiff.series[0].pages]
        names = [note.findtext("Biomarker") or note.findtext("Name", "") for note in notes]
        unit = "cm" if tiff.pages.first.resolutionunit == tifffile.RESUNIT.CENTIMETER else ""
    size = _UM_PER_UNIT.get(unit, 0) / (tiff.pages.first.resolution[0] or math.inf)
    named = isinstance(names, list) and len(names) == count and all(names)
    return tuple(names) if named else (), size or None
