"""Channel composites: the picture under the graph, and closer looks at it."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageColor

from cellecm_core.engine.errors import InputError
from cellecm_core.graph.patches import BAND_PIXELS
from cellecm_core.graph.tiles import Bounds
from cellecm_core.plotting.pictures import Picture, Sight, data_url
from cellecm_core.plotting.pyramid import Window, read_reduced
from cellecm_core.study import RoiImage, Study
from cellecm_core.study.outline import Outline

CHANNEL_COLOURS = ("#ff8c1a", "#19d3e6", "#e040fb", "#4cff4c", "#4d6bff", "#ffee33")
OUTLINES = ("Cell outlines", "#ffffff")
_BRIGHT_PERCENTILE = 99.5
_GAUGES = 8
_LEFT_OUT_GREY = 40
# A picture's pixel may span this many of the screen's before it looks soft.
_SOFTEST = 1.25
_LONGEST_WINDOW_PX = 4096
# A window this small is magnified so much that JPEG's blocks would show.
_LOSSLESS_PIXELS = 200_000
# From where a cell is some 15 px wide, and unless the mask is far finer than the screen.
_OUTLINES_FROM_PX_PER_UM, _MOST_MASK_PIXELS = 1.5, 40_000_000


def default_channels(study: Study) -> list[str]:
    """Three markers from across the ECM panel."""
    names = study.ecm_markers or study.channels
    return (
        [names[index] for index in sorted({int(len(names) * share) for share in (0, 0.35, 0.7)})]
        if names
        else []
    )


def composite(
    study: Study,
    roi: str,
    channels: Sequence[str],
    *,
    contrast: tuple[float, float] = (0.0, 1.0),
    longest_px: int = 1600,
    colours: Sequence[str] = CHANNEL_COLOURS,
) -> Picture | None:
    """Channels added in colour. `contrast` is the black and the full level, as shares of each
    channel's bright level in the cohort, so that all ROIs share one scale. None where the ROI has
    none of the channels. What regions leave out is grey.
    """
    image = study.images.get(roi)
    legend = tuple(
        (name, colour)
        for name, colour in zip(channels, colours, strict=False)
        if image and name in image.channels
    )
    if not image or not legend:
        return None
    bright = tuple(_bright_level(_gauges(study, name), name, longest_px) for name, _ in legend)
    kept_px = (
        study.kept[roi].moved(1 / study.pixel_size_um(roi), 0.5) if roi in study.kept else None
    )
    mixer = _Mixer(legend, bright, contrast, kept_px)
    place = _Place(study.bounds_um(roi), image.shape)
    url, edges_px = _whole(image, mixer, longest_px)

    def closer(sight: Sight) -> dict[str, Picture | None]:
        sharp = _sharp(image, mixer, place, sight, _step(image, longest_px))
        mask = study.masks.get(roi)
        outlines = _outlines(mask, place.bounds_um, sight) if mask else None
        return {"picture": sharp, "outlines": outlines}

    return Picture(url, place.in_um(edges_px), legend, closer)


@dataclass(frozen=True)
class _Place:
    """Where the pixels of an image lie."""

    bounds_um: Bounds
    shape: tuple[int, int]

    @property
    def pixel_um(self) -> float:
        return (self.bounds_um[2] - self.bounds_um[0]) / self.shape[1]

    def in_um(self, edges_px: Sequence[float]) -> Bounds:
        corners = np.reshape(edges_px, (2, 2)) * self.pixel_um + self.bounds_um[:2]
        return tuple(corners.ravel().tolist())

    def in_px(self, window: Bounds) -> np.ndarray:
        corners = (np.reshape(window, (2, 2)) - self.bounds_um[:2]) / self.pixel_um
        return corners.clip(0, self.shape[::-1]).ravel()


@dataclass(frozen=True)
class _Mixer:
    legend: tuple[tuple[str, str], ...]
    bright: tuple[float, ...]
    contrast: tuple[float, float]
    kept_px: Outline | None

    @property
    def channels(self) -> list[str]:
        return [name for name, _ in self.legend]

    def mix(self, window: Window) -> Image.Image:
        black, full = self.contrast
        levels = [
            np.clip((plane / level - black) / max(full - black, 1e-3), 0, 1)
            for plane, level in zip(window.planes, self.bright, strict=True)
        ]
        colours = np.array([ImageColor.getrgb(colour) for _, colour in self.legend], np.float32)
        rgb = np.stack(levels, axis=-1).reshape(-1, len(levels)) @ colours
        rgb = np.minimum(rgb, 255, out=rgb).astype(np.uint8)
        rgb = rgb.reshape(*levels[0].shape, 3)
        if self.kept_px:
            left, top, right, bottom = window.edges_px
            y, x = ((np.arange(count) + 0.5) / count for count in rgb.shape[:2])
            is_out = ~self.kept_px.grid(left + x * (right - left), top + y * (bottom - top))
            rgb[is_out] = rgb[is_out].max(axis=1, keepdims=True) // 4 + _LEFT_OUT_GREY
        return Image.fromarray(rgb)


def _step(image: RoiImage, longest_px: int) -> int:
    return math.ceil(max(image.shape) / longest_px)


def _overview(image: RoiImage, channels: Sequence[str], longest_px: int) -> Window:
    return read_reduced(image, channels, (0, 0, *image.shape[::-1]), _step(image, longest_px))


@cached(
    LRUCache(60_000_000, getsizeof=lambda entry: len(entry[0])),
    key=lambda image, mixer, longest_px: (image.digest(mixer.channels), mixer, longest_px),
    lock=threading.Lock(),
)
def _whole(image: RoiImage, mixer: _Mixer, longest_px: int) -> tuple[str, Sequence[float]]:
    window = _overview(image, mixer.channels, longest_px)
    return data_url(mixer.mix(window)), window.edges_px


def _sharp(
    image: RoiImage, mixer: _Mixer, place: _Place, sight: Sight, whole_step: int
) -> Picture | None:
    """None where the picture of the whole ROI is as good."""
    edges_px = place.in_px(sight.window)
    size = edges_px[2:] - edges_px[:2]
    step = _SOFTEST / (sight.px_per_um * sight.density * place.pixel_um)
    step = max(step, size.max() / _LONGEST_WINDOW_PX, 1)
    if step >= whole_step and size.prod() > min(_LOSSLESS_PIXELS, math.prod(image.shape) / 2):
        return None
    window = read_reduced(image, mixer.channels, edges_px.tolist(), step)
    mixed = mixer.mix(window)
    image_format = "PNG" if math.prod(mixed.size) <= _LOSSLESS_PIXELS else "JPEG"
    url = data_url(mixed, image_format, subsampling=0, compress_level=1)
    return Picture(url, place.in_um(window.edges_px))


def _outlines(mask: RoiImage, bounds_um: Bounds, sight: Sight) -> Picture | None:
    """Lines between unequal labels, which stay thin however far the mask is magnified."""
    place = _Place(bounds_um, mask.shape)
    edges_px = place.in_px(sight.window)
    left, top, right, bottom = *map(math.floor, edges_px[:2]), *map(math.ceil, edges_px[2:])
    pixels = (right - left) * (bottom - top)
    if sight.px_per_um < _OUTLINES_FROM_PX_PER_UM or not 0 < pixels <= _MOST_MASK_PIXELS:
        return None
    labels = mask.read_window(mask.channels, slice(top, bottom), slice(left, right))[0]
    scale = min(sight.px_per_um * place.pixel_um, _LONGEST_WINDOW_PX / max(labels.shape))
    for axis, length in enumerate(labels.shape):
        count = max(1, round(length * scale))
        labels = labels.take(((np.arange(count) + 0.5) * length / count).astype(int), axis)
    lines = np.zeros(labels.shape, np.uint8)
    lines[1:] = labels[1:] != labels[:-1]
    lines[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    image = Image.fromarray(lines)
    image.putpalette(bytes([0, 0, 0, 0, *ImageColor.getrgb(OUTLINES[1]), 190]), "RGBA")
    return Picture(data_url(image, "PNG"), place.in_um((left, top, right, bottom)), (OUTLINES,))


def _gauges(study: Study, channel: str) -> list[RoiImage]:
    """A few images from across the cohort, which set a channel's scale; of slides, only one."""
    images = [image for image in study.images.values() if channel in image.channels]
    affordable = BAND_PIXELS // max(math.prod(image.shape) for image in images)
    count = max(1, min(len(images), _GAUGES, affordable))
    return [images[int((number + 0.5) * len(images) / count)] for number in range(count)]


@cached(
    LRUCache(1000),
    key=lambda images, name, *rest: (*(image.digest([name]) for image in images), name, *rest),
    lock=threading.Lock(),
)
def _bright_level(images: Sequence[RoiImage], channel: str, longest_px: int) -> float:
    levels, brightest = [], 0.0
    for image in images:
        with suppress(InputError):  # A damaged image must not keep the others from being shown.
            (small,) = _overview(image, [channel], longest_px).planes
            levels.append(
                np.percentile(small.ravel()[:: 1 + small.size // 200_000], _BRIGHT_PERCENTILE)
            )
            brightest = max(brightest, small.max())
    return float(np.percentile(levels or [0], 75) or brightest or 1)
