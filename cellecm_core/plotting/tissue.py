"""Tissue views: layers in µm, which `tissue_viewer.js` draws in pages and reports alike."""

import base64
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import Any, Literal

import numpy as np
import pandas as pd

from cellecm_core.graph.model import EDGE_KINDS, EdgeKind, RoiGraph
from cellecm_core.plotting import overview
from cellecm_core.plotting.composite import Picture
from cellecm_core.plotting.style import EDGE_COLOURS, EDGE_NAMES, Style, condition_name

CELL_RADIUS_UM = 2.6


@dataclass(frozen=True, eq=False)
class Marks:
    """Nodes that share a legend entry; an empty name keeps them out of the legend.

    A "patch" is a square of side 2 x radius from afar, and a triangle when zoomed in.
    """

    name: str
    colour: str
    nodes: np.ndarray
    shape: Literal["circle", "patch", "square"] = "circle"
    radius_um: float = CELL_RADIUS_UM
    opacity: float = 1.0


@dataclass(frozen=True, eq=False)
class Links:
    """Edges that share a legend entry, as (edge, 2) node pairs. `on_top` draws them over nodes."""

    name: str
    colour: str
    pairs: np.ndarray
    width: float = 1.0
    opacity: float = 0.85
    on_top: bool = False


@dataclass(frozen=True, eq=False)
class Panel:
    """One ROI. Layers index into `xy_um`; `details` holds a value per node to show on hover.

    Panels with the same bounds and `place` keep the zoom from one update to the next.
    """

    title: str
    bounds_um: tuple[float, float, float, float]
    xy_um: np.ndarray
    marks: Sequence[Marks] = ()
    links: Sequence[Links] = ()
    picture: Picture | None = None
    details: dict[str, np.ndarray] = field(default_factory=dict)
    place: str = ""

    @property
    def is_slide(self) -> bool:
        return len(self.xy_um) > overview.MOST_NODES

    @cached_property
    def whole_raster(self) -> Picture:
        return overview.raster(self, self.bounds_um)


@dataclass(frozen=True, eq=False)
class TissueView:
    """Panels side by side with one legend. All text is plain."""

    title: str
    caption: str
    panels: Sequence[Panel]

    @property
    def table(self) -> pd.DataFrame:
        """The drawn nodes."""
        tables = [
            pd.DataFrame(panel.xy_um[marks.nodes], columns=["x_um", "y_um"]).assign(
                panel=panel.title, layer=marks.name
            )
            for panel in self.panels
            for marks in panel.marks
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def payload(
        self, windows: Sequence[overview.Bounds | None] = (), hidden: Collection[str] = ()
    ) -> list[dict[str, Any]]:
        """JSON for the viewer, with arrays in binary. The arguments matter to whole slides only."""
        return [
            _slide_payload(panel, window, hidden) if panel.is_slide else _panel_payload(panel)
            for panel, window in zip(self.panels, chain(windows, repeat(None)), strict=False)
        ]


def roi_title(roi: str, style: Style) -> str:
    """The ROI's name with its condition, where the study has one."""
    design = style.study.design
    value = design.whole_column(design.by).texts[roi] if design.by else ""
    name = f"{design.by} {value}" if design.is_trend else condition_name(design.by, value)
    return f"{style.roi(roi)} · {name}" if value else style.roi(roi)


def example_rois(style: Style) -> list[str]:
    """The first ROI of each of two conditions, or else just the first ROI."""
    design = style.study.design
    levels = design.levels(design.by)[:2] if design.by else ()
    return [(design.column(design.by).texts == one).idxmax() for one in levels] or [design.rois[0]]


def label_marks(
    graph: RoiGraph, style: Style, *, cells: bool = True, ecm: bool = True, opacity: float = 1.0
) -> list[Marks]:
    """A layer for each ECM cluster and cell type that the ROI has."""
    layers = []
    for code in np.flatnonzero(np.bincount(graph.label)):
        nodes, label = np.flatnonzero(graph.label == code), graph.labels[code]
        name, colour = style.name(label), style.colour(label)
        if nodes[0] >= graph.n_cells and ecm:
            layers.append(Marks(name, colour, nodes, "patch", graph.patch_um / 2, opacity))
        elif nodes[0] < graph.n_cells and cells:
            layers.append(Marks(name, colour, nodes, opacity=opacity))
    return sorted(layers, key=lambda layer: layer.shape != "patch")


def kind_links(graph: RoiGraph, kinds: Sequence[EdgeKind] = EDGE_KINDS) -> list[Links]:
    strokes: dict[EdgeKind, tuple[float, float]] = {
        "ecm-ecm": (1.0, 0.45),
        "cell-ecm": (1.0, 0.8),
        "cell-cell": (1.3, 1.0),
    }
    return [
        Links(f"{EDGE_NAMES[kind]} edge", EDGE_COLOURS[kind], graph.edges[kind], width, opacity)
        for kind, (width, opacity) in strokes.items()
        if kind in kinds and len(graph.edges[kind])
    ]


def graph_panel(
    graph: RoiGraph,
    style: Style,
    marks: Sequence[Marks],
    links: Sequence[Links] = (),
    picture: Picture | None = None,
    details: dict[str, np.ndarray] | None = None,
) -> Panel:
    title, place = roi_title(graph.roi, style), style.roi(graph.roi)
    return Panel(title, graph.bounds_um, graph.xy_um, marks, links, picture, details or {}, place)


def _packed(values: np.ndarray) -> dict[str, Any]:
    if values.dtype.kind in "OUS":
        codes, texts = pd.factorize(values)
        return {**_packed(codes + 1), "texts": ["", *map(str, texts)]}
    whole = values.dtype.kind in "iub" and values.min(initial=0) >= 0
    dtype = np.min_scalar_type(values.max(initial=0) * 1) if whole else np.dtype(np.float32)
    dtype = np.dtype(np.float64) if dtype.itemsize > 4 else dtype
    return {"type": dtype.name, "data": base64.b64encode(values.astype(dtype).tobytes()).decode()}


def _panel_payload(panel: Panel) -> dict[str, Any]:
    return {
        "title": panel.title,
        "place": panel.place,
        "bounds": panel.bounds_um,
        "xy": _packed(panel.xy_um.astype(float)),
        "picture": panel.picture and asdict(panel.picture),
        "marks": [{**vars(marks), "nodes": _packed(marks.nodes)} for marks in panel.marks],
        "links": [{**vars(links), "pairs": _packed(links.pairs)} for links in panel.links],
        "details": {name: _packed(values) for name, values in panel.details.items()},
    }


def _slide_payload(
    panel: Panel, window: overview.Bounds | None, hidden: Collection[str]
) -> dict[str, Any]:
    """`rasters` holds the whole slide, and then the window if that too has too many nodes."""
    rasters = [overview.raster(panel, panel.bounds_um, hidden) if hidden else panel.whole_raster]
    inside = np.zeros(len(panel.xy_um), bool)
    if window:
        within = overview.nodes_within(panel, window)
        if np.count_nonzero(within) <= overview.MOST_NODES:
            inside = within
        else:
            rasters.append(overview.raster(panel, window, hidden))
    extra = {"window": window, "rasters": [asdict(picture) for picture in rasters]}
    return _panel_payload(overview.cropped(panel, inside)) | extra
