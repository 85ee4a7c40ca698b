"""An image without the pixels that regions leave out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cellecm_core.engine.digests import digest_of
from cellecm_core.study.images import RoiImage
from cellecm_core.study.model import Study
from cellecm_core.study.outline import Outline


@dataclass(frozen=True, eq=False)
class MaskedImage(RoiImage):
    """NaN at each pixel whose centre lies outside `kept_px`."""

    whole: RoiImage
    kept_px: Outline

    def read(self, channels: Sequence[str]) -> np.ndarray:
        return self.read_rows(channels, 0, self.shape[0])

    def read_rows(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        read = partial(self.whole.read_rows, channels, start, stop)
        return self._masked(read, channels, slice(start, stop), slice(None))

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        read = partial(self.whole.read_window, channels, rows, columns)
        return self._masked(read, channels, rows, columns)

    def _masked(
        self, read: Callable[[], np.ndarray], channels: Sequence[str], rows: slice, columns: slice
    ) -> np.ndarray:
        kept = self.kept_px.grid(np.arange(self.shape[1])[columns], np.arange(self.shape[0])[rows])
        if not kept.any():
            return np.full((len(channels), *kept.shape), np.nan, np.float32)
        pixels = read()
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
