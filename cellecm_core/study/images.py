"""An ROI's channels, as every format offers them: whole, by rows or by window."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellecm_core.engine.digests import array_digest, digest_of


@dataclass(frozen=True, eq=False)
class RoiImage(ABC):
    """The channels of one ROI, read on demand. `shape` is (rows, columns)."""

    channels: tuple[str, ...]
    shape: tuple[int, int]

    @abstractmethod
    def read(self, channels: Sequence[str]) -> np.ndarray:
        """The named channels as (channel, row, column)."""

    def read_rows(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        """Formats that can be decoded in parts override this."""
        return self.read(channels)[:, start:stop]

    @property
    def level_shapes(self) -> tuple[tuple[int, int], ...]:
        """`shape`, and then that of each smaller copy that the file holds."""
        return (self.shape,)

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        """Part of one level, in that level's pixels. Tiled formats decode only what it covers."""
        start, stop, _ = rows.indices(self.shape[0])
        return self.read_rows(channels, start, stop)[:, :, columns]

    @abstractmethod
    def digest(self, channels: Sequence[str]) -> str:
        """Changes whenever the named channels' content does."""


@dataclass(frozen=True, eq=False)
class ArrayImage(RoiImage):
    """An image held in memory, as (channel, row, column)."""

    pixels: np.ndarray

    def read(self, channels: Sequence[str]) -> np.ndarray:
        return self.read_rows(channels, 0, self.shape[0])

    def read_rows(self, channels: Sequence[str], start: int, stop: int) -> np.ndarray:
        return self.read_window(channels, slice(start, stop), slice(None))

    def read_window(
        self, channels: Sequence[str], rows: slice, columns: slice, level: int = 0
    ) -> np.ndarray:
        return self.pixels[[self.channels.index(name) for name in channels], rows, columns]

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(self._pixels_digest, self.channels)

    @cached_property
    def _pixels_digest(self) -> str:
        return array_digest(self.pixels)
