"""Making an ROI of each region of one class, which de-arrays a TMA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io.cells import CellTable
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.image_sets import ImageSet
from cellecm_core.io.regions import stem_of
from cellecm_core.io.windows import WindowedImage
from cellecm_core.study import RoiImage
from cellecm_core.study.names import (
    distinct,
    find_name,
    matched,
    natural_key,
    relabelled,
    without_series,
)
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import (
    TMA_CORE,
    Placement,
    Region,
    Regions,
    known_or_one,
    without_overlaps,
)

NO_SPLIT = "none"


@dataclass(frozen=True, eq=False)
class CroppedImage(WindowedImage):
    """The rectangle of `shape` whose top-left pixel is at (x, y) `corner_px` of the whole."""

    whole: RoiImage
    corner_px: tuple[int, int]

    @property
    def band_rows(self) -> int:
        return getattr(self.whole, "band_rows", 0)

    def window(
        self, channels: Sequence[str], rows: range, columns: range, level: int, keep: bool
    ) -> np.ndarray:
        left, top = self.corner_px
        down = slice(top + rows.start, top + rows.stop)
        return self.whole.read_window(
            channels, down, slice(left + columns.start, left + columns.stop)
        )

    def digest(self, channels: Sequence[str]) -> str:
        return digest_of(self.whole.digest(channels), self.corner_px, self.shape)


@dataclass(frozen=True)
class Core:
    slide: str
    region: Region
    corner_px: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Cores:
    """by_roi: each under the name of the ROI that it becomes."""

    kind: str
    by_roi: dict[str, Core]

    @classmethod
    def among(cls, regions: Regions, split: str, findings: Findings) -> Self:
        """Those of the class `split`; TMA cores where that is blank."""
        kinds = sorted({one.kind for own in regions.values() for one in own})
        kind = "" if split == NO_SPLIT else find_name(split or TMA_CORE, kinds) or ""
        if not kind and split not in ("", NO_SPLIT):
            raise InputProblem(
                f"No region has the class '{split}', of which ROIs are to be made.",
                f"Give --rois-from one of {listing(kinds) or NO_SPLIT}.",
                {"Keep the images whole": {"rois_from": NO_SPLIT}},
            )
        findings.core_class = kind
        cores = [Core(slide, one) for slide, own in regions.items() for one in own]
        cores = [core for core in cores if core.region.kind == kind]
        has_several = len({core.slide for core in cores}) > 1
        names = [f"{core.slide} " * has_several + core.region.label for core in cores]
        slides = list(dict.fromkeys([*findings.choices["leave_out"], *regions]))
        return cls(kind, dict(zip(distinct([*slides, *names])[len(slides) :], cores, strict=True)))

    @property
    def slides(self) -> dict[str, str]:
        """By core."""
        return {name: core.slide for name, core in self.by_roi.items()}

    def cut_out(
        self,
        table: CellTable,
        objects: pd.DataFrame | None,
        files: Sequence[ImageSet],
        sizes_um: Mapping[str, float],
        left_out: Sequence[str],
        findings: Findings,
    ) -> tuple[Self, CellTable, pd.DataFrame | None]:
        """The cores as placed, and the cells and the masks' objects in them. `files` are changed.

        sizes_um: the pixel size of each slide that has cores.
        """
        centre_px, cores = centre_of(table), self._in_pixels(sizes_um, centre_of(table))
        rois = {*table.table["roi"].unique(), *(roi for own in files for roi in own.images)}
        whole = sorted(rois - set(sizes_um), key=natural_key)
        is_in_um = {s: table.in_microns and s not in table.uncalibrated for s in sizes_um}
        scales = {slide: 1 / size if is_in_um[slide] else 1 for slide, size in sizes_um.items()}
        cells = cores._sorted_in(table.table, scales, centre_px)
        cores._state(len(table.table), len(cells), whole, findings)
        cores = replace(cores, by_roi={n: c for n, c in cores.by_roi.items() if n not in left_out})
        if left_out:
            findings.note(f"Left out at your request: {listing(left_out, 100)}.")
            cells = cells[~cells["roi"].isin(left_out)].copy(deep=False)
        if objects is not None:
            objects = cores._sorted_in(objects, dict.fromkeys(sizes_um, 1), centre_px)
        for own in files:
            cores._crop(own, list(sizes_um))
        in_px = [name for name, slide in cores.slides.items() if slide in table.uncalibrated]
        table = replace(table, table=cells, uncalibrated=[*table.uncalibrated, *in_px])
        return cores, table, objects

    def by_slide(self, sizes_um: pd.Series) -> dict[str, float]:
        """From the pixel sizes of the cores."""
        firsts = sizes_um.groupby(self.slides).first()
        return {slide: known_or_one(firsts.get(slide, np.nan)) for slide in self.slides.values()}

    def check_sizes(self, by_roi: pd.Series, of_slides: Mapping[str, float]) -> None:
        """That the cells were sorted into cores by the pixel size that is then used."""
        for roi, slide in self.slides.items():
            if not np.isclose(known_or_one(by_roi.get(roi, of_slides[slide])), of_slides[slide]):
                raise InputProblem(
                    f"The cores of {slide} need one pixel size, from the image or the sheet.",
                    "Or give --pixel-size.",
                )

    def case_ids(self) -> pd.Series:
        """By core, of those that have one."""
        ids = {name: core.region.case_id for name, core in self.by_roi.items()}
        return pd.Series({name: own for name, own in ids.items() if own}, dtype=object)

    def _in_pixels(self, sizes_um: Mapping[str, float], centre_px: float) -> Self:
        """Each with the corner of its rectangle, and without what it shares with a smaller one."""
        placed = {}
        for slide in dict.fromkeys(self.slides.values()):
            names = [name for name, core in self.by_roi.items() if core.slide == slide]
            place = Placement(slide, centre_px=centre_px)
            regions = (self.by_roi[name].region for name in names)
            regions = (
                place.to_px(one, sizes_um[slide]) if one.is_in_um else one for one in regions
            )
            for name, region in zip(names, without_overlaps(regions), strict=True):
                if region.outline.area:
                    left, top = np.floor(region.outline.bounds[:2]).clip(0).astype(int).tolist()
                    placed[name] = Core(slide, region, (left, top))
        return replace(self, by_roi=placed)

    def _sorted_in(
        self, table: pd.DataFrame, px_per_unit: Mapping[str, float], centre_px: float
    ) -> pd.DataFrame:
        """Rows with roi, x and y, each in its core and counted from its corner, or else dropped."""
        roi = pd.Categorical(table["roi"])
        codes, xy = roi.codes.astype(np.int32), table[["x", "y"]].to_numpy(float, copy=True)
        numbers = {name: len(roi.categories) + n for n, name in enumerate(self.by_roi)}
        for slide, scale in px_per_unit.items():
            rows = np.flatnonzero(roi == slide)
            rows = rows[np.argsort(xy[rows, 1])]
            points, codes[rows] = xy[rows] * scale + centre_px, -1
            y = np.ascontiguousarray(points[:, 1])
            for name, core in self.by_roi.items():
                if core.slide == slide:
                    _, top, _, bottom = core.region.outline.bounds
                    band = slice(np.searchsorted(y, top), np.searchsorted(y, bottom, "right"))
                    own = rows[band][core.region.outline.holds(points[band])]
                    own = own[codes[own] < 0]
                    codes[own], xy[own] = numbers[name], xy[own] - np.divide(core.corner_px, scale)
        names = pd.Categorical.from_codes(codes, [*roi.categories, *self.by_roi])
        moved = table.assign(roi=names.remove_unused_categories(), x=xy[:, 0], y=xy[:, 1])
        return moved[codes >= 0].copy(deep=False)

    def _crop(self, files: ImageSet, slides: Sequence[str]) -> None:
        """Puts the cores' rectangles in the place of the slides."""
        for name, core in self.by_roi.items():
            if image := files.images.get(core.slide):
                ends = np.minimum(np.ceil(core.region.outline.bounds[2:]), image.shape[::-1])
                columns, rows = (ends.astype(int) - core.corner_px).tolist()
                if min(rows, columns) > 0:
                    part = CroppedImage(
                        image.channels,
                        (rows, columns),
                        getattr(image, "paths", ()),
                        image,
                        core.corner_px,
                    )
                    files.add(name, part, files.pixel_sizes_um.get(core.slide))
        for slide in slides:
            files.images.pop(slide, None)
            files.origins_um.pop(slide, None)

    def placements(self, centre_px: float) -> dict[str, Placement]:
        return {n: Placement(c.slide, c.corner_px, centre_px) for n, c in self.by_roi.items()}

    def outlines_um(self, sizes_um: pd.Series, centre_px: float) -> dict[str, Outline]:
        """Of those that `sizes_um` lists."""
        return {
            name: place.to_um(self.by_roi[name].region, sizes_um[name]).outline
            for name, place in self.placements(centre_px).items()
            if name in sizes_um
        }

    def _state(self, before: int, after: int, whole: Sequence[str], findings: Findings) -> None:
        """The numbers are of cells."""
        if before and not after:
            raise InputError(
                f"No cell lies in a region of the class '{self.kind}'. Check the pixel size, and "
                "that the regions were drawn on these images."
            )
        findings.decided["ROIs"] = (
            f"one for each of {counted(len(self.by_roi), 'region')} of the class '{self.kind}'; "
            f"{before - after:,} of {counted(before, 'cell')} lie in none and are left out"
        )
        if 2 * after < before:
            findings.note(f"Most cells lie outside the regions of the class '{self.kind}'.")
        if whole:
            findings.note(f"Without a region of '{self.kind}', and kept whole: {listing(whole)}.")


def centre_of(table: CellTable) -> float:
    """Where the cells' (0, 0) lies in the first pixel: QuPath counts from its corner."""
    return 0.0 if table.vendor == "QuPath" else 0.5


def rejoin_qupath_cores(table: CellTable, parsed: Mapping[Path, list[Region]]) -> None:
    """QuPath's table names each cell's core, but gives its place on the slide. Where the cores'
    outlines are there, the cells go back to their slide, to be cut out with the image.
    """
    rois = list(map(str, table.table["roi"].unique()))
    slides: dict[str, str] = {}
    for path, regions in parsed.items():
        stem = stem_of(without_series(stem_of(path.name)))
        names = [*(one.name for one in regions if one.kind == TMA_CORE), "no core"]
        if len(names) > 1:
            found = matched(rois, [*names, *(f"{stem} {name}" for name in names)])
            slides |= dict.fromkeys(found, stem)
    if slides:
        table.table["roi"] = relabelled(table.table["roi"], lambda roi: slides.get(roi, roi))
