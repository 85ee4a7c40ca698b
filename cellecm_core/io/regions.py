"""Finding a source's files of regions, and the ROI that each belongs to."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import geojson, sources
from cellecm_core.io.findings import Findings, InputProblem, decoding
from cellecm_core.io.layout import Layout
from cellecm_core.io.region_labels import label_regions, read_label_names
from cellecm_core.study import RoiImage
from cellecm_core.study.names import image_stem, matched
from cellecm_core.study.regions import Region, numbered

_ENDING = re.compile(r"[ _.-]+(annotations?|regions?|labels?|cores)$", re.IGNORECASE)


def without_them(error: object) -> InputProblem:
    fixes = {"Go on without the files of regions": {"region_files": False}}
    return InputProblem(str(error), "Or give --no-region-files.", fixes)


def read_geojson_files(files: Sequence[Path], findings: Findings) -> dict[Path, list[Region]]:
    found = {}
    for path in (one for one in files if one.suffix.lower() == sources.GEOJSON):
        is_meant = sources.REGION_FOLDER.fullmatch(path.parent.name.casefold())
        if findings.guessing and not is_meant:
            findings.note(f"As in release 0.1.0, not read: {path.name}. Move it to regions/.")
            continue
        try:
            with decoding(path):
                if path.stat().st_size > geojson.MOST_BYTES:
                    raise geojson.too_large(path.name)
                found[path], notes = geojson.parse_regions(path.read_bytes(), path.name)
        except InputError as error:
            if is_meant:
                raise without_them(error) from error
            notes = [f"Unused: {error}"]
        for note in notes:
            findings.note(note)
    return found


def stem_of(file_name: str) -> str:
    return image_stem(re.sub(r"\.(geo)?json$", "", file_name, flags=re.IGNORECASE))


def roi_of_file(file_name: str, rois: Sequence[str], *, is_only: bool) -> str | None:
    """`is_only` says that there is no other file, so that it belongs to a lone ROI."""
    stem = stem_of(file_name)
    for name in (stem, _ENDING.sub("", stem)):
        if found := matched([name], rois):
            return found[name]
    return rois[0] if is_only and len(rois) == 1 else None


def regions_by_roi(
    layout: Layout,
    parsed: Mapping[Path, list[Region]],
    rois: Sequence[str],
    images: Mapping[str, RoiImage],
    findings: Findings,
) -> dict[str, list[Region]]:
    """In pixels. `parsed` holds the regions of the GeoJSON files of the layout."""
    files = layout.region_files
    tables = [path for path in files if path.name.casefold() in sources.CLASS_TABLES]
    pictures = [p for p in files if p not in tables and p.suffix.lower() != sources.GEOJSON]
    paths = [*(path for path in parsed if parsed[path]), *pictures]
    found: dict[str, dict[str, Region]] = defaultdict(dict)
    for name, stored in layout.store_regions.items():
        found[name] = {region.id: region for region in stored}
    strays = []
    try:
        names = read_label_names(tables[0]) if tables else {}
        for path in paths:
            if (roi := roi_of_file(path.name, rois, is_only=len(paths) == 1)) is None:
                strays.append(path.name)
                continue
            shape = images[roi].shape if roi in images else None
            own = parsed[path] if path in parsed else label_regions(path, names, shape)
            found[roi] |= {region.id: region for region in own}
    except InputError as error:
        raise without_them(error) from error
    if strays:
        findings.note(
            f"Unused, as no ROI has their name: the regions in {listing(strays)}. Name each file "
            f"after its ROI, as in regions/{rois[0] if rois else 'A1'}.geojson."
        )
    regions = {roi: numbered(own.values()) for roi, own in found.items()}
    if count := sum(map(len, regions.values())):
        kinds = sorted({one.kind for own in regions.values() for one in own})
        findings.decided["Regions"] = (
            f"{count:,} read for {counted(len(regions), 'ROI')} ({listing(kinds)})"
        )
    return regions
