"""Figures of the four-region simulation, after the Cell-ECM paper's figures 3 and 4."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from cellecm_core.analyses.niches.figures import CLUSTERING_NAMES, niche_colour
from cellecm_core.analyses.niches.settings import GRAPH_NAMES
from cellecm_core.analyses.recovery.recover import RegionRecovery
from cellecm_core.analyses.tuning.figures import GRAPH_COLOURS
from cellecm_core.graph.build import build_graphs
from cellecm_core.plotting.chart import Chart, new_figure
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import Marks, Panel, TissueView, graph_panel, label_marks
from cellecm_core.stats.agreement import contingency


def truth_view(result: RegionRecovery, style: Style) -> TissueView:
    (graph,) = build_graphs(style.study, result.settings).rois.values()
    layers = {"Cells": {"ecm": False}, "Matrix": {"cells": False}}
    panels = [
        replace(graph_panel(graph, style, label_marks(graph, style, **shown)), title=title)
        for title, shown in layers.items()
    ]
    return TissueView(
        "A tissue with four known regions",
        "Region 1 is C and D on ECM-4, and region 2 is B on ECM-2. Regions 3 and 4 are both A, on "
        "ECM-1 and ECM-3, so only the matrix tells them apart.",
        [*panels, _panel("True regions", result.regions, style)],
    )


def recovered_view(result: RegionRecovery, style: Style, graph: str) -> TissueView:
    panels = []
    for row in result.scores[result.scores["graph"] == graph].itertuples():
        niche = result.niches[row.Index]
        region_of = linear_sum_assignment(contingency(niche, result.regions), maximize=True)[1]
        title = f"{CLUSTERING_NAMES[row.clustering]} · ARI {row.ari:.2f}"
        panels.append(_panel(title, region_of[niche], style))
    return TissueView(
        f"Niches found on the {GRAPH_NAMES[graph]}".replace("Cell graph", "cell graph"),
        "Each niche has the colour of the true region that it matches best.",
        panels,
    )


def recovery_chart(result: RegionRecovery, measure: str) -> Chart:
    title, caption = {
        "ari": ("ARI", "The adjusted Rand index is 1 for the true regions and 0 for chance."),
        "nmi": ("NMI", "Normalised mutual information is 1 for the true regions."),
        "ari_3_4": ("ARI in regions 3 and 4", "Near 0 means that the two were not told apart."),
    }[measure]
    figure = new_figure("", title, 300, yaxis_range=[-0.05, 1.1])
    for graph, rows in result.scores.groupby("graph"):
        figure.add_bar(
            x=rows["clustering"].map(CLUSTERING_NAMES),
            y=rows[measure].round(2) + 0.0,
            name=GRAPH_NAMES[graph],
            legendgroup=graph,
            marker_color=GRAPH_COLOURS[graph],
            texttemplate="%{y:.2f}",
            textposition="outside",
        )
    table = result.scores[["graph", "clustering", measure]]
    return Chart(title, caption, figure, table, series="graph")


def _panel(title: str, regions: np.ndarray, style: Style) -> Panel:
    (roi,) = style.study.rois
    marks = [
        Marks(f"Region {n + 1}", niche_colour(n), np.flatnonzero(regions == n), radius_um=3.6)
        for n in np.unique(regions)
    ]
    return Panel(title, style.study.bounds_um(roi), style.study.cell_xy_um(roi), marks)
