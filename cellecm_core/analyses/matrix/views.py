"""Fibres, boundaries and bands of distance, drawn on the tissue."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageColor

from cellecm_core.analyses.matrix.areas import Grid, edge_of
from cellecm_core.analyses.matrix.boundaries import PARALLEL_DEG, PERPENDICULAR_DEG, Distances
from cellecm_core.analyses.matrix.fibres import NO_FIBRE, Fibres
from cellecm_core.analyses.matrix.profiles import BANDS_INSIDE, BANDS_OUTSIDE, band_of
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.plotting.composite import composite
from cellecm_core.plotting.pictures import Picture, data_url
from cellecm_core.plotting.style import GREY, Style
from cellecm_core.plotting.tissue import Links, Marks, Panel, TissueView, cell_ids, roi_title

# Once round the colour wheel in 180°.
ANGLE_COLOURS = ("#e8402a", "#ffd84d", "#5cf0c8", "#2f9fe0", "#6a3df0", "#b0307f")
TURN_COLOURS = {"Parallel": "#22c7ff", "Oblique": "#c9cdd4", "Perpendicular": "#ff4d6d"}
_IMAGE_GREY = "#b4b4b4"
_OUTLINE = "#ffd21f"
_INSIDE, _OUTSIDE = "#ff8a3d", "#8fa0b5"
_MOST_STROKES = 12_000
_LONGEST_PX = 1600


class _Drawing:
    """A panel under way: each layer brings its own points."""

    def __init__(self, style: Style, roi: str, picture: Picture | None = None) -> None:
        self.style, self.roi, self.picture = style, roi, picture
        self.points: list[np.ndarray] = [np.empty((0, 2))]
        self.marks: list[Marks] = []
        self.links: list[Links] = []

    def add(self, xy_um: np.ndarray) -> np.ndarray:
        first = sum(map(len, self.points))
        self.points.append(xy_um)
        return first + np.arange(len(xy_um))

    def lines(
        self, name: str, colour: str, start: np.ndarray, end: np.ndarray, width: float
    ) -> None:
        pairs = np.column_stack([self.add(start), self.add(end)])
        self.links.append(Links(name, colour, pairs, width, 1.0, on_top=True))

    def outline(self, name: str, colour: str, grid: Grid, mask: np.ndarray, of: np.ndarray) -> None:
        """The sides that the patches `of` the mask share with those outside it."""
        starts, ends = [], []
        for axis, way in ((0, 1), (0, -1), (1, 1), (1, -1)):
            beside = np.take(mask, np.arange(mask.shape[axis]) + way, axis, mode="clip")
            out = np.eye(2)[1 - axis] * way * grid.side_um / 2
            middles = grid.centres_um(of & ~beside) + out
            starts.append(middles - out[::-1])
            ends.append(middles + out[::-1])
        self.lines(name, colour, np.vstack(starts), np.vstack(ends), 3.2)

    def panel(self, remark: str = "", details: dict[str, np.ndarray] | None = None) -> Panel:
        style, roi = self.style, self.roi
        title = roi_title(roi, style) + f" · {remark}" * bool(remark)
        layers = np.vstack(self.points), self.marks, self.links, self.picture, details or {}
        return Panel(title, style.study.bounds_um(roi), *layers, style.roi(roi))


def _channel(style: Style, roi: str, marker: str) -> Picture | None:
    return composite(style.study, roi, [marker], colours=[_IMAGE_GREY])


def _strokes(
    fibres: Fibres, roi: str, marker: str, among: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
    """The patches that are drawn, and their strokes' starts and ends. On a large image, every
    second or later row and column stands for the rest.
    """
    lattice, (angles, coherence) = fibres.lattices[roi], fibres.of(roi, marker)
    every = max(1, math.ceil(math.sqrt(np.count_nonzero(among) / _MOST_STROKES)))
    patches = tuple(every * axis for axis in np.nonzero(among[::every, ::every]))
    angle = np.radians(angles[patches].astype(float))
    length_um = every * lattice.side_um * (0.5 + coherence[patches] / 100)
    half = np.column_stack([np.cos(angle), -np.sin(angle)]) * length_um[:, None] / 2
    centres = lattice.centres_um(*patches)
    return patches, centres - half, centres + half


def angle_class(angle_deg: np.ndarray) -> np.ndarray:
    """Index into `ANGLE_COLOURS`, whose first is centred on 0°."""
    return np.rint(angle_deg / 180 * len(ANGLE_COLOURS)).astype(int) % len(ANGLE_COLOURS)


def fibre_view(fibres: Fibres, style: Style, marker: str, rois: Sequence[str]) -> TissueView:
    panels = []
    for roi in rois:
        drawing = _Drawing(style, roi, _channel(style, roi, marker))
        row = fibres.table[(fibres.table["roi"] == roi) & (fibres.table["marker"] == marker)]
        if not row["patches"].any():
            panels.append(drawing.panel("no fibres to measure"))
            continue
        angles, coherence = fibres.of(roi, marker)
        patches, start, end = _strokes(fibres, roi, marker, angles != NO_FIBRE)
        # Unseen marks carry the numbers that hovering shows.
        drawing.marks.append(Marks("", GREY, drawing.add((start + end) / 2), opacity=0))
        classes = angle_class(angles[patches])
        for number, colour in enumerate(ANGLE_COLOURS):
            own, name = classes == number, f"{number * 180 // len(ANGLE_COLOURS)}°"
            drawing.lines(name, colour, start[own], end[own], 1.9)
        details = {"Angle (°)": angles[patches], "Coherence": coherence[patches] / 100}
        panels.append(drawing.panel(f"alignment {row['alignment'].iloc[0]:.2f}", details))
    return TissueView(
        f"Fibres of {marker}",
        "A stroke follows the fibres of one patch: its colour is their angle, and it is longer "
        "where they are more coherent.",
        panels,
    )


def turn_view(
    distances: Distances,
    fibres: Fibres,
    style: Style,
    marker: str,
    margin_um: float,
    rois: Sequence[str],
) -> TissueView:
    name, panels = style.name(distances.label), []
    for roi in rois:
        drawing = _Drawing(style, roi, _channel(style, roi, marker))
        if roi in distances.fields and roi in fibres.fields:
            edge = edge_of(distances.fields[roi])
            drawing.outline(f"Edge of {name}", _OUTLINE, distances.grids[roi], *edge)
            turns = distances.turns_deg(roi, fibres.of(roi, marker)[0], margin_um)
            patches, start, end = _strokes(fibres, roi, marker, turns >= 0)
            kind = 1 * (turns[patches] >= PARALLEL_DEG) + (turns[patches] > PERPENDICULAR_DEG)
            for number, (label, colour) in enumerate(TURN_COLOURS.items()):
                drawing.lines(label, colour, start[kind == number], end[kind == number], 1.9)
        panels.append(drawing.panel(_remark(distances, roi)))
    return TissueView(
        f"{marker} at the edge of {name}",
        f"Within {margin_um:g} µm of the edge, a fibre is parallel at under {PARALLEL_DEG}° to "
        f"it, and perpendicular at over {PERPENDICULAR_DEG}°.",
        panels,
    )


def cover_view(
    distances: Distances, clusters: EcmClusters, style: Style, label: str, rois: Sequence[str]
) -> TissueView:
    name, panels = style.name(distances.label), []
    for roi in rois:
        drawing, grid, remark = _Drawing(style, roi), distances.grids[roi], _remark(distances, roi)
        if roi in distances.fields and roi in clusters.maps:
            matrix, inside = (
                clusters.maps[roi] == clusters.labels.index(label) + 1,
                distances.fields[roi] < 0,
            )
            layers = (name, GREY, inside, 0.25), (style.name(label), style.colour(label), matrix, 1)
            for text, colour, mask, opacity in layers:
                nodes = drawing.add(grid.centres_um(mask))
                drawing.marks.append(
                    Marks(text, colour, nodes, "square", grid.side_um / 2, opacity)
                )
            rim, covered = distances.cover(roi, matrix)
            lined = rim.copy()
            lined[rim] = covered
            inside, _ = edge_of(distances.fields[roi])
            drawing.outline("Covered edge", "#1f5fd6", grid, inside, lined)
            drawing.outline("Bare edge", "#e0245e", grid, inside, rim & ~lined)
            remark = f"{covered.mean():.0%} covered"
        panels.append(drawing.panel(remark))
    return TissueView(
        f"{style.name(label)} along the edge of {name}",
        "The edge is blue where this matrix lies against it, and red where it is bare.",
        panels,
    )


def band_view(
    distances: Distances, style: Style, band_um: float, labels: Sequence[str], rois: Sequence[str]
) -> TissueView:
    """The cells of `labels`, which are types or groups, stand out from the others."""
    study, name, panels = style.study, style.name(distances.label), []
    for roi in rois:
        grid, field = distances.grids[roi], distances.fields.get(roi)
        drawing = _Drawing(style, roi, None if field is None else _bands(grid, field, band_um))
        cells, codes = drawing.add(study.cell_xy_um(roi)), study.cell_type_codes(roi)
        chosen = [np.isin(study.cell_types, study.types_named(label))[codes] for label in labels]
        others = cells[~np.any(chosen, axis=0)] if labels else cells
        drawing.marks.append(Marks("Other cells", "#dfe3e8", others, radius_um=1.6, opacity=0.6))
        for label, own in zip(labels, chosen, strict=True):
            drawing.marks.append(Marks(label, style.colour(label), cells[own], radius_um=3.8))
        if field is not None and not distances.to_nearest:
            drawing.outline(f"Edge of {name}", _OUTLINE, grid, *edge_of(field))
        details = {
            "Cell type": np.array(study.cell_types, object)[codes],
            "Distance (µm)": distances.cells_um[study.cell_rows(roi)].round(1),
        }
        panel = drawing.panel(_remark(distances, roi), details)
        panels.append(replace(panel, cell_ids=cell_ids(style, roi)))
    return TissueView(
        f"Distance to {'the nearest ' * distances.to_nearest}{name}",
        f"Each band is {band_um:g} µm wide, and they fade with distance.",
        panels,
    )


def _remark(distances: Distances, roi: str) -> str:
    return "" if roi in distances.fields else "nothing to measure to"


def _bands(grid: Grid, field: np.ndarray, band_um: float) -> Picture:
    # Enlarged, the bands have smooth rims.
    zoom = min(4, _LONGEST_PX / max(grid.shape))
    size = tuple(max(1, round(side * zoom)) for side in grid.shape[::-1])
    smooth = np.asarray(
        Image.fromarray(field).resize((size[0], size[1]), Image.Resampling.BILINEAR)
    )
    palette = []
    for band in range(-BANDS_INSIDE, BANDS_OUTSIDE):
        depth, count = (-1 - band, BANDS_INSIDE) if band < 0 else (band, BANDS_OUTSIDE)
        strength = (0.62 - 0.4 * depth / count) * (0.72 if depth % 2 else 1)
        palette.append(strength * np.array(ImageColor.getrgb(_INSIDE if band < 0 else _OUTSIDE)))
    image = Image.fromarray(band_of(smooth, band_um).astype(np.uint8))
    image.putpalette(np.vstack([palette, [[0, 0, 0]]]).astype(np.uint8).tobytes())
    left, top, _, _ = grid.bounds_um
    bounds = left, top, left + grid.shape[1] * grid.side_um, top + grid.shape[0] * grid.side_um
    picture = Picture(data_url(image, "PNG"), bounds, (("Inside", _INSIDE), ("Outside", _OUTSIDE)))
    return picture if (field < 0).any() else replace(picture, legend=(("Bands", _OUTSIDE),))
