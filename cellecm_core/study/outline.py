"""A part of the plane, and which points and pixels lie in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely

from cellecm_core.engine.digests import digest_of

Bounds = tuple[float, float, float, float]
UM2_PER_MM2 = 1e6


@dataclass(frozen=True)
class Outline:
    """A valid multipolygon. It is held as text, so that it can be stored, and shared by threads."""

    wkb: str

    @classmethod
    def of(cls, shape: Any) -> Self:
        """Of any shapely geometry. One that crosses itself is mended; lines and points go."""
        valid = shapely.make_valid(shapely.force_2d(shape), method="structure")
        parts = shapely.get_parts(shapely.get_parts(valid))
        polygons = parts[shapely.area(parts) > 0].tolist()
        return cls(shapely.MultiPolygon(polygons).normalize().wkb.hex())

    @classmethod
    def around(cls, bounds: Bounds) -> Self:
        return cls.of(shapely.box(*bounds))

    @classmethod
    def union(cls, outlines: Iterable["Outline"]) -> Self:
        return cls.of(shapely.union_all([one.shape for one in outlines]))

    @classmethod
    def of_mask(cls, mask: np.ndarray) -> Self:
        """The True pixels, where the first spans (0, 0) to (1, 1)."""
        rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
        return cls.of_runs(rows[::2], columns[::2], columns[1::2])

    @classmethod
    def of_runs(cls, rows: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Self:
        """Of runs of pixels along rows."""
        boxes = shapely.box(starts, rows, stops, rows + 1)
        return cls.of(shapely.simplify(shapely.union_all(boxes), 0))

    @property
    def shape(self) -> shapely.MultiPolygon:
        """A new one each time: a geometry that GEOS has indexed is not safe among threads."""
        return shapely.from_wkb(bytes.fromhex(self.wkb))

    @cached_property
    def area(self) -> float:
        return float(self.shape.area)

    @cached_property
    def bounds(self) -> Bounds:
        return self.shape.bounds

    @cached_property
    def digest(self) -> str:
        return digest_of(self.wkb)

    def __and__(self, other: "Outline") -> "Outline":
        return Outline.of(self.shape & other.shape)

    def __sub__(self, other: "Outline") -> "Outline":
        return Outline.of(self.shape - other.shape)

    def moved(self, scale: Any = 1.0, shift: Any = 0.0) -> "Outline":
        """Each (x, y) times `scale`, plus `shift`."""
        return Outline(shapely.transform(self.shape, lambda xy: xy * scale + shift).wkb.hex())

    def may_meet(self, other: "Outline") -> bool:
        """Whether their bounds do."""
        (left, top, right, bottom), (x0, y0, x1, y1) = self.bounds, other.bounds
        return left <= x1 and x0 <= right and top <= y1 and y0 <= bottom

    def holds(self, xy: np.ndarray) -> np.ndarray:
        """For each of (point, 2), whether it lies inside or on the line."""
        left, top, right, bottom = self.bounds
        x, y = xy.T
        inside = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
        shapely.prepare(shape := self.shape)
        inside[inside] = shapely.intersects_xy(shape, x[inside], y[inside])
        return inside

    def grid(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(y, x) whether each point of a grid lies inside. Both axes rise.

        It finds where each row crosses the line, and so costs next to nothing for each point.
        """
        start, end = self._edges
        first, last = (np.searchsorted(y, ends[:, 1]) for ends in (start, end))
        counts = last - first
        edge = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(edge)) - (np.cumsum(counts) - counts - first)[edge]
        (x0, y0), (x1, y1) = start[edge].T, end[edge].T
        column = np.searchsorted(x, x0 + (y[row] - y0) / (y1 - y0) * (x1 - x0))
        lengths = np.diff(np.sort(row * len(x) + column), prepend=0, append=len(y) * len(x))
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(len(y), len(x))

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The upper and the lower end of each."""
        rings = shapely.get_rings(shapely.get_parts(self.shape))
        points, ring = shapely.get_coordinates(rings, return_index=True)
        joined = ring[:-1] == ring[1:]
        start, end = points[:-1][joined], points[1:][joined]
        falls = (start[:, 1] <= end[:, 1])[:, None]
        return np.where(falls, start, end), np.where(falls, end, start)
