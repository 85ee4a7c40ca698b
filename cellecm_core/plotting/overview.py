"""Whole slides have more nodes than a browser can hold. They are sent as a raster, and as nodes
and edges only for the window that is on screen.
"""

import math
import threading
from collections.abc import Collection
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached
from PIL import Image, ImageColor

from cellecm_core.graph.tiles import Bounds
from cellecm_core.plotting.pictures import Picture, data_url
from cellecm_core.plotting.tissue import Marks, Panel

# More than this in a window would be drawn slowly, and too small to tell their edges apart.
MOST_WINDOW_NODES = 50_000
_RASTER_PX, _FINEST_PX = 1200, 4800


def nodes_within(panel: Panel, window: Bounds) -> np.ndarray:
    """(node,) mask."""
    left, top, right, bottom = window
    x, y = panel.xy_um.T
    inside = (y >= top) & (y < bottom)
    band = np.flatnonzero(inside)
    inside[band] = (x[band] >= left) & (x[band] < right)
    return inside


def part_within(panel: Panel, window: Bounds, hidden: Collection[str] = ()) -> Panel | None:
    """The window's nodes and the edges among them, unless they are too many to draw."""
    # Each of these pixels has a node in it, and they are far quicker to count.
    if np.count_nonzero(_crop(panel, window, hidden)[0][1:-1, 1:-1]) > MOST_WINDOW_NODES:
        return None
    inside = nodes_within(panel, window)
    if np.count_nonzero(inside) > MOST_WINDOW_NODES:
        return None
    part = cropped(panel, inside)
    if not panel.joined:
        return part
    joined = panel.joined(window)
    joined = cropped(joined, nodes_within(joined, window))
    links = {layer.name: layer for layer in (*part.links, *joined.links)}
    return replace(part, links=list(links.values()), details=part.details | joined.details)


def cropped(panel: Panel, inside: np.ndarray | None) -> Panel:
    """The masked nodes, or none, and the edges among them. Empty layers stay, for the legend."""
    kept = np.empty(0, int) if inside is None else np.flatnonzero(inside)

    def rows(nodes: np.ndarray) -> np.ndarray:
        """Which of (node,) or (edge, 2) indices lie wholly inside."""
        if inside is None:
            return kept
        ends = nodes.reshape(len(nodes), nodes.ndim)
        first = np.flatnonzero(inside[ends[:, 0]])
        return first[inside[ends[first, -1]]]

    return replace(
        panel,
        xy_um=panel.xy_um[kept],
        marks=[
            replace(marks, nodes=np.searchsorted(kept, marks.nodes[rows(marks.nodes)]))
            for marks in panel.marks
        ],
        links=[
            replace(
                links,
                pairs=np.searchsorted(kept, links.pairs[own]),
                values={name: values[own] for name, values in links.values.items()},
            )
            for links in panel.links
            for own in [rows(links.pairs)]
        ],
        # Cells come first, and some values are theirs alone.
        details={name: values[kept[kept < len(values)]] for name, values in panel.details.items()},
        cell_ids=panel.cell_ids[kept[kept < len(panel.cell_ids)]],
        joined=None,
    )


# Layers are compared by identity, so a page that keeps its layers draws them only once.
@cached(
    LRUCache(4),
    key=lambda panel, window, hidden=(): (tuple(panel.marks), tuple(window), frozenset(hidden)),
    lock=threading.Lock(),
)
def raster(panel: Panel, window: Bounds, hidden: Collection[str] = ()) -> Picture:
    """Each node as one pixel of its layer's colour, on a transparent ground."""
    fine, (left, top), fine_um = _crop(panel, window, hidden)
    block = math.ceil(max(fine.shape) / _RASTER_PX)
    pixels = np.pad(fine, [(0, -side % block) for side in fine.shape])
    for _ in range(2):
        pixels = np.maximum.reduce([pixels[first::block] for first in range(block)]).T
    # As the viewer draws them, tiles let the image through.
    colours = [
        (*ImageColor.getrgb(m.colour)[:3], round(255 * m.opacity * (m.shape != "patch" or 0.6)))
        for m in _shown(panel, hidden)
    ]
    image = Image.fromarray(np.ascontiguousarray(pixels))
    image.putpalette(bytes(part for colour in [(0, 0, 0, 0), *colours] for part in colour), "RGBA")
    width, height = (side * block * fine_um for side in image.size)
    return Picture(
        data_url(image, "PNG", compress_level=1), (left, top, left + width, top + height)
    )


def _shown(panel: Panel, hidden: Collection[str]) -> list[Marks]:
    return [marks for marks in panel.marks if marks.name not in hidden][:255]


def _crop(
    panel: Panel, window: Bounds, hidden: Collection[str]
) -> tuple[np.ndarray, list[float], float]:
    """The window's part of `_layer_numbers`, its top left corner, and the side of a pixel."""
    numbers, pixel_um = _layer_numbers(panel, hidden)
    low, high = (np.reshape(window, (2, 2)) - panel.bounds_um[:2]) / pixel_um
    first = low.clip(0, np.subtract(numbers.shape[::-1], 1)).astype(int)
    (left, top), (right, bottom) = first, np.maximum(np.ceil(high).astype(int), first + 1)
    corner = first * pixel_um + panel.bounds_um[:2]
    return numbers[top:bottom, left:right], corner.tolist(), pixel_um


@cached(
    LRUCache(4),
    key=lambda panel, hidden: (tuple(_shown(panel, hidden)), panel.bounds_um),
    lock=threading.Lock(),
)
def _layer_numbers(panel: Panel, hidden: Collection[str]) -> tuple[np.ndarray, float]:
    """The topmost layer in each pixel of the whole slide, counted from 1; and a pixel's side."""
    left, top, right, bottom = panel.bounds_um
    layers = _shown(panel, hidden)
    tile_um = max((2 * m.radius_um for m in layers if m.shape != "circle"), default=0)
    # Pixels smaller than a patch would leave gaps between patches.
    pixel_um = max(max(right - left, bottom - top) / _FINEST_PX, tile_um * 1.001)
    height, width = (math.ceil(side / pixel_um) for side in (bottom - top, right - left))
    numbers = np.zeros((height, width), np.uint8)
    for number, marks in enumerate(layers, start=1):
        x, y = panel.xy_um.take(marks.nodes, axis=0).T
        rows = ((y - top) / pixel_um).clip(0, height - 1).astype(np.int32)
        numbers[rows, ((x - left) / pixel_um).clip(0, width - 1).astype(np.int32)] = number
    return numbers, pixel_um
