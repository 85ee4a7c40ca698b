"""Drawing, naming, leaving out and deleting regions. Each is one action that can be undone."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.graph.tissue_pieces import tissue_pieces
from cellecm_core.io.geojson import as_geojson, parse_regions
from cellecm_core.io.regions import roi_of_file
from cellecm_core.study import Study
from cellecm_core.study.names import find_name, tidy
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import IGNORED_MARK, TISSUE, UNCLASSIFIED, Region, Regions, numbered
from cellecm_core.study.subsets import (
    ALL_LEFT_OUT,
    left_over,
    placement_of,
    rois_with_stray_regions,
    with_regions,
)
from cellecm_core.workspace.history import Documents, action
from cellecm_core.workspace.store import RECORD, SavedStudy
from cellecm_core.workspace.stored_regions import REGIONS, edited_regions, entry_of
from cellecm_core.workspace.studies import open_uncut, read_saved


def slide_regions(saved: SavedStudy) -> Regions:
    """In pixels, with the user's edits."""
    return edited_regions(saved, read_saved(saved).findings.regions)


def exported(saved: SavedStudy, slide: str) -> str:
    """GeoJSON for QuPath. The slide's pixel size must be known."""
    study = open_uncut(saved)
    roi = next(roi for roi in study.rois if placement_of(study, roi).slide == slide)
    place, size = replace(placement_of(study, roi), corner_px=(0, 0)), study.pixel_size_um(roi)
    regions = slide_regions(saved).get(slide, ())
    return as_geojson(place.to_px(one, size) if one.is_in_um else one for one in regions)


def draw_region(
    saved: SavedStudy,
    roi: str,
    points_um: Sequence[Sequence[float]],
    kind: str,
) -> None:
    """It is left out where all others of its class are, or its class ends in *."""
    points = np.array(points_um, float)
    is_shape = len(points) >= 3 and np.isfinite(points).all()
    if not is_shape or not (outline := Outline.of(shapely.Polygon(points))).area:
        raise InputError("That line encloses nothing. Draw around the region.")
    with saved.locked():
        if roi not in open_uncut(saved).rois:
            raise InputError(f"There is no longer an ROI {roi}, so nothing was drawn.")
        regions = [one for own in slide_regions(saved).values() for one in own]
        kind = _spelled(kind, regions)
        alike = [one.is_left_out for one in regions if one.kind == kind]
        is_left_out = kind.endswith(IGNORED_MARK) or (bool(alike) and all(alike))
        region = Region(str(uuid.uuid4()), outline, kind, is_left_out=is_left_out)
        with action(saved, f"drew a region of {kind} in {roi}") as documents:
            _add(documents, _on_slides(open_uncut(saved), {roi: [region]}))


def find_tissue(saved: SavedStudy, settings: ClusterSettings) -> None:
    """Each separate piece of tissue becomes a region, in the place of those found before."""
    with action(saved, "outlined the tissue") as documents:
        study = open_uncut(saved)
        pieces = {
            roi: [
                Region(f"{TISSUE} {name}", outline, TISSUE, name) for name, outline in own.items()
            ]
            for roi, own in tissue_pieces(study, settings).items()
            if placement_of(study, roi).slide == roi
        }
        if not any(pieces.values()):
            raise InputError("No tissue was found in an image that is still whole.")
        for slide in filter(documents[REGIONS].get, pieces):
            entries = documents[REGIONS][slide].items()
            documents[REGIONS][slide] = {k: v for k, v in entries if not k.startswith(TISSUE)}
        _add(documents, _on_slides(study, pieces))


def add_files(saved: SavedStudy, files: Sequence[tuple[str, bytes]], shown_roi: str) -> None:
    """Each (name, content) goes to the ROI of its name; failing that, a lone one to that shown."""
    with action(saved, f"added the regions of {listing(name for name, _ in files)}") as documents:
        study = open_uncut(saved)
        added: dict[str, list[Region]] = {}
        slides = {placement_of(study, roi).slide: roi for roi in study.rois}
        for name, content in files:
            slide = roi_of_file(name, list(slides), is_only=False)
            if slide is None and len(files) == 1:
                slide = placement_of(study, shown_roi).slide
            if slide is None or slide not in slides:
                raise InputError(f"No ROI is called like {name}. Rename it, or add it by itself.")
            if not study.pixel_size_um(slides[slide]) > 0:
                raise InputError(
                    "These regions are in pixels. Set the Pixel size under Files and columns."
                )
            if not (regions := parse_regions(content, name)[0]):
                raise InputError(f"{name} has no annotation with an area.")
            placed = with_regions(study, {slide: regions})
            if len(rois_with_stray_regions(placed)) == len(placed.regions):
                raise InputError(f"The regions of {name} all lie off {slide}. Is it another ROI's?")
            added[slide] = [*added.get(slide, ()), *regions]
        _add(documents, added)


def change_region(saved: SavedStudy, slide: str, region_id: str, **changes: Any) -> None:
    """`changes` hold `name`, `kind`, `is_left_out` or `is_deleted`."""
    with saved.locked():
        regions = slide_regions(saved)
        own = regions.get(slide, ())
        if not (region := next((one for one in own if one.id == region_id), None)):
            raise InputError("That region is no longer there, so nothing was changed.")
        if "name" in changes:
            changes["name"] = tidy(changes["name"] or "")
        if "kind" in changes:
            others = (one for some in regions.values() for one in some if one is not region)
            changes["kind"] = kind = _spelled(changes["kind"] or "", others)
            changes["number"] = numbered([replace(region, kind=kind)], own)[0].number
            changes |= {"is_left_out": True} if kind.endswith(IGNORED_MARK) else {}
        with action(saved, f"{_verb(changes)} the region {region.label} of {slide}") as documents:
            entries = documents[REGIONS].setdefault(slide, {})
            entries[region_id] = entries.get(region_id, {"file_kind": region.kind}) | changes
            changed = [
                replace(one, is_left_out=changes.get("is_left_out", one.is_left_out))
                if one is region
                else one
                for one in own
            ]
            _check_something_is_left(saved, {**regions, slide: changed})
            _keep_split_possible(documents, region, changes, regions)


def leave_out_class(saved: SavedStudy, kind: str, *, is_left_out: bool) -> None:
    """All regions of the class, in every ROI."""
    what = f"{'left out' if is_left_out else 'put back'} the regions of {kind}"
    with action(saved, what) as documents:
        regions = {
            slide: [
                replace(one, is_left_out=is_left_out) if one.kind == kind else one for one in own
            ]
            for slide, own in slide_regions(saved).items()
        }
        _check_something_is_left(saved, regions)
        for slide, own in regions.items():
            for region in (one for one in own if one.kind == kind):
                entries = documents[REGIONS].setdefault(slide, {})
                entries.setdefault(region.id, {"file_kind": kind})["is_left_out"] = is_left_out


def _verb(changes: Mapping[str, Any]) -> str:
    if changes.keys() == {"is_left_out"}:
        return "left out" if changes["is_left_out"] else "put back"
    return "deleted" if "is_deleted" in changes else "renamed"


def _spelled(kind: str, regions: Iterable[Region]) -> str:
    """A class that is there already keeps its spelling."""
    kind = tidy(kind) or UNCLASSIFIED
    known = {
        one.kind
        for one in regions
        if one.kind.endswith(IGNORED_MARK) == kind.endswith(IGNORED_MARK)
    }
    return find_name(kind, known) or kind


def _on_slides(study: Study, by_roi: Regions) -> Regions:
    found: dict[str, list[Region]] = {}
    for roi, regions in by_roi.items():
        place, size = placement_of(study, roi), study.pixel_size_um(roi)
        for region in regions:
            if size > 0:
                moved = place.to_px(region, size)
            else:
                outline = region.outline.moved(shift=place.corner_px)
                moved = replace(region, outline=outline, is_in_um=True)
            found.setdefault(place.slide, []).append(moved)
    return found


def _add(documents: Documents, added: Regions) -> None:
    regions = dict(slide_regions(documents.saved))
    for slide, new in added.items():
        ids = {one.id for one in new}
        others = [one for one in regions.get(slide, ()) if one.id not in ids]
        new = numbered(new, others)
        regions[slide] = [*others, *new]
        entries = {one.id: entry_of(documents.saved, one) for one in new}
        documents[REGIONS].setdefault(slide, {}).update(entries)
    _check_something_is_left(documents.saved, regions)


def _check_something_is_left(saved: SavedStudy, regions: Regions) -> None:
    if not left_over(with_regions(open_uncut(saved), regions)):
        raise InputError(f"{ALL_LEFT_OUT} Nothing was changed.")


def _keep_split_possible(
    documents: Documents, region: Region, changes: Mapping[str, Any], regions: Regions
) -> None:
    """When the last region of the class that makes the ROIs goes, the images are whole again."""
    options = documents[RECORD]["options"]
    is_going = "is_deleted" in changes or changes.get("kind", region.kind) != region.kind
    is_last = sum(one.kind == region.kind for own in regions.values() for one in own) == 1
    if is_going and is_last and find_name(options.get("rois_from", ""), [region.kind]):
        del options["rois_from"]
