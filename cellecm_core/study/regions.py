"""Regions: named parts of an ROI, such as the tumour, a fold or a TMA core."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import shapely

from cellecm_core.study.names import natural_key
from cellecm_core.study.outline import Outline

TMA_CORE, TISSUE, UNCLASSIFIED = "TMA core", "Tissue", "Unclassified"
# QuPath ignores a class whose name ends in this.
IGNORED_MARK = "*"


@dataclass(frozen=True)
class Region:
    """In a `Study`, the outline is in the ROI's µm. In files and edits it is in the pixels of the
    slide, where the top-left pixel spans (0, 0) to (1, 1), as in QuPath.

    id: stays the same from one reading to the next, so that edits find it.
    kind: its class, which many regions may share. `number` counts those of its slide.
    case_id: whose tissue QuPath says that a core is.
    is_in_um: in an edit, that it was drawn on cells whose pixel size was not known.
    """

    id: str
    outline: Outline
    kind: str = UNCLASSIFIED
    name: str = ""
    is_left_out: bool = False
    case_id: str = ""
    number: int = 1
    is_in_um: bool = False

    @property
    def label(self) -> str:
        return self.name or f"{self.kind} {self.number}"

    @property
    def classes(self) -> set[str]:
        """What it is chosen by. "Tumor: Core" is also Tumor, and a name stands in for no class."""
        if self.is_left_out:
            return set()
        if self.kind == UNCLASSIFIED:
            return {self.kind, self.name or self.kind}
        return {self.kind, self.kind.partition(":")[0].strip() or self.kind}


Regions = Mapping[str, Sequence[Region]]


@dataclass(frozen=True)
class Placement:
    """Where an ROI lies in the image that regions are drawn on, which is its `slide`.

    corner_px: (x, y) there of the ROI's first pixel.
    centre_px: where in that pixel the ROI's (0, 0) is. 0 for cells that QuPath placed.
    """

    slide: str
    corner_px: tuple[int, int] = (0, 0)
    centre_px: float = 0.5

    def to_um(self, region: Region, pixel_size_um: float) -> Region:
        size = known_or_one(pixel_size_um)
        shift = -np.add(self.corner_px, 0 if region.is_in_um else self.centre_px) * size
        outline = region.outline.moved(1 if region.is_in_um else size, shift)
        return replace(region, outline=outline, is_in_um=False)

    def to_px(self, region: Region, pixel_size_um: float) -> Region:
        shift = np.add(self.corner_px, self.centre_px)
        outline = region.outline.moved(1 / known_or_one(pixel_size_um), shift)
        return replace(region, outline=outline, is_in_um=False)


def known_or_one(pixel_size_um: float) -> float:
    """Only cells in µm without an image have no pixel size, and then any serves."""
    return pixel_size_um if pixel_size_um > 0 else 1.0


def numbered(regions: Iterable[Region], after: Iterable[Region] = ()) -> list[Region]:
    """Each class from 1, or on from the highest number that it has among `after`."""
    last = {one.kind: one.number for one in sorted(after, key=lambda one: one.number)}
    counters = defaultdict(lambda: count(1), {kind: count(n + 1) for kind, n in last.items()})
    return [replace(one, number=next(counters[one.kind])) for one in regions]


def classes_of(regions: Regions) -> list[str]:
    """Of those that are not left out."""
    kinds = {kind for own in regions.values() for one in own for kind in one.classes}
    return sorted(kinds, key=natural_key)


def without_overlaps(regions: Iterable[Region]) -> list[Region]:
    """In the same order. The smaller takes what two share, as a child does in QuPath."""
    if not (regions := list(regions)):
        return regions
    shapes = np.array([one.outline.shape for one in regions], object)
    rank = np.argsort(np.argsort(shapely.area(shapes), kind="stable"))
    own, other = shapely.STRtree(shapes).query(shapes, "intersects")
    for number in np.unique(own[rank[other] < rank[own]]):
        smaller = other[(own == number) & (rank[other] < rank[number])]
        rest = Outline.of(shapes[number] - shapely.union_all(shapes[smaller]))
        regions[number] = replace(regions[number], outline=rest)
    return regions
