"""The regions that the user drew or added, and their changes to those of the files.

The document has, by slide and id, the fields of a `Region` that were set. An outline is a GeoJSON
file of its own, so that the document and the history of edits stay small.
"""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely

from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.errors import InputError
from cellecm_core.study.names import find_name
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import TMA_CORE, Region, Regions
from cellecm_core.workspace.store import SavedStudy

REGIONS = "regions"
_FIELDS = ("kind", "name", "is_left_out", "case_id", "number", "is_in_um")


def edited_regions(saved: SavedStudy, in_files: Regions) -> Regions:
    """By slide, in its pixels."""
    regions = {slide: {one.id: one for one in own} for slide, own in in_files.items()}
    for slide, entries in saved.read(REGIONS).items():
        own = regions.setdefault(slide, {})
        for key, entry in entries.items():
            if entry.get("is_deleted"):
                own.pop(key, None)
                continue
            if "file" in entry:
                own[key] = Region(key, _read_outline(_path(saved, entry["file"])))
            if key in own:
                own[key] = replace(own[key], **{n: entry[n] for n in _FIELDS if n in entry})
    return {slide: list(own.values()) for slide, own in regions.items() if own}


def core_edits(saved: SavedStudy, split: str) -> list[Any]:
    """Those that change what the ROIs are. Only they make the files be read again."""
    return [
        (slide, key, entry | {"is_left_out": None})
        for slide, entries in saved.read(REGIONS).items()
        for key, entry in entries.items()
        if find_name(split or TMA_CORE, [entry.get("kind", ""), entry.get("file_kind", "")])
    ]


def entry_of(saved: SavedStudy, region: Region) -> dict[str, Any]:
    """Stores the outline."""
    name = f"{region.outline.digest}.geojson"
    with replacing(_path(saved, name)) as scratch:
        scratch.write_text(shapely.to_geojson(region.outline.shape), encoding="utf-8")
    return {"file": name} | {field: getattr(region, field) for field in _FIELDS}


def _path(saved: SavedStudy, name: str) -> Path:
    return saved.folder / REGIONS / Path(name).name


@lru_cache(maxsize=4096)
def _read_outline(path: Path) -> Outline:
    try:
        return Outline(shapely.from_geojson(path.read_bytes()).wkb.hex())
    except (OSError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{path} is missing or damaged. Restore it from a backup, or delete {REGIONS}.json in "
            "the study's folder to go back to the regions of the files."
        ) from error
