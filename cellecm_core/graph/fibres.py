"""The structure tensor of a channel on an ROI's patches. Large images are read in bands."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.tiles import row_bands
from cellecm_core.stats.orientation import (
    LEAST_SIGMA_PX,
    Lines,
    Tensor,
    as_pixels,
    lines_reach,
    patch_moments,
    reach_px,
    row_stride,
    stain_level,
)
from cellecm_core.study import RoiImage

if TYPE_CHECKING:
    from cellecm_core.graph.patches import Lattice

BAND_PIXELS = 30_000_000


@dataclass(frozen=True, eq=False)
class Channel:
    """One channel of an ROI. `whole` holds its pixels, unless it is too large for that."""

    image: RoiImage
    name: str
    whole: np.ndarray | None

    @cached_property
    def pixels(self) -> np.ndarray | None:
        return None if self.whole is None else as_pixels(self.whole)

    def rows(self, start: int, stop: int) -> np.ndarray:
        if self.pixels is not None:
            return self.pixels[start:stop]
        stop = min(stop, self.image.shape[0])
        return as_pixels(self.image.read_rows([self.name], start, stop)[0])

    def tensor(self, lattice: "Lattice", scale_um: float) -> Tensor:
        return _tensor(self._moments(lattice, scale_um), lattice, scale_um)

    def lines(self, lattice: "Lattice", scale_um: float) -> Lines:
        moments, sigma_px = self._moments(lattice, scale_um), scale_um / lattice.pixel_size_um
        level, margin = stain_level(moments[-1]), lines_reach(sigma_px, lattice.patch_px)
        planes = *np.empty((2, *lattice.shape), bool), *np.empty((2, *lattice.shape), np.float32)

        def fill(rows: slice) -> None:
            first = max(rows.start - margin, 0)
            tensor = _tensor(moments[:, first : rows.stop + margin], lattice, scale_um)
            found = *tensor.lines(level), tensor.angle_deg, tensor.coherence
            for plane, own in zip(planes, found, strict=True):
                plane[rows] = own[rows.start - first : rows.stop - first]

        map_tasks(fill, row_bands(lattice.shape))
        clear, counted, angle_deg, coherence = planes
        return Lines(clear, counted, angle_deg, coherence, sigma_px, lattice.patch_px)

    def _moments(self, lattice: "Lattice", scale_um: float) -> np.ndarray:
        """A pixel without a value counts as 0. But gradients end where regions do, so that their
        edge has no direction.
        """
        sigma_px, side = scale_um / lattice.pixel_size_um, lattice.patch_px
        (rows, columns), unit_px = self.image.shape, math.lcm(side, row_stride(sigma_px, side))
        height = max(1, BAND_PIXELS // columns // unit_px) * unit_px if self.whole is None else rows
        margin = math.ceil(reach_px(sigma_px) / unit_px) * unit_px
        moments = np.empty((7, *lattice.shape), np.float32)

        def fill(start: int) -> None:
            pixels = self.rows(first := max(start - margin, 0), start + height + margin)
            own = patch_moments(pixels, sigma_px, side)
            if not lattice.kept and not np.isfinite(own[-1]).all():
                own = patch_moments(np.where(np.isfinite(pixels), pixels, 0), sigma_px, side)
            band = moments[:, start // side :][:, : math.ceil(height / side)]
            band[:] = own[:, (start - first) // side :][:, : band.shape[1]]

        map_tasks(fill, range(0, rows, height))
        return moments


def _tensor(moments: np.ndarray, lattice: "Lattice", scale_um: float) -> Tensor:
    scales = scale_um / lattice.pixel_size_um, lattice.patch_px
    if not lattice.kept:
        return Tensor.of(moments, *scales)
    return Tensor.of_known(moments, *scales)


def channels_of(image: RoiImage, names: Sequence[str]) -> Iterator[Channel]:
    """Read in as few goes as memory allows."""
    at_once = BAND_PIXELS // math.prod(image.shape)
    if not at_once:
        yield from (Channel(image, name, None) for name in names)
        return
    for start in range(0, len(names), at_once):
        own = names[start : start + at_once]
        for name, plane in zip(own, image.read(own), strict=True):
            yield Channel(image, name, plane)


def local_alignments(
    image: RoiImage, lattice: "Lattice", markers: Sequence[str], scale_um: float
) -> np.ndarray:
    """float32 (marker, row, column): how aligned the fibres around each patch are, from 0 to 1."""
    if scale_um / lattice.pixel_size_um < LEAST_SIGMA_PX:
        raise InputError(
            f"Pixels of {lattice.pixel_size_um:g} µm are too coarse to cluster by fibres at a "
            f"scale of {scale_um:g} µm. Raise that scale, or cluster without fibres."
        )
    channels = channels_of(image, markers)
    return np.array([one.tensor(lattice, scale_um).local_alignment() for one in channels])
