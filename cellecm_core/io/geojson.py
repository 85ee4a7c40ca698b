"""QuPath's GeoJSON, in and out. Coordinates are pixels, counted from the image's corner."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from shapely.geometry import mapping, shape

from cellecm_core.engine.errors import InputError, counted
from cellecm_core.study.names import distinct, tidy
from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import IGNORED_MARK, TMA_CORE, UNCLASSIFIED, Region

MOST_BYTES, MOST_REGIONS = 200_000_000, 20_000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Releases before 0.3 gave the kind of object as the feature's id.
_DETECTION = re.compile(r"(path)?(cell|detection|tile)(object)?")
_FARTHEST_PX = 1e9


def parse_regions(content: bytes, file_name: str) -> tuple[list[Region], list[str]]:
    """The annotations and TMA cores that have an area, and notes on whatever else there is."""
    regions: list[Region] = []
    skipped: Counter[str] = Counter()
    if len(content) > MOST_BYTES:
        raise too_large(file_name)
    try:
        for feature in _features(json.loads(content)):
            if isinstance(found := _region(feature), str):
                skipped[found] += 1
            else:
                regions.append(found)
            if len(regions) > MOST_REGIONS:
                raise too_large(file_name)
    except InputError:
        raise
    except Exception as error:  # Malformed input surfaces as nearly any error of the two parsers.
        raise InputError(
            f"{file_name} is damaged, or not GeoJSON ({str(error)[:120]}). In QuPath, choose "
            "File, Export objects as GeoJSON."
        ) from error
    ids = distinct(one.id for one in regions)
    notes = [f"Skipped in {file_name}: {counted(n, what)}." for what, n in skipped.items()]
    return [replace(one, id=own) for one, own in zip(regions, ids, strict=True)], notes


def too_large(file_name: str) -> InputError:
    return InputError(
        f"{file_name} has over {MOST_REGIONS:,} regions or {MOST_BYTES // 10**6} MB. Export only "
        "the annotations, without the cells."
    )


def as_geojson(regions: Iterable[Region]) -> str:
    """A region that is left out gets a class that QuPath ignores."""
    features = []
    for region in regions:
        properties: dict[str, Any] = {"objectType": "annotation"}
        kind = region.kind.removesuffix(IGNORED_MARK) + IGNORED_MARK * region.is_left_out
        if kind != UNCLASSIFIED:
            properties["classification"] = {"name": kind}
        properties |= {"name": region.name} if region.name else {}
        properties |= {"metadata": {"Case ID": region.case_id}} if region.case_id else {}
        parts = region.outline.shape
        geometry = mapping(parts.geoms[0] if len(parts.geoms) == 1 else parts)
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        features.append(feature | ({"id": region.id} if _UUID.fullmatch(region.id) else {}))
    return json.dumps({"type": "FeatureCollection", "features": features})


def _features(node: Any) -> Iterator[dict[str, Any]]:
    """QuPath writes a collection, a list, or one feature; a whole hierarchy nests them."""
    if isinstance(node, list):
        for one in node:
            yield from _features(one)
    elif node["type"] == "FeatureCollection":
        yield from _features(node["features"])
    elif node["type"] == "Feature":
        yield from [node] * bool(node["geometry"])
        yield from _features((node.get("properties") or {}).get("childObjects", []))
    else:
        yield {"geometry": node}


def _region(feature: dict[str, Any]) -> Region | str:
    """Or else what it is."""
    properties, given_id = feature.get("properties") or {}, str(feature.get("id", ""))
    kind_of = str(properties.get("objectType") or properties.get("object_type") or given_id)
    kind_of = kind_of.casefold().replace("_", "")
    if _DETECTION.fullmatch(kind_of):
        return "detection"
    if properties.get("isMissing"):
        return "missing core"
    with np.errstate(invalid="ignore"):
        geometry = shape(feature["geometry"])
    if not (np.abs(shapely.get_coordinates(geometry)) < _FARTHEST_PX).all():
        raise ValueError("a coordinate is no usable number")
    if not (outline := Outline.of(geometry)).area:
        return "point or line annotation"
    given = properties.get("classification") or ""
    if isinstance(given, dict):
        given = given.get("name") or ": ".join(given.get("names", ()))
    kind = tidy(str(given)) or UNCLASSIFIED
    is_left_out = kind.endswith(IGNORED_MARK)
    is_core = kind_of.startswith("tmacore") or kind == TMA_CORE + IGNORED_MARK
    metadata = properties.get("metadata") or {}
    return Region(
        given_id if _UUID.fullmatch(given_id) else outline.digest,
        outline,
        TMA_CORE if is_core else kind,
        tidy(str(properties.get("name") or "")),
        is_left_out,
        tidy(str(metadata.get("Case ID") or metadata.get("Unique ID") or "")),
    )
