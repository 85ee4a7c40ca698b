"""Channel composites: the picture under the graph."""

import base64
import io
import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageColor

from cellecm_core.engine.cache import checkpoint
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.patches import BAND_PIXELS, channel_block_means
from cellecm_core.study import RoiImage, Study

CHANNEL_COLOURS = ("#ff8c1a", "#19d3e6", "#e040fb", "#4cff4c", "#4d6bff", "#ffee33")
_BRIGHT_PERCENTILE = 99.5
_GAUGES = 8


@dataclass(frozen=True)
class Picture:
    """An image as a data URL, the (left, top, right, bottom) it covers, and its legend."""

    url: str
    bounds_um: tuple[float, float, float, float]
    legend: tuple[tuple[str, str], ...] = ()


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
    none of the channels.
    """
    image = study.images.get(roi)
    legend = tuple(
        (name, colour)
        for name, colour in zip(channels, colours, strict=False)
        if image and name in image.channels
    )
    if not image or not legend:
        return None
    shrink = math.ceil(max(image.shape) / longest_px)
    left, top, _, _ = study.bounds_um(roi)
    height, width = (math.ceil(n / shrink) * shrink * study.pixel_size_um(roi) for n in image.shape)
    bright = tuple(_bright_level(_gauges(study, name), name, longest_px) for name, _ in legend)
    url = _render(image, legend, bright, contrast, shrink)
    return Picture(url, (left, top, left + width, top + height), legend)


def data_url(image: Image.Image, image_format: str = "JPEG") -> str:
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=85, compress_level=3)
    return (
        f"data:image/{image_format.lower()};base64,{base64.b64encode(buffer.getvalue()).decode()}"
    )


@cached(
    LRUCache(60_000_000, getsizeof=len),
    key=lambda image, legend, *rest: (image.digest([name for name, _ in legend]), legend, *rest),
    lock=threading.Lock(),
)
def _render(
    image: RoiImage,
    legend: tuple[tuple[str, str], ...],
    bright: tuple[float, ...],
    contrast: tuple[float, float],
    shrink: int,
) -> str:
    black, full = contrast
    levels = []
    for small, level in zip(_shrunk(image, [n for n, _ in legend], shrink), bright, strict=True):
        levels.append(np.clip((small / level - black) / max(full - black, 1e-3), 0, 1))
    colours = np.array([ImageColor.getrgb(colour) for _, colour in legend], np.float32)
    rgb = np.minimum(np.stack(levels, axis=-1) @ colours, 255)
    return data_url(Image.fromarray(rgb.astype(np.uint8)))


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
            (small,) = _shrunk(image, [channel], math.ceil(max(image.shape) / longest_px))
            levels.append(
                np.percentile(small.ravel()[:: 1 + small.size // 200_000], _BRIGHT_PERCENTILE)
            )
            brightest = max(brightest, small.max())
    return float(np.percentile(levels or [0], 75) or brightest or 1)


def _shrunk(image: RoiImage, channels: Sequence[str], shrink: int) -> Sequence[np.ndarray]:
    """A whole slide's channels take seconds each to read, so they are kept on disk."""
    if math.prod(image.shape) <= BAND_PIXELS:
        return list(channel_block_means(image, channels, shrink))

    def plane(name: str) -> np.ndarray:
        inputs = image.digest([name]), name, shrink
        return checkpoint(
            "channel", 1, inputs, lambda: channel_block_means(image, [name], shrink)[0]
        )

    return [plane(name) for name in channels]
