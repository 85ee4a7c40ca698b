"""Tissue views: layers in µm, which `tissue_viewer.js` draws in pages and reports alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cellecm_core.graph.model import EDGE_KINDS, EdgeKind, RoiGraph
from cellecm_core.graph.tiles import Bounds
from cellecm_core.plotting.looks import Look
from cellecm_core.plotting.pictures import Picture
from cellecm_core.plotting.style import EDGE_COLOURS, EDGE_NAMES, Style, condition_name

CELL_RADIUS_UM = 2.6
# A panel with more is a whole slide, which `overview` sends in parts.
MOST_NODES = 120_000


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
    """Edges that share a legend entry, as (edge, 2) node pairs. `on_top` draws them over nodes.

    values: columns for the view's table, with a value for each edge.
    """

    name: str
    colour: str
    pairs: np.ndarray
    width: float = 1.0
    opacity: float = 0.85
    on_top: bool = False
    values: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Panel:
    """One ROI. Layers index into `xy_um`; `details` holds a value per node to show on hover.

    Panels with the same bounds and `place` keep the zoom from one update to the next.

    cell_ids: of the first nodes, where those are cells.
    joined: for a slide whose edges are not made yet, gives a panel around a window with them.
    """

    title: str
    bounds_um: Bounds
    xy_um: np.ndarray
    marks: Sequence[Marks] = ()
    links: Sequence[Links] = ()
    picture: Picture | None = None
    details: dict[str, np.ndarray] = field(default_factory=dict)
    place: str = ""
    cell_ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    joined: Callable[[Bounds], "Panel"] | None = None

    @property
    def is_slide(self) -> bool:
        return len(self.xy_um) > MOST_NODES or self.joined is not None


@dataclass(frozen=True, eq=False)
class TissueView:
    """Panels side by side with one legend. All text is plain."""

    title: str
    caption: str
    panels: Sequence[Panel]

    def window(self, look: Look, panel: int) -> Bounds | None:
        """The part of a panel that a look had on screen; None for all of it."""
        windows = look.get("windows", ())
        return tuple(windows[panel]) if panel < len(windows) and windows[panel] else None


def roi_title(roi: str, style: Style) -> str:
    """The ROI's name with its condition, where the study has one."""
    design = style.study.design
    value = design.whole_column(design.by).texts[roi] if design.by else ""
    is_in_name = roi in style.study.parents and not style.coded
    name = f"{design.by} {value}" if design.is_trend else condition_name(design.by, value)
    return f"{style.roi(roi)} · {name}" if value and not is_in_name else style.roi(roi)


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


def kind_links(
    graph: RoiGraph, kinds: Sequence[EdgeKind] = EDGE_KINDS, *, empty: bool = False
) -> list[Links]:
    """`empty` keeps the kinds that have no edge."""
    strokes: dict[EdgeKind, tuple[float, float]] = {
        "ecm-ecm": (1.0, 0.45),
        "cell-ecm": (1.0, 0.8),
        "cell-cell": (1.3, 1.0),
    }
    return [
        Links(f"{EDGE_NAMES[kind]} edge", EDGE_COLOURS[kind], graph.edges[kind], width, opacity)
        for kind, (width, opacity) in strokes.items()
        if kind in kinds and (empty or len(graph.edges[kind]))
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
    layers = graph.xy_um, marks, links, picture, details or {}
    ids = cell_ids(style, graph.roi)
    # A graph of the matrix alone, or of a tile, does not begin with the ROI's cells.
    return Panel(
        title, graph.bounds_um, *layers, place, ids if len(ids) == graph.n_cells else ids[:0]
    )


def cell_ids(style: Style, roi: str) -> np.ndarray:
    return style.study.cells["cell_id"].iloc[style.study.cell_rows(roi)].to_numpy()
