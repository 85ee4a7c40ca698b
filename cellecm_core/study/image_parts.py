"""Views of an image that show only a part of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellecm_core.engine.digests import digest_of
from cellecm_core.study.model import RoiImage, Study
from cellecm_core.study.outline import Outline


@dataclass(frozen=True, eq=False)
class _View(RoiImage):
    whole: RoiImage

    def read(self, channels: Sequence[str]) -> np.ndarray:
        return self.read_rows(channels, 0, self.shape[0])

    def read_rows(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        return self.read_window(channels, slice(start, stop), slice(0, self.shape[1]))


@dataclass(frozen=True, eq=False)
class CroppedImage(_View):
    """The rectangle of `shape` that starts at `corner`, a (row, column) of the whole."""

    corner: tuple[int, int]

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        spans = (own.indices(n) for own, n in zip((rows, columns), self.shape, strict=True))
        rows, columns = (
            slice(start + shift, stop + shift)
            for (start, stop, _), shift in zip(spans, self.corner, strict=True)
        )
        return self.whole.read_window(channels, rows, columns)

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(self.whole.digest(channels), self.corner, self.shape)


@dataclass(frozen=True, eq=False)
class MaskedImage(_View):
    """NaN at each pixel whose centre lies outside `kept_px`."""

    kept_px: Outline

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        y, x = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[columns]
        kept = self.kept_px.grid(x, y)
        if not kept.any():
            return np.full((len(channels), *kept.shape), np.nan, np.float32)
        pixels = self.whole.read_window(channels, slice(int(y[0]), int(y[-1]) + 1), columns)
        return pixels if kept.all() else np.where(kept, pixels, np.float32(np.nan))

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(self.whole.digest(channels), self.kept_px.digest)


def analysed_image(study: Study, roi: str) -> RoiImage:
    """The ROI's image as analyses must read it: without the pixels that its regions leave out."""
    image = study.images[roi]
    if roi not in study.kept:
        return image
    kept_px = study.kept[roi].moved(1 / study.pixel_size_um(roi))
    return MaskedImage(image.channels, image.shape, image, kept_px)
