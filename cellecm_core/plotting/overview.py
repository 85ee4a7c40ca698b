"""Whole slides have more nodes than a browser can hold. They are sent as a raster, and as nodes
and edges only for the window that is on screen.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageColor

from cellecm_core.plotting.composite import Picture, data_url

if TYPE_CHECKING:
    from cellecm_core.plotting.tissue import Panel

Bounds = tuple[float, float, float, float]

MOST_NODES = 120_000
_RASTER_PX = 1200


def nodes_within(panel: "Panel", window: Bounds) -> np.ndarray:
    """(node,) mask."""
    left, top, right, bottom = window
    x, y = panel.xy_um.T
    inside = (y >= top) & (y < bottom)
    band = np.flatnonzero(inside)
    inside[band] = (x[band] >= left) & (x[band] < right)
    return inside


def cropped(panel: "Panel", inside: np.ndarray) -> "Panel":
    """The masked nodes and the edges among them. Empty layers stay, for the legend."""
    kept = np.flatnonzero(inside)
    return replace(
        panel,
        xy_um=panel.xy_um[kept],
        marks=[
            replace(marks, nodes=_renumbered(marks.nodes, inside, kept)) for marks in panel.marks
        ],
        links=[
            replace(links, pairs=_renumbered(links.pairs, inside, kept)) for links in panel.links
        ],
        details={name: values[kept] for name, values in panel.details.items()},
    )


def raster(panel: "Panel", window: Bounds, hidden: Collection[str] = ()) -> Picture:
    """Each node as one pixel of its layer's colour, on a transparent ground."""
    left, top, right, bottom = window
    tile_um = max((2 * m.radius_um for m in panel.marks if m.shape != "circle"), default=0)
    # Pixels smaller than a patch would leave gaps between patches.
    pixel_um = max(max(right - left, bottom - top) / _RASTER_PX, tile_um * 1.001)
    width, height = (math.ceil(side / pixel_um) for side in (right - left, bottom - top))
    layers = [marks for marks in panel.marks if marks.name not in hidden][:255]
    inside = nodes_within(panel, window)
    pixels = np.zeros((height, width), np.uint8)
    for number, marks in enumerate(layers, start=1):
        x, y = panel.xy_um.take(marks.nodes[inside[marks.nodes]], axis=0).T
        rows = np.minimum((y - top) / pixel_um, height - 1).astype(np.int32)
        pixels[rows, np.minimum((x - left) / pixel_um, width - 1).astype(np.int32)] = number
    colours = [(*ImageColor.getrgb(m.colour)[:3], round(255 * m.opacity)) for m in layers]
    image = Image.fromarray(pixels)
    image.putpalette(bytes(part for colour in [(0, 0, 0, 0), *colours] for part in colour), "RGBA")
    bounds = left, top, left + width * pixel_um, top + height * pixel_um
    return Picture(data_url(image, "PNG"), bounds)


def _renumbered(nodes: np.ndarray, inside: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Of (node,) or (edge, 2) indices, those wholly inside, as positions in `kept`."""
    if not len(kept):
        return nodes[:0]
    if nodes.ndim == 1:
        return np.searchsorted(kept, nodes[inside[nodes]])
    pairs = nodes[inside[nodes[:, 0]]]
    return np.searchsorted(kept, pairs[inside[pairs[:, 1]]])
