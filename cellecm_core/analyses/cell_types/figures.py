"""Figures for making cell types: marker heatmaps, the gate's histogram, and the tissue."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.cell_types.clustering import CellClusters
from cellecm_core.analyses.cell_types.gates import of_types
from cellecm_core.analyses.cell_types.markers import stains, values_of
from cellecm_core.analyses.cell_types.signatures import CellTypes
from cellecm_core.analyses.cohort.figures import cell_panel
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, new_figure
from cellecm_core.plotting.style import CELL_COLOURS, GREY, Style, nth_colour, plotly_text
from cellecm_core.plotting.tissue import TissueView

_PASSING, _OTHER = "#21b84b", "#5b6470"
_BINS = 80


def _colours(labels: Sequence[str]) -> dict[str, str]:
    return {one: nth_colour(n, CELL_COLOURS) for n, one in enumerate(labels)} | {UNASSIGNED: _OTHER}


def _heatmap(shares: pd.DataFrame, counts: np.ndarray, unit: str) -> go.Figure:
    """Labels by markers, from 0 to 1."""
    colours = _colours(list(shares.index))
    rows = [
        f"{plotly_text(label)} ({count:,}) <span style='color:{colours[label]}'>■</span>"
        for label, count in zip(shares.index, counts, strict=True)
    ]
    figure = new_figure(height=max(430, 150 + 26 * len(rows)))
    figure.add_heatmap(
        z=shares.to_numpy(),
        x=[plotly_text(marker) for marker in shares.columns],
        y=rows,
        zmin=0,
        zmax=1,
        colorscale=SEQUENTIAL,
        hovertemplate="%{y} %{x}: %{z:.2f}<extra></extra>",
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": unit, "side": "right"}, "thickness": 12},
    )
    figure.update_xaxes(type="category", showgrid=False, tickangle=-45, dtick=1)
    return figure.update_yaxes(type="category", showgrid=False, autorange="reversed", dtick=1)


def signature_heatmap(types: CellTypes) -> Chart:
    asked = {name for text in types.signatures["positive"] for name in text.split("; ")}
    shares = types.positive[sorted(types.positive, key=lambda name: name not in asked)]
    figure = _heatmap(shares, types.counts, "Share of cells that are positive")
    signs = pd.DataFrame("", shares.index, shares.columns)
    for side, sign in (("negative", "\N{MINUS SIGN}"), ("positive", "+")):
        for name, text in zip(types.signatures["cell_type"], types.signatures[side], strict=True):
            signs.loc[name, signs.columns.isin(text.split("; "))] = sign
    figure.update_traces(text=signs.to_numpy().tolist(), texttemplate="%{text}")
    sure = types.cells.groupby("cell_type", observed=False)["confidence"].mean().to_numpy()
    sizes = pd.DataFrame({"cell_type": types.labels, "cells": types.counts, "confidence": sure})
    return Chart(
        "Markers of each type",
        "Darker means that more of a type's cells are positive. The signs are the table's; a dark "
        "square without one, above all among the unassigned, hints at a missing type.",
        figure,
        sizes.join(shares.reset_index(drop=True), rsuffix=" (marker)").round(3),
    )


def signature_view(types: CellTypes, roi: str, style: Style) -> TissueView:
    cells, colour = types.cells[style.study.cell_rows(roi)], _colours(types.labels).__getitem__
    codes, details = cells["cell_type"].cat.codes, {"Confidence": cells["confidence"].to_numpy()}
    return TissueView(
        "These types on the tissue",
        "A real cell type sits where you expect it.",
        [cell_panel(style, roi, (), codes.to_numpy(), types.labels, colour, details)],
    )


def cell_cluster_heatmap(clusters: CellClusters) -> Chart:
    shares = pd.DataFrame(clusters.profiles, clusters.labels, list(clusters.markers))
    figure = _heatmap(shares, clusters.counts, "Relative intensity")
    table = pd.DataFrame(clusters.profiles, columns=clusters.markers)
    sizes = pd.DataFrame({"cluster": clusters.labels, "cells": clusters.counts})
    return Chart(
        "Markers of each cell cluster",
        "Darker means more of that marker; 1 is its 99th percentile among all cells.",
        figure,
        sizes.join(table, rsuffix=" (marker)"),
    )


def cell_cluster_view(clusters: CellClusters, roi: str, style: Style) -> TissueView:
    labels, codes = [*clusters.labels, UNASSIGNED], clusters.cluster[style.study.cell_rows(roi)]
    colours = _colours(labels)
    return TissueView(
        "Cell clusters on the tissue",
        "A real cell type sits where you expect it.",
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
    values = values_of(style.study, marker)[of_types(style.study, among)]
    values = values[~np.isnan(values)].clip(*span)
    counts, edges = np.histogram(values, _BINS, span)
    centres = (edges[1:] + edges[:-1]) / 2
    figure = new_figure(
        f"{plotly_text(marker)}, corrected for staining"
        if marker in stains(style.study)
        else plotly_text(marker),
        "Cells",
        430,
        bargap=0.05,
        yaxis_type="log",
    )
    colours = np.where((centres >= threshold) == above, _PASSING, GREY)
    figure.add_bar(x=centres, y=counts, marker_color=colours, hovertemplate="%{y}<extra></extra>")
    figure.add_vline(threshold, line={"color": _PASSING, "dash": "dash"})
    return Chart(
        f"{marker} in the whole cohort",
        "Green cells pass the gate, and grey ones do not. The last bar holds all brighter ones.",
        figure.update_yaxes(dtick=1),
        pd.DataFrame({"intensity": centres, "cells": counts}),
        basis=f"n = {len(values):,} cells; threshold {threshold:.3g}.",
    )


def gate_view(style: Style, roi: str, marker: str, passing: np.ndarray) -> TissueView:
    rows = style.study.cell_rows(roi)
    colours = {"Other cells": _OTHER, "Pass the gate": _PASSING}
    details = {marker: values_of(style.study, marker)[rows]}
    codes = passing[rows].astype(int)
    return TissueView(
        "The gate on the tissue",
        "Green cells pass the gate, and should lie where the marker is.",
        [cell_panel(style, roi, [marker], codes, list(colours), colours.__getitem__, details)],
    )
