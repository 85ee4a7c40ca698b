"""A study narrowed to some of its ROIs, or to parts of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.study.choices import REGION_COLUMN
from cellecm_core.study.columns import ColumnChoice
from cellecm_core.study.names import known_name, natural_key
from cellecm_core.study.outline import UM2_PER_MM2, Outline
from cellecm_core.study.regions import (
    UNCLASSIFIED,
    Placement,
    Region,
    Regions,
    classes_of,
    without_overlaps,
)

if TYPE_CHECKING:
    from cellecm_core.study.model import Study

LEFT_OUT = "Regions left out"
ALL_LEFT_OUT = "The regions that are left out cover everything, so nothing could be analysed."
_SLIVER_UM2 = 1e-3


class _Part(NamedTuple):
    """What is kept of an ROI; None for all of it."""

    roi: str
    outline: Outline | None


def with_rows(study: "Study", passing: pd.Series) -> "Study":
    """Only the ROIs, and the unused rows of the sheet, that pass."""
    parts = {roi: _Part(roi, None) for roi in study.rois if passing[roi]}
    unused = study.unused_samples
    return replace(_cut(study, parts), unused_samples=unused[passing[unused.index]])


def with_regions(study: "Study", on_slides: Regions) -> "Study":
    """For a study that is narrowed by nothing but its cores. `on_slides` are in pixels, and a core
    gets those of its slide that reach into it.
    """
    regions = {}
    for roi in study.rois if on_slides else ():
        place, size = placement_of(study, roi), study.pixel_size_um(roi)
        own = list(on_slides.get(place.slide, ()))
        if core := study.kept.get(roi):
            around = place.to_px(Region("", core), size).outline
            own = [one for one in own if one.is_in_um or one.outline.may_meet(around)]
        own = [place.to_um(one, size) for one in own]
        # Neighbouring cores may touch, or share a rounding error.
        if own := [one for one in own if not core or (one.outline & core).area > _SLIVER_UM2]:
            regions[roi] = tuple(own)
    return replace(study, regions=regions) if regions or study.regions else study


def placement_of(study: "Study", roi: str) -> Placement:
    return study.placements.get(roi) or Placement(roi)


def rois_with_stray_regions(study: "Study") -> list[str]:
    """Those of which every region lies off the image."""
    fields = {roi: Outline.around(study.bounds_um(roi)) for roi in study.regions}
    return [
        roi
        for roi, own in study.regions.items()
        if not any(one.outline.may_meet(fields[roi]) for one in own)
    ]


def left_over(study: "Study") -> dict[str, Outline | None]:
    """Of each ROI, what the regions that are left out leave: None for all, no entry for nothing."""
    left: dict[str, Outline | None] = {}
    for roi in study.rois:
        if not (marked := [one.outline for one in study.regions.get(roi, ()) if one.is_left_out]):
            left[roi] = None
        elif (rest := _analysed(study, roi) - Outline.union(marked)).area > _SLIVER_UM2:
            left[roi] = rest
    return left


def left_out_cells(study: "Study") -> np.ndarray:
    """(cell,) those that `without_left_out` drops."""
    is_out = np.ones(len(study.cells), bool)
    for roi, rest in left_over(study).items():
        is_out[study.cell_rows(roi)] = ~rest.holds(study.cell_xy_um(roi)) if rest else False
    return is_out


def without_left_out(study: "Study") -> "Study":
    """Without the regions that are marked as left out."""
    marked = {roi: [one for one in own if one.is_left_out] for roi, own in study.regions.items()}
    if not any(marked.values()):
        return study
    if not (left := left_over(study)):
        raise InputError(ALL_LEFT_OUT)
    cut = _cut(study, {roi: _Part(roi, outline) for roi, outline in left.items()})
    emptied = [roi for roi in study.rois if roi not in left]
    lost_um2 = sum(_analysed(study, roi).area for roi in marked if marked[roi])
    lost_um2 -= sum(outline.area for outline in left.values() if outline)
    regions = {(placement_of(study, r).slide, one.id): one for r in marked for one in marked[r]}
    kinds = listing(sorted({one.kind for one in regions.values()}, key=natural_key))
    said = (
        f"{counted(len(regions), 'region')} ({kinds}) in "
        f"{counted(sum(map(bool, marked.values())), 'ROI')}, with "
        f"{lost_um2 / UM2_PER_MM2:.3g} mm² and "
        f"{counted(len(study.cells) - len(cut.cells), 'cell')}"
    )
    notes = [f"Left out whole by a region: {listing(emptied)}."] * bool(emptied)
    reading = study.reading | {LEFT_OUT: said}
    return replace(cut, reading=reading, notes=(*study.notes, *notes))


def within_classes(study: "Study", typed: Sequence[str]) -> "Study":
    """Only what lies in regions of those classes."""
    kinds, parts = _classes(study, typed), {}
    for roi in study.rois:
        if own := [one.outline for one in _of_classes(study, roi, kinds)]:
            parts[roi] = _Part(roi, _analysed(study, roi) & Outline.union(own))
    return _noted(study, _cut(study, _with_area(parts, kinds)), f"Regions of {listing(kinds)}")


def split_by_class(study: "Study", typed: Sequence[str]) -> "Study":
    """Each ROI as one ROI for each of those classes, with a column that says which."""
    if len(kinds := _classes(study, typed)) < 2:
        raise InputError("Comparing regions takes two classes or more, such as Tumor and Stroma.")
    parts, kind_of = {}, {}
    for roi in study.rois:
        regions = without_overlaps(_of_classes(study, roi, kinds))
        for kind in kinds:
            if own := [one.outline for one in regions if _class_among(one, kinds) == kind]:
                name = f"{roi} · {kind}"
                parts[name] = _Part(roi, _analysed(study, roi) & Outline.union(own))
                kind_of[name] = kind
    parts = _with_area(parts, kinds)
    cut = _cut(study, {name: parts[name] for name in sorted(parts, key=natural_key)})
    samples = cut.samples.drop(columns=REGION_COLUMN, errors="ignore")
    samples.insert(1, REGION_COLUMN, samples.index.map(kind_of))
    choice = ColumnChoice(kind="category", missing=(), order=tuple(kinds))
    cut = replace(
        cut,
        samples=samples,
        column_choices=study.column_choices | {REGION_COLUMN: choice},
        parents={name: part.roi for name, part in parts.items()},
    )
    return _noted(study, cut, f"Regions of {listing(kinds)}, each class apart")


def _classes(study: "Study", typed: Sequence[str]) -> list[str]:
    if not (known := classes_of(study.regions)):
        raise InputError(
            f"These ROIs have no regions, and so none of {listing(typed)}. Draw them under Regions "
            "on the Data page, or add QuPath's export as regions/<roi>.geojson."
        )
    return list(dict.fromkeys(known_name(name, known, "class of regions") for name in typed))


def _of_classes(study: "Study", roi: str, kinds: Sequence[str]) -> list[Region]:
    return [one for one in study.regions.get(roi, ()) if not one.classes.isdisjoint(kinds)]


def _class_among(region: Region, kinds: Sequence[str]) -> str:
    """The most specific."""
    own = region.classes.intersection(kinds)
    return max(own, key=lambda kind: (kind != UNCLASSIFIED, len(kind)))


def _analysed(study: "Study", roi: str) -> Outline:
    return study.kept.get(roi) or Outline.around(study.bounds_um(roi))


def _with_area(parts: Mapping[str, _Part], kinds: Sequence[str]) -> dict[str, _Part]:
    if not (kept := {name: one for name, one in parts.items() if one.outline and one.outline.area}):
        raise InputError(
            f"Nothing lies in the regions of {listing(kinds)}: they are off the images, or within "
            "regions that are left out. Choose another class."
        )
    return kept


def _noted(study: "Study", cut: "Study", what: str) -> "Study":
    rois = len({cut.parents.get(roi, roi) for roi in cut.rois})
    sentence = (
        f"{what}: {len(cut.cells):,} of {counted(len(study.cells), 'cell')} are analysed, in "
        f"{rois:,} of {counted(len(study.rois), 'ROI')}."
    )
    return replace(cut, notes=(*study.notes, sentence))


def _cut(study: "Study", parts: Mapping[str, _Part]) -> "Study":
    """An ROI for each part, under its name."""
    taken = np.zeros(len(study.cells), bool)

    def inside(part: _Part) -> np.ndarray:
        own = study.cell_rows(part.roi)
        rows = np.arange(own.start, own.stop)
        return rows[part.outline.holds(study.cell_xy_um(part.roi))] if part.outline else rows

    chosen = []
    for rows in map_tasks(inside, parts.values()):
        chosen.append(rows[~taken[rows]])  # A cell on the line between two parts counts once.
        taken[rows] = True
    rows, names = np.concatenate(chosen), list(parts)
    cells = study.cells.take(rows).reset_index(drop=True)
    codes = np.repeat(np.arange(len(names)), list(map(len, chosen)))
    cells["roi"] = pd.Categorical.from_codes(codes, names)
    cells["cell_type"] = cells["cell_type"].cat.remove_unused_categories()
    samples = study.samples.loc[[part.roi for part in parts.values()]]

    def renamed(by_roi: Mapping[str, Any]) -> dict[str, Any]:
        return {name: by_roi[part.roi] for name, part in parts.items() if part.roi in by_roi}

    # Files keep their order, which is part of their digest.
    def files(by_roi: Mapping[str, Any]) -> dict[str, Any]:
        return {roi: by_roi[roi] for roi in by_roi if roi in parts} | renamed(by_roi)

    outlines = {name: part.outline for name, part in parts.items() if part.outline}
    return replace(
        study,
        cells=cells,
        samples=samples.set_axis(pd.Index(names, name="roi")),
        images=files(study.images),
        masks=files(study.masks),
        regions=renamed(study.regions),
        placements=renamed(study.placements),
        parents=renamed(study.parents),
        kept=renamed(study.kept) | outlines,
        immune_types=tuple(t for t in study.immune_types if t in cells["cell_type"].cat.categories),
        source_rows=None if study.source_rows is None else study.source_rows[rows],
        all_types=study.all_types or study.cell_types,
        known_names=study.names,
    )
