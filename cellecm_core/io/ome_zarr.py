"""OME-Zarr 0.4 and 0.5 images and their labels, opened by their metadata and read by window."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.folders import content_digest, files_under, folder_stamp
from cellecm_core.io import limits, pipelines, stores
from cellecm_core.io.findings import damaged, decoding
from cellecm_core.io.stacks import UM_PER_UNIT, square_pixel_um
from cellecm_core.io.windows import WindowedImage, fill_from_tiles, kept_tile

_AXIS_OF_TYPE = {"channel": "c", "time": "t"}
_LARGEST_KEPT_PX = 2048


@dataclass(frozen=True)
class ZarrLevel:
    """One array. `scale` and `shift` take its (row, column) to the store's own space."""

    folder: Path
    shape: tuple[int, int]
    scale: tuple[float, float]
    shift: tuple[float, float]


@dataclass(frozen=True)
class ZarrHeader:
    """axes: a letter of tczyx for each dimension. counts: (focal planes, time points)."""

    group: Path
    axes: str
    levels: tuple[ZarrLevel, ...]
    channel_count: int
    counts: tuple[int, int]
    names: tuple[str, ...]
    pixel_size_um: float | None

    def image(self, names: tuple[str, ...], plane: int, time: int) -> "ZarrImage":
        paths = (self.group,) * len(names)
        return ZarrImage(names, self.levels[0].shape, paths, self.axes, self.levels, plane, time)


@dataclass(frozen=True, eq=False)
class ZarrImage(WindowedImage):
    axes: str
    levels: tuple[ZarrLevel, ...]
    plane: int
    time: int

    @cached_property
    def band_rows(self) -> int:
        return self._array(0)[0].chunks[self.axes.index("y")]

    @property
    def level_shapes(self) -> tuple[tuple[int, int], ...]:
        return tuple(level.shape for level in self.levels)

    def window(
        self, channels: Sequence[str], rows: range, columns: range, level: int, keep: bool
    ) -> np.ndarray:
        array, stamp = self._array(level)
        numbers = [self.channels.index(name) for name in channels]
        height, width = (min(array.chunks[self.axes.index(one)], _LARGEST_KEPT_PX) for one in "yx")

        def read(numbers: list[int], rows: range, columns: range) -> np.ndarray:
            spans = {"y": slice(rows.start, rows.stop), "x": slice(columns.start, columns.stop)}
            at = {"t": self.time, "c": numbers, "z": self.plane} | spans
            with decoding(self.levels[level].folder):
                values = array.oindex[tuple(at[axis] for axis in self.axes)]
            left = [axis for axis in self.axes if axis in "cyx"]
            values = values.transpose([left.index(axis) for axis in "cyx" if axis in left])
            return values.reshape(len(numbers), *values.shape[-2:])

        def tile(number: int, y: int, x: int) -> np.ndarray:
            decode = partial(read, [number], range(y, y + height), range(x, x + width))
            return kept_tile((stamp, self.plane, self.time, number, y, x), decode)[0]

        native = array.dtype.newbyteorder("=")
        if not keep and rows and columns:
            return np.ascontiguousarray(read(numbers, rows, columns), native)
        window = np.empty((len(numbers), len(rows), len(columns)), native)
        for plane, number in zip(window, numbers, strict=True):
            fill_from_tiles(
                plane, (rows.start, columns.start), (height, width), partial(tile, number)
            )
        return window

    def digest(self, channels: Sequence[str]) -> str:
        numbers = [self.channels.index(name) for name in channels]
        with decoding(folder := self.levels[0].folder):
            return digest_of(content_digest(folder), numbers, self.plane, self.time)

    def _array(self, level: int) -> tuple[Any, int]:
        with decoding(folder := self.levels[level].folder):
            array = _opened(self.paths[0], folder, stamp := folder_stamp(folder))
            if _plane_shape(array, self.axes) != self.levels[level].shape:
                raise InputError(f"{folder} has changed in size. Open the study again.")
        return array, stamp


def images_in(store: Path, stem: str) -> dict[str, Path]:
    """The groups that are images, by ROI: a plate's fields, or a converted file's series."""
    with decoding(store):
        facts = stores.attributes(store)
        if "multiscales" in facts:
            return {stem: store}
        parts = facts.get("plate", {}).get("wells") or facts.get("well", {}).get("images") or []
        groups = {part["path"].replace("/", ""): store / part["path"] for part in parts}
        if not groups:
            series = takewhile(stores.is_group, (store / str(number) for number in count()))
            scans = [group for group in series if not pipelines.is_photograph(_title(group))]
            groups = {str(number): group for number, group in enumerate(scans, 1)}
        named = len(groups) > 1 or "plate" in facts
        found: dict[str, Path] = {}
        for name, group in groups.items():
            found |= images_in(group, f"{stem}_{name}" if named else stem) if group != store else {}
        return found


def labels_in(image: Path) -> dict[str, Path]:
    with decoding(image):
        names = stores.attributes(image / "labels").get("labels", [])
        return {name: image / "labels" / name for name in names}


def zarr_header(group: Path) -> ZarrHeader:
    with decoding(group):
        facts = stores.attributes(group)
        pyramid = facts["multiscales"][0]
        listed = pyramid.get("axes", "tczyx")  # Versions before 0.4 name them or imply them.
        listed = [one if isinstance(one, dict) else {"name": one} for one in listed]
        axes = "".join(_AXIS_OF_TYPE.get(one.get("type"), one["name"].lower()) for one in listed)
        if not {"y", "x"} <= set(axes) <= set("tczyx") or len(set(axes)) != len(listed):
            given = ", ".join(one["name"] for one in listed)
            raise InputError(f"{group} has the axes {given}. Export it with t, c, z, y and x only.")
        # SpatialData's lead to named systems, in no stated unit, and are its library's to read.
        common = [
            one for one in pyramid.get("coordinateTransformations", []) if "output" not in one
        ]
        folders = [group / dataset["path"] for dataset in pyramid["datasets"]]
        arrays = [_opened(group, folder, folder_stamp(folder)) for folder in folders]
        sizes = [dict(zip(axes, array.shape, strict=True)) for array in arrays]
        channels, depth, duration = (sizes[0].get(axis, 1) for axis in "czt")
        limits.check_image_size(group, channels, _plane_shape(arrays[0], axes))
        limits.check_plane_count(group, depth)
        levels = []
        for folder, array, dataset in zip(folders, arrays, pyramid["datasets"], strict=True):
            # A level that has fewer focal planes is no smaller copy of any one of them.
            if any(array.shape[n] != arrays[0].shape[n] for n, a in enumerate(axes) if a in "czt"):
                break
            chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
            limits.check_memory(folder, chunk_bytes, "Write it with smaller chunks.")
            steps = [*dataset.get("coordinateTransformations", []), *common]
            levels.append(ZarrLevel(folder, _plane_shape(array, axes), *_placement(steps, axes)))
        if arrays[0].dtype.kind not in "biuf":
            raise damaged(group, f"its pixels are of the type {arrays[0].dtype}")
        names = [str(one.get("label", "")) for one in facts.get("omero", {}).get("channels", [])]
        height, width = (
            size * UM_PER_UNIT.get(listed[axes.index(axis)].get("unit"), 0)
            for axis, size in zip("yx", levels[0].scale, strict=True)
        )
        return ZarrHeader(
            group,
            axes,
            tuple(levels),
            channels,
            (depth, duration),
            tuple(names) if len(names) == channels and all(names) else (),
            square_pixel_um(group, width, height),
        )


def require_chunks(header: ZarrHeader) -> None:
    """Zarr reads a missing chunk as blank, so a copy without its pixels would pass for an image."""
    names = (entry.name for entry in files_under(header.levels[0].folder))
    if all(name.startswith((".", "zarr.json")) for name in names):
        raise damaged(header.group, "it holds no pixels")


def labels_for(labels: ZarrHeader, image: ZarrLevel) -> tuple[ZarrHeader, np.ndarray]:
    """From the level that fits the image best, and the matrix from the image's pixels to its."""
    shapes = [level.shape for level in labels.levels]
    if image.shape in shapes:
        labels = replace(labels, levels=labels.levels[shapes.index(image.shape) :])
    own = labels.levels[0]
    ratio = np.divide(image.scale, own.scale)
    offset = np.subtract(image.shift, own.shift) / own.scale
    if own.shape == image.shape and not (offset.any() and np.allclose(ratio, 1)):
        return labels, np.eye(3)
    if own.shape != image.shape and np.allclose(ratio, 1) and not offset.any():
        raise InputError(
            f"{labels.group} differs from its image in size, but not in scale or position. Write "
            "the labels again at the image's size."
        )
    # Most writers give a coarser grid no shift of half a pixel, and mean that corners coincide.
    offset = offset if offset.any() else (ratio - 1) / 2
    return labels, np.array([[ratio[0], 0, offset[0]], [0, ratio[1], offset[1]], [0, 0, 1]])


def _title(group: Path) -> str:
    return stores.attributes(group).get("multiscales", [{}])[0].get("name", "")


def _placement(steps: list[Any], axes: str) -> tuple[Any, Any]:
    plane = [axes.index(axis) for axis in "yx"]
    scale, shift = np.ones(2), np.zeros(2)
    for step in steps:
        if step["type"] == "scale":
            scale, shift = (one * np.take(step["scale"], plane) for one in (scale, shift))
        elif step["type"] == "translation":
            shift = shift + np.take(step["translation"], plane)
    return tuple(scale.tolist()), tuple(shift.tolist())


def _plane_shape(array: Any, axes: str) -> tuple[int, int]:
    return array.shape[axes.index("y")], array.shape[axes.index("x")]


@lru_cache(maxsize=4096)
def _opened(group: Path, folder: Path, stamp: int) -> Any:
    import zarr

    stores.check_store(group)
    return zarr.open_array(zarr.storage.LocalStore(folder, read_only=True), mode="r")
