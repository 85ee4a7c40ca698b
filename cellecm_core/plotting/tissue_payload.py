"""A tissue view as JSON for the viewer, with its arrays in binary."""

import base64
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.graph.tiles import Bounds, Tile
from cellecm_core.plotting import overview
from cellecm_core.plotting.looks import Look
from cellecm_core.plotting.pictures import Sight
from cellecm_core.plotting.tissue import Panel, TissueView

# A pin is also printed and projected.
_PINNED_DENSITY = 1.6


def view_payload(view: TissueView, look: Look | None = None) -> list[dict[str, Any]]:
    """With a `look`, it holds all that a page's viewer had fetched to show that."""
    look, panels = look or {}, []
    for number, panel in enumerate(view.panels):
        hidden, window = look.get("hidden", ()), view.window(look, number)
        panels.append(own := _panel_payload(panel, hidden))
        if number < len(look.get("views", ())):
            px_per_um = look["views"][number]["px_per_um"]
            sight = Sight(window or panel.bounds_um, px_per_um, _PINNED_DENSITY)
            own["sharp"] = sharp_payload(panel, sight)
        if window and panel.is_slide:
            own["part"] = part_payload(panel, _with_margin(window, panel), hidden)
    return panels


def sharp_payload(panel: Panel, sight: Sight) -> dict[str, Any] | None:
    if not (panel.picture and panel.picture.closer):
        return None
    return {name: one and one.payload() for name, one in panel.picture.closer(sight).items()}


def part_payload(panel: Panel, window: Bounds, hidden: Collection[str]) -> dict[str, Any]:
    """Of a whole slide: the window's nodes and edges, or its raster if those are too many."""
    if part := overview.part_within(panel, window, hidden):
        return _layers(part) | {"window": window}
    return _raster_layers(panel, window, hidden) | {"window": window}


def _with_margin(window: Bounds, panel: Panel) -> Bounds:
    """Wide enough for the edges that leave the window."""
    return Tile(*window).grown(0.08 * (window[3] - window[1])).within(panel.bounds_um)


def _panel_payload(panel: Panel, hidden: Collection[str]) -> dict[str, Any]:
    layers = _raster_layers(panel, panel.bounds_um, hidden) if panel.is_slide else _layers(panel)
    picture = panel.picture and panel.picture.payload()
    place = {"title": panel.title, "place": panel.place, "bounds": panel.bounds_um}
    return place | layers | {"picture": picture}


def _raster_layers(panel: Panel, window: Bounds, hidden: Collection[str]) -> dict[str, Any]:
    raster = overview.raster(panel, window, hidden).payload()
    return _layers(overview.cropped(panel, None)) | {"raster": raster}


def _layers(panel: Panel) -> dict[str, Any]:
    return {
        "xy": _packed(panel.xy_um.astype(float)),
        "marks": [{**vars(marks), "nodes": _packed(marks.nodes)} for marks in panel.marks],
        "links": [
            {**vars(links), "pairs": _packed(links.pairs), "values": None} for links in panel.links
        ],
        "details": {name: _packed(values) for name, values in panel.details.items()},
    }


def _packed(values: np.ndarray) -> dict[str, Any]:
    if values.dtype.kind in "OUS":
        codes, texts = pd.factorize(values)
        return {**_packed(codes + 1), "texts": ["", *map(str, texts)]}
    whole = values.dtype.kind in "iub" and values.min(initial=0) >= 0
    dtype = np.min_scalar_type(values.max(initial=0) * 1) if whole else np.dtype(np.float32)
    dtype = np.dtype(np.float64) if dtype.itemsize > 4 else dtype
    return {"type": dtype.name, "data": base64.b64encode(values.astype(dtype).tobytes()).decode()}
