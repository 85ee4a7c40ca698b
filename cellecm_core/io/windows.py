"""Images whose files are read by window, and the views of them that readers make."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached

from cellecm_core.engine.digests import array_digest, digest_of
from cellecm_core.study import RoiImage

_KEPT_TILE_BYTES = 128_000_000


@dataclass(frozen=True, eq=False)
class WindowedImage(RoiImage):
    """`paths` has each channel's file, or its folder in a store."""

    paths: tuple[Path, ...]

    @property
    @abstractmethod
    def band_rows(self) -> int:
        """Rows per tile or strip; 0 where a part costs as much to decode as the whole."""

    @abstractmethod
    def window(
        self, channels: Sequence[str], rows: range, columns: range, level: int, keep: bool
    ) -> np.ndarray:
        """The ranges lie within the level. `keep` holds the decoded tiles for the next window."""

    def read(self, channels: Sequence[str]) -> np.ndarray:
        return self.read_rows(channels, 0, self.shape[0])

    def read_rows(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        rows, columns = map(range, self.shape)
        return self.window(channels, rows[start:stop], columns, 0, keep=False)

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        down, across = map(range, self.level_shapes[level] if level else self.shape)
        return self.window(channels, down[rows], across[columns], level, keep=True)


def fill_from_tiles(
    window: np.ndarray,
    corner: tuple[int, int],
    tile_shape: tuple[int, int],
    tile_at: Callable[[int, int], np.ndarray],
) -> None:
    """`tile_at(y, x)` gives the tile that has its top left `corner` there."""
    (top, left), (height, width) = corner, tile_shape
    bottom, right = top + window.shape[0], left + window.shape[1]
    for y in range(top - top % height, bottom, height):
        for x in range(left - left % width, right, width):
            part = tile_at(y, x)[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            into = window[max(y - top, 0) :, max(x - left, 0) :]
            into[: part.shape[0], : part.shape[1]] = part


@cached(
    LRUCache(_KEPT_TILE_BYTES, lambda tile: tile.nbytes),
    key=lambda key, decode: key,
    lock=threading.Lock(),
)
def kept_tile(key: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
    return decode()


@dataclass(frozen=True, eq=False)
class Projection(WindowedImage):
    """Focal planes as one: their "max" or "mean", or of labels the "first" that is not 0."""

    layers: tuple[WindowedImage, ...]
    rule: str

    @property
    def band_rows(self) -> int:
        return self.layers[0].band_rows

    @property
    def level_shapes(self) -> tuple[tuple[int, int], ...]:
        return self.layers[0].level_shapes

    def window(
        self, channels: Sequence[str], rows: range, columns: range, level: int, keep: bool
    ) -> np.ndarray:
        planes = (layer.window(channels, rows, columns, level, keep) for layer in self.layers)
        total = next(planes)
        if self.rule == "mean":
            return sum(planes, total.astype(np.float32)).astype(np.float32) / len(self.layers)
        for plane in planes:
            total = np.fmax(total, plane) if self.rule == "max" else np.where(total, total, plane)
        return total

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(self.rule, [layer.digest(channels) for layer in self.layers])


@dataclass(frozen=True, eq=False)
class RegriddedMask(WindowedImage):
    """Labels on the pixels of their image. `to_own` takes its (row, column, 1) to theirs."""

    labels: WindowedImage
    to_own: np.ndarray

    @property
    def band_rows(self) -> int:
        return 1

    def window(
        self, channels: Sequence[str], rows: range, columns: range, level: int, keep: bool
    ) -> np.ndarray:
        from scipy.ndimage import affine_transform

        corners = [
            (y, x, 1) for y in (rows.start, rows.stop) for x in (columns.start, columns.stop)
        ]
        places = np.array(corners) @ self.to_own[:2].T
        low = np.clip(np.floor(places.min(axis=0)), 0, np.subtract(self.labels.shape, 1))
        high = np.clip(np.ceil(places.max(axis=0)) + 1, low + 1, self.labels.shape)
        down, across = map(range, low.astype(int), high.astype(int))
        (own,) = self.labels.window(channels, down, across, 0, keep)
        size, matrix = (len(rows), len(columns)), self.to_own[:2, :2]
        # The nudge gives a centre that falls between two labels the same one in every window.
        offset = places[0] - low + 1e-6
        return affine_transform(own, matrix, offset, size, order=0, mode="grid-constant")[None]

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(self.labels.digest(channels), self.shape, array_digest(self.to_own))


def on_grid(labels: WindowedImage, shape: tuple[int, int], to_own: np.ndarray) -> WindowedImage:
    if labels.shape == shape and np.allclose(to_own, np.eye(3), rtol=0, atol=1e-6):
        return labels
    return RegriddedMask(labels.channels, shape, labels.paths, labels, to_own)
