"""Figures for making cell types: the cluster heatmap, the gate's histogram, and the tissue."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.clustering import CellClusters
from cellecm_core.analyses.cohort.figures import cell_panel
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, new_figure
from cellecm_core.plotting.style import CELL_COLOURS, GREY, Style, nth_colour, plotly_text
from cellecm_core.plotting.tissue import TissueView

_PASSING = "#21b84b"
_BINS = 80


def cell_cluster_heatmap(clusters: CellClusters) -> Chart:
    rows = [
        f"{label} ({count:,}) <span style='color:{nth_colour(index, CELL_COLOURS)}'>■</span>"
        for index, (label, count) in enumerate(zip(clusters.labels, clusters.counts, strict=True))
    ]
    figure = new_figure(height=max(430, 150 + 26 * len(rows)))
    figure.add_heatmap(
        z=clusters.profiles,
        x=[plotly_text(marker) for marker in clusters.markers],
        y=rows,
        zmin=0,
        zmax=1,
        colorscale=SEQUENTIAL,
        hovertemplate="%{y} %{x}: %{z:.2f}<extra></extra>",
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": "Relative intensity", "side": "right"}, "thickness": 12},
    )
    figure.update_xaxes(type="category", showgrid=False, tickangle=-45)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    table = pd.DataFrame(clusters.profiles, columns=clusters.markers)
    sizes = pd.DataFrame({"cluster": clusters.labels, "cells": clusters.counts})
    return Chart(
        "Markers of each cell cluster",
        "Darker means more of that marker; 1 is its 99th percentile among all cells.",
        figure,
        sizes.join(table, rsuffix=" (marker)"),
    )


def cell_cluster_view(clusters: CellClusters, roi: str, style: Style) -> TissueView:
    labels, codes = clusters.labels, clusters.cluster[style.study.cell_rows(roi)]
    colours = {label: nth_colour(index, CELL_COLOURS) for index, label in enumerate(labels)}
    return TissueView(
        "Cell clusters on the tissue",
        "A real cell type sits where you expect it; click the legend to hide clusters.",
        [cell_panel(style, roi, (), codes, labels, colours.__getitem__)],
    )


def gate_histogram(
    style: Style,
    marker: str,
    among: Collection[str],
    threshold: float,
    span: tuple[float, float],
    *,
    above: bool,
) -> Chart:
    cells = style.study.cells
    values = cells.loc[cells["cell_type"].isin(among), marker].dropna().clip(*span)
    counts, edges = np.histogram(values, _BINS, span)
    centres = (edges[1:] + edges[:-1]) / 2
    figure = new_figure(plotly_text(marker), "Cells", 430, bargap=0.05, yaxis_type="log")
    colours = np.where((centres >= threshold) == above, _PASSING, GREY)
    figure.add_bar(x=centres, y=counts, marker_color=colours, hovertemplate="%{y}<extra></extra>")
    figure.add_vline(threshold, line={"color": _PASSING, "dash": "dash"})
    return Chart(
        f"{marker} in the whole cohort",
        "Green cells pass the gate. The last bar holds all that are brighter still.",
        figure.update_yaxes(dtick=1),
        pd.DataFrame({"intensity": centres, "cells": counts}),
    )


def gate_view(style: Style, roi: str, marker: str, passing: np.ndarray) -> TissueView:
    rows = style.study.cell_rows(roi)
    colours = {"Other cells": "#5b6470", "Pass the gate": _PASSING}
    details = {marker: style.study.cells[marker].to_numpy()[rows]}
    codes = passing[rows].astype(int)
    return TissueView(
        "The gate on the tissue",
        "Green cells pass the gate, and should lie where the marker is.",
        [cell_panel(style, roi, [marker], codes, list(colours), colours.__getitem__, details)],
    )
