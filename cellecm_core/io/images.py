"""TIFF images, opened by their header and decoded on demand."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from cellecm_core.digests import digest_of, file_digest
from cellecm_core.study import RoiImage


@dataclass(frozen=True, eq=False)
class TiffStack(RoiImage):
    path: Path

    def read(self, channels: Sequence[str]) -> np.ndarray:
        planes = [self.channels.index(name) for name in channels]
        return tifffile.imread(self.path, key=planes).reshape(-1, *self.shape)

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(file_digest(self.path), self.channels)


@dataclass(frozen=True, eq=False)
class TiffPerChannel(RoiImage):
    paths: tuple[Path, ...]

    def read(self, channels: Sequence[str]) -> np.ndarray:
        return np.stack([tifffile.imread(self.paths[self.channels.index(c)]) for c in channels])

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of([file_digest(self.paths[self.channels.index(c)]) for c in channels])


def plane_shape(path: Path) -> tuple[int, int]:
    with tifffile.TiffFile(path) as tiff:
        rows, columns = tiff.series[0].shape[-2:]
    return rows, columns
