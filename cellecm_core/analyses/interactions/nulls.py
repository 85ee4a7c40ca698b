"""Label draws under the two nulls, as uint8 (node, draw).

Draws lie side by side in memory, so that one vector instruction serves many of them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numba
import numpy as np
from scipy.ndimage import distance_transform_edt

from cellecm_core.graph.extent import Extent

DRAWS_AT_ONCE = 256
_MIRRORINGS = 4
_RASTER_UM = 3.0
_MOST_RASTER_PIXELS = 4_000_000


# Gives the draws of a slice of the nodes. Each slice must start where the last one stopped.
Stream = Callable[[slice], np.ndarray]


def shuffled(counts: np.ndarray, rng: np.random.Generator) -> Stream:
    """Uniformly random orders of labels, of which there are these `counts`."""
    state = rng.integers(1, 2**32, (4, DRAWS_AT_ONCE), dtype=np.uint32)
    ends = np.repeat(np.cumsum(counts)[:-1, None].astype(np.uint32), DRAWS_AT_ONCE, axis=1)

    def deal(nodes: slice) -> np.ndarray:
        draws = np.zeros((nodes.stop - nodes.start, DRAWS_AT_ONCE), np.uint8)
        _deal(ends, int(counts.sum() - nodes.start), *state, draws)
        return draws

    return deal


@dataclass(frozen=True, eq=False)
class TypeMap:
    """The type of the nearest cell at each spot of an ROI, and the pixel that holds each cell."""

    raster: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, xy_um: np.ndarray, labels: np.ndarray, tissue: Extent | None = None) -> Self:
        """Spans the cells rather than the image, whose margins may hold no tissue."""
        offsets = xy_um - xy_um.min(axis=0)
        area_um2 = float(np.prod(offsets.max(axis=0) + _RASTER_UM))
        pixel_um = max(_RASTER_UM, math.sqrt(area_um2 / _MOST_RASTER_PIXELS))
        columns, rows = np.ascontiguousarray((offsets / pixel_um).T, dtype=np.uint32)
        seeds = np.full((rows.max() + 1, columns.max() + 1), -1, np.int16)
        seeds[rows, columns] = labels
        nearest = distance_transform_edt(seeds < 0, return_distances=False, return_indices=True)
        raster = seeds[tuple(nearest)].astype(np.uint8)
        if tissue and not tissue.is_whole:
            y, x = ((np.arange(side) + 0.5) * pixel_um for side in raster.shape)
            left, top = xy_um.min(axis=0)
            _mirror_into(raster, ~tissue.grid(left + x, top + y) & (seeds < 0))
        return cls(raster, rows, columns)

    def shifted(self, rng: np.random.Generator) -> Stream:
        """Each cell takes the type found one random offset away, wrapping at the edges."""
        down, right = (rng.integers(side, size=DRAWS_AT_ONCE) for side in self.raster.shape)
        offsets = (down * self._tiled.shape[1] + right).astype(np.uint32)

        def look_up(nodes: slice) -> np.ndarray:
            places = self.rows[nodes] * np.uint32(self._tiled.shape[1]) + self.columns[nodes]
            draws = np.empty((len(places), DRAWS_AT_ONCE), np.uint8)
            _look_up(self._tiled.ravel(), places, offsets, draws)
            return draws

        return look_up

    @cached_property
    def _tiled(self) -> np.ndarray:
        return np.tile(self.raster, (2, 2))


def _mirror_into(raster: np.ndarray, gaps: np.ndarray) -> None:
    """Fills the gaps with the tissue, mirrored in its outline. The nearest cell would make one
    huge clump of each cell on the rim, and a null that is too wide.
    """
    nearest = distance_transform_edt(gaps, return_distances=False, return_indices=True)
    places, last = np.array(np.nonzero(gaps), np.int32), np.array(gaps.shape)[:, None] - 1
    for _ in range(_MIRRORINGS):  # A place in the tissue is its own mirror image.
        places = (2 * nearest[:, places[0], places[1]] - places).clip(0, last)
    raster[gaps] = raster[tuple(nearest[:, places[0], places[1]])]


@numba.njit(nogil=True, cache=True)
def _deal(
    ends: np.ndarray,
    left: int,
    s0: np.ndarray,
    s1: np.ndarray,
    s2: np.ndarray,
    s3: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Deals labels without replacement. `ends` is the running total of the `left` that remain."""
    u32 = np.uint32
    width = draws.shape[1]
    ticket = np.empty(width, np.uint32)
    for node in range(len(draws)):
        remaining = u32(left - node)
        for draw in range(width):  # One xoshiro128+ generator for each draw.
            a, b, c, d = s0[draw], s1[draw], u32(s2[draw] ^ s0[draw]), u32(s3[draw] ^ s1[draw])
            ticket[draw] = (np.uint64(u32(a + s3[draw])) * np.uint64(remaining)) >> np.uint64(32)
            s0[draw], s1[draw], s2[draw] = a ^ d, b ^ c, c ^ u32(b << u32(9))
            s3[draw] = u32(d << u32(11)) | u32(d >> u32(21))
        dealt = draws[node]
        for label in range(len(ends)):
            end = ends[label]
            for draw in range(width):
                past = ticket[draw] >= end[draw]
                dealt[draw] += np.uint8(past)
                end[draw] -= u32(not past)


@numba.njit(nogil=True, cache=True)
def _look_up(
    raster: np.ndarray, places: np.ndarray, offsets: np.ndarray, draws: np.ndarray
) -> None:
    for node in range(len(places)):
        place, row = places[node], draws[node]
        for draw in range(len(offsets)):
            row[draw] = raster[place + offsets[draw]]
