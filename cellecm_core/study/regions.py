"""Regions: named parts of an ROI, such as the tumour, a fold or a TMA core."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from cellecm_core.study.names import natural_key
from cellecm_core.study.outline import Outline

TMA_CORE, UNCLASSIFIED = "TMA core", "Unclassified"


@dataclass(frozen=True)
class Region:
    """In a `Study`, the outline is in the ROI's µm. In files and edits it is in the pixels of the
    slide, where the top-left pixel spans (0, 0) to (1, 1), as in QuPath.

    id: stays the same from one reading to the next, so that edits find it.
    kind: its class, which many regions may share.
    """

    id: str
    outline: Outline
    kind: str = UNCLASSIFIED
    name: str = ""
    is_left_out: bool = False

    @property
    def label(self) -> str:
        return self.name or self.kind


Regions = Mapping[str, Sequence[Region]]


@dataclass(frozen=True)
class Placement:
    """Where an ROI lies in the image that regions are drawn on, which is its `slide`.

    origin_px: the place there of the ROI's (0, 0). That is the centre of a pixel, unless the
        cells' positions count from a corner too, as QuPath's do.
    """

    slide: str
    origin_px: tuple[float, float] = (0.5, 0.5)

    def to_um(self, region: Region, pixel_size_um: float) -> Region:
        shift = -np.array(self.origin_px) * pixel_size_um
        return replace(region, outline=region.outline.moved(pixel_size_um, shift))

    def to_px(self, region: Region, pixel_size_um: float) -> Region:
        return replace(region, outline=region.outline.moved(1 / pixel_size_um, self.origin_px))


def classes_of(regions: Regions) -> list[str]:
    """Of those that are not left out."""
    kinds = {one.kind for own in regions.values() for one in own if not one.is_left_out}
    return sorted(kinds, key=natural_key)


def without_overlaps(regions: Iterable[Region]) -> list[Region]:
    """In the same order. The smaller takes what two share, as a child does in QuPath."""
    regions = list(regions)
    shapes = np.array([one.outline.shape for one in regions], object)
    rank = np.argsort(np.argsort(shapely.area(shapes), kind="stable"))
    own, other = shapely.STRtree(shapes).query(shapes, "intersects")
    for number in np.unique(own[rank[other] < rank[own]]):
        smaller = other[(own == number) & (rank[other] < rank[number])]
        rest = Outline.of(shapes[number] - shapely.union_all(shapes[smaller]))
        regions[number] = replace(regions[number], outline=rest)
    return regions
