"""TIFF and OME-TIFF images, opened by their header and decoded on demand."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from cellecm_core.engine.digests import digest_of, file_digest, file_stamp
from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits, pipelines
from cellecm_core.io.findings import damaged
from cellecm_core.io.stacks import UM_PER_UNIT, square_pixel_um
from cellecm_core.io.tiff_pixels import Geometry, Level, geometry_of, in_segments, levels_of, opened
from cellecm_core.io.windows import WindowedImage

# tifffile logs damage and carries on; here it becomes one message that names the file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

# Deflate reaches about 1,000 to 1, on an image that is entirely blank.
_LARGE_BYTES, _BEST_COMPRESSION = 1_000_000_000, 5_000


@dataclass(frozen=True)
class TiffHeader:
    """One image of a file. `planes` has each channel's (series, position in it).

    names: the channel names that the file holds, if any.
    origin_um: where the top left corner lies on the slide, in an inForm or qptiff file.
    is_extra: a picture of the slide's label, or a smaller copy of an earlier image.
    counts, strides: how many (focal planes, time points) there are, and how far apart.
    as_focal_planes: the other reading of a file with one further axis, that it calls Z. Such
        planes are more often channels, and are taken for those unless there is a reason.
    """

    shape: tuple[int, int]
    planes: tuple[tuple[int, int], ...]
    names: tuple[str, ...] = ()
    pixel_size_um: float | None = None
    origin_um: tuple[float, float] | None = None
    is_extra: bool = False
    counts: tuple[int, int] = (1, 1)
    strides: tuple[int, int] = (0, 0)
    as_focal_planes: "TiffHeader | None" = None

    def planes_at(self, plane: int, time: int) -> tuple[tuple[int, int], ...]:
        offset = plane * self.strides[0] + time * self.strides[1]
        return tuple((series, position + offset) for series, position in self.planes)


@dataclass(frozen=True, eq=False)
class TiffImage(WindowedImage):
    """Each channel has its file and its (series, position): a stack, or one file per channel."""

    planes: tuple[tuple[int, int], ...]

    @cached_property
    def band_rows(self) -> int:
        level = self._levels(0)[0]
        return level.tile_shape[0] if level.in_parts else 0

    @cached_property
    def level_shapes(self) -> tuple[tuple[int, int], ...]:
        by_level = zip(*map(self._levels, range(len(self.channels))), strict=False)
        shapes = ({level.geometry.shape for level in levels} for levels in by_level)
        return tuple(one.pop() for one in takewhile(lambda one: len(one) == 1, shapes))

    def window(
        self, channels: Sequence[str], rows: range, columns: range, level: int, keep: bool
    ) -> np.ndarray:
        indices = [self.channels.index(name) for name in channels]
        stored = [self._levels(index)[level] for index in indices]
        dtype = np.result_type(*{one.dtype for one in stored})
        window = np.empty((len(indices), len(rows), len(columns)), dtype)
        for plane, index, one in zip(window, indices, stored, strict=True):
            if plane.size:
                one.fill(plane, self.planes[index][1], rows.start, columns.start, keep)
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
            channels, counts, _ = _stack(geometry)
            limits.check_image_size(path, len(channels), geometry.shape)
            limits.check_plane_count(path, counts[0])
            if _end_byte(series) > stamp[0]:
                raise damaged(path, "it ends before its pixels do")
            _check_decodable(path, series, stamp[0])
        found = [_bare_header(number, one) for number, one in enumerate(geometries)]
        if tiff.is_ome:
            headers: list[TiffHeader] = []
            images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
            for n, pixels in enumerate(images[: len(found)]):
                header = _with_ome_facts(path, found[n], pixels)
                if n == 0 or geometries[n].samples == 1:
                    extra = _is_extra(tiff.series[n], header, headers)
                    headers.append(replace(header, is_extra=extra))
            return tuple(headers)
        form = attrgetter("shape", "counts", "strides")
        same = tuple(plane for one in found if form(one) == form(found[0]) for plane in one.planes)
        names, size_um = _other_facts(tiff, len(same))
        facts = {"names": names, "pixel_size_um": size_um, "origin_um": _origin_um(tiff)}
        return (replace(found[0], planes=same, **facts),)  # type: ignore[arg-type]


def _stack(geometry: Geometry) -> tuple[range, Any, Any]:
    """The positions of the channels, and the `counts` and `strides` of a header."""
    if len(geometry.axes) < 2:
        return range(geometry.planes), (1, 1), (0, 0)
    sizes = {axis.replace("S", "C"): size for axis, size in geometry.axes}
    strides = {axis: math.prod([*sizes.values()][n + 1 :]) for n, axis in enumerate(sizes)}
    step = strides.get("C", 1)
    counts, steps = zip(*((sizes.get(axis, 1), strides.get(axis, 0)) for axis in "ZT"), strict=True)
    return range(0, sizes.get("C", 1) * step, step), counts, steps


def _bare_header(series: int, geometry: Geometry) -> TiffHeader:
    channels, counts, strides = _stack(geometry)
    planes = tuple((series, position) for position in channels)
    header = TiffHeader(geometry.shape, planes, counts=counts, strides=strides)
    if geometry.axes != (("Z", geometry.planes),):
        return header
    deep = replace(header, planes=planes[:1], counts=(geometry.planes, 1), strides=(1, 0))
    return replace(header, as_focal_planes=deep)


def _is_extra(series: Any, header: TiffHeader, earlier: list[TiffHeader]) -> bool:
    """Slide scanners add colour photographs, and Bio-Formats may list each level as an image."""
    is_colour = series.keyframe.photometric in (
        tifffile.PHOTOMETRIC.RGB,
        tifffile.PHOTOMETRIC.YCBCR,
    )
    if pipelines.is_photograph(series.name) or (is_colour and earlier):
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
    return UM_PER_UNIT["cm"] * x[0] / (x[1] or 1), UM_PER_UNIT["cm"] * y[0] / (y[1] or 1)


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


def _with_ome_facts(path: Path, header: TiffHeader, pixels: Any) -> TiffHeader:
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    width, height = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * UM_PER_UNIT.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    return replace(
        header,
        names=names if len(names) == len(header.planes) and all(names) else (),
        pixel_size_um=square_pixel_um(path, width, height),
        as_focal_planes=header.as_focal_planes
        and _with_ome_facts(path, header.as_focal_planes, pixels),
    )


def _other_facts(tiff: Any, count: int) -> tuple[tuple[str, ...], float | None]:
    """Resolution tags count only where a microscope or ImageJ set them: most are a print size."""
    names, unit = [], ""
    if tiff.is_imagej:
        names, unit = tiff.imagej_metadata.get("Labels", []), tiff.imagej_metadata.get("unit", "")
    elif tiff.is_qpi:
        notes = [ElementTree.fromstring(page.aspage().description) for page in tiff.series[0].pages]
        names = [note.findtext("Biomarker") or note.findtext("Name", "") for note in notes]
        unit = "cm" if tiff.pages.first.resolutionunit == tifffile.RESUNIT.CENTIMETER else ""
    size = UM_PER_UNIT.get(unit, 0) / (tiff.pages.first.resolution[0] or math.inf)
    named = isinstance(names, list) and len(names) == count and all(names)
    return tuple(names) if named else (), size or None
