"""HiGINE's window graph, core graph and risk map, drawn on the tissue."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.curve_figures import NO_SIGNAL
from cellecm_core.analyses.survival.settings import WindowSettings
from cellecm_core.analyses.survival.windows import (
    ECM_SPACING_UM,
    Windows,
    build_windows,
    slide_nodes,
    window_clusters,
)
from cellecm_core.plotting.style import EDGE_COLOURS, GREY, Style
from cellecm_core.plotting.tissue import Links, Marks, Panel, TissueView
from cellecm_core.study import Study

_RISK_FIFTHS = {
    "Lowest risk": "#1f5fa8",
    "Low risk": "#86b4dc",
    "Middle risk": "#c4c2b8",
    "High risk": "#ef9f7e",
    "Highest risk": "#b5202e",
}
_CORE_COLOUR = "#6d4fd1"
_CELL_UM = 4.2


def roi_windows(study: Study, settings: WindowSettings, roi: str) -> Windows:
    clusters = window_clusters(study, settings)
    return build_windows(study, settings, [roi], clusters, slide_nodes(study))


def central_window(windows: Windows) -> int:
    centres = windows.table[["x_um", "y_um"]].to_numpy()
    return int(np.square(centres - centres.mean(axis=0)).sum(axis=1).argmin())


def hierarchy_view(windows: Windows, window: int, style: Style) -> TissueView:
    """`windows` are one ROI's. Shows one of them, and the core graph of its set."""
    roi, n_nodes = windows.table["roi"].iloc[0], len(windows.xy_um)
    batch, bounds = windows.graphs.batch([window]), style.study.bounds_um(roi)
    outside = np.setdiff1d(np.arange(n_nodes), batch.nodes)
    faded = [replace(layer, name="") for layer in _label_marks(windows, outside, style, 0.2)]
    edges = Links("Window edge", EDGE_COLOURS["cell-cell"], batch.nodes[batch.pairs])
    marks = [*faded, *_label_marks(windows, batch.nodes, style, 1)]
    title, place = style.roi(roi), style.roi(roi)
    first = Panel(f"{title} · one window", bounds, windows.xy_um, marks, [edges], place=place)

    core = int(np.searchsorted(windows.cores.starts, window, side="right") - 1)
    centres = windows.cores.batch([core])
    xy_um = np.vstack([windows.xy_um, windows.table[["x_um", "y_um"]].to_numpy()])
    tissue = _label_marks(windows, np.arange(n_nodes), style, 0.3)
    nodes = Marks("Window", _CORE_COLOUR, centres.nodes + n_nodes, radius_um=16)
    links = Links("Core edge", _CORE_COLOUR, centres.nodes[centres.pairs] + n_nodes, 1.3, 0.6, True)
    marks = [*(replace(layer, name="") for layer in tissue), nodes]
    second = Panel(f"{title} · its core graph", bounds, xy_um, marks, [links], place=place)
    return TissueView(
        "What HiGINE sees",
        "The window model reads small graphs of neighbouring cells. Each window then "
        "becomes one node of the core graph.",
        [first, second],
    )


def risk_view(
    rois: Sequence[Windows], scored: pd.DataFrame, style: Style, *, has_signal: bool
) -> TissueView:
    """`scored` is the cohort's table of windows with their `risk`."""
    cuts = scored["risk"].quantile(np.arange(1, 5) / 5).to_numpy()
    panels = []
    for windows in rois:
        roi, graphs = windows.table["roi"].iloc[0], windows.graphs
        own, n_nodes = scored.loc[scored["roi"] == roi, "risk"].to_numpy(), len(windows.xy_um)
        covering = np.bincount(graphs.members, minlength=n_nodes)
        total = np.bincount(graphs.members, np.repeat(own, graphs.sizes), n_nodes)
        risk = total / np.where(covering, covering, np.nan)
        fifth = np.where(covering, np.searchsorted(cuts, risk), len(_RISK_FIFTHS))
        marks = [
            Marks(name, colour, np.flatnonzero(fifth == number), radius_um=_CELL_UM)
            for number, (name, colour) in enumerate(_RISK_FIFTHS.items())
        ]
        if not covering.all():
            marks.append(Marks("In no window", GREY, np.flatnonzero(covering == 0), opacity=0.3))
        labels = np.array([style.name(label) for label in windows.labels])[windows.label]
        details = {"Label": labels, "Risk": risk.round(2)}
        bounds, title = style.study.bounds_um(roi), style.roi(roi)
        ids = style.study.cells["cell_id"].iloc[windows.cell].to_numpy(object)
        ids = np.where(windows.cell >= 0, ids, pd.NA)
        panel = Panel(title, bounds, windows.xy_um, marks, details=details, place=title)
        panels.append(replace(panel, cell_ids=ids))
    return TissueView(
        "Risk map",
        "Each cell has the mean out-of-fold risk of the windows that hold it, in fifths of the "
        "cohort's windows." + NO_SIGNAL * (not has_signal),
        panels,
    )


def rois_by_risk(scored: pd.DataFrame) -> list[str]:
    """Lowest first."""
    return list(scored.groupby("roi", sort=False)["risk"].mean().sort_values().index)


def low_and_high(ranked: list[str]) -> list[str]:
    """The ROIs at the quartiles of risk, which are more typical than the extremes."""
    return [ranked[len(ranked) // 4], ranked[3 * len(ranked) // 4]]


def _label_marks(windows: Windows, nodes: np.ndarray, style: Style, opacity: float) -> list[Marks]:
    layers = []
    for code in np.unique(windows.label[nodes]):
        own, label = nodes[windows.label[nodes] == code], windows.labels[code]
        layer = Marks(style.name(label), style.colour(label), own, "circle", _CELL_UM, opacity)
        is_ecm = windows.cell[own[0]] < 0
        layers.append(
            replace(layer, shape="patch", radius_um=ECM_SPACING_UM / 2) if is_ecm else layer
        )
    return layers
