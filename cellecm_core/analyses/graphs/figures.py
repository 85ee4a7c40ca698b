"""Figures of the graph itself: on the tissue, its clusters and its statistics."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.analyses.graphs.tissue import graph_on_tissue
from cellecm_core.engine.errors import counted
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.graph.statistics import LENGTH_BIN_UM, GraphStatistics, graph_statistics
from cellecm_core.plotting.chart import SEQUENTIAL, Chart, new_figure
from cellecm_core.plotting.style import ACCENT, EDGE_COLOURS, EDGE_NAMES, Style, plotly_text
from cellecm_core.plotting.tissue import (
    TissueView,
    example_rois,
)


def cluster_heatmap(clusters: EcmClusters, style: Style) -> Chart:
    counts, traits = clusters.patch_counts(), clusters.traits()
    shown = np.flatnonzero(counts)
    labels = ["Background (dropped)", *clusters.labels]
    rows = [
        f"{style.text(labels[n])} <span style='color:{style.colour(labels[n])}'>■</span>"
        for n in shown
    ]
    figure = new_figure(height=130 + 42 * len(shown))
    figure.add_heatmap(
        z=traits.to_numpy()[shown],
        x=[plotly_text(marker) for marker in traits],
        y=rows,
        zmin=0,
        zmax=1,
        colorscale=SEQUENTIAL,
        texttemplate="%{z:.2f}",
        hovertemplate="%{y} %{x}: %{z:.2f}<extra></extra>",
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": "Relative intensity", "side": "right"}, "thickness": 12},
    )
    figure.update_xaxes(type="category", showgrid=False)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    kept = "" if clusters.has_background else " No cluster was dim enough to be background."
    kept += " Alignment runs from 0, tangled, to 1, parallel." * bool(clusters.alignments)
    return Chart(
        "What each ECM cluster is made of",
        f"Darker means more of that marker; 1 is its 99.5th percentile in the cohort.{kept}",
        figure,
        clusters.table().iloc[shown],
        basis=f"n = {counts.sum():,} patches.",
    )


def silhouette_chart(clusters: EcmClusters) -> Chart:
    table = pd.DataFrame(clusters.silhouettes.items(), columns=["k_ecm", "silhouette"])
    figure = new_figure("K_ECM", "Silhouette", height=260, xaxis_dtick=1)
    sizes = np.where(table["k_ecm"] == clusters.k, 15, 7)
    figure.add_scatter(
        x=table["k_ecm"], y=table["silhouette"], marker={"size": sizes, "color": ACCENT}
    )
    return Chart(
        f"Automatic K_ECM is {clusters.k}",
        "The large point is the number of clusters that separates the patches best.",
        figure,
        table,
    )


def degree_chart(statistics: GraphStatistics) -> Chart:
    figure = new_figure("Edges per node", "Share of nodes", 300, yaxis_tickformat=".0%")
    for kind, rows in statistics.degrees.groupby("kind", sort=False):
        if rows["degree"].max() > 0:
            figure.add_trace(_kind_bars(kind, rows["degree"], rows["nodes"]))
    return Chart(
        "Degree",
        "A peak near N_edge means that N_edge is the limit; a lower one, that the distance is.",
        figure.update_layout(showlegend=True),
        _with_shares(statistics.degrees, "nodes"),
        basis=f"All nodes of {counted(len(statistics.rois), 'ROI')}.",
        series="kind",
    )


def length_chart(statistics: GraphStatistics) -> Chart:
    figure = new_figure("Edge length (µm)", "Share of edges", 300, yaxis_tickformat=".0%")
    for kind, rows in statistics.lengths.groupby("kind", sort=False):
        rows = rows[rows["edges"] > 0]
        bars = _kind_bars(kind, rows["length_um"], rows["edges"])
        figure.add_trace(bars.update(offset=0, width=LENGTH_BIN_UM, opacity=0.7))
    return Chart(
        "Edge length",
        "Bars that end in a cliff are cut off by the longest distance; ECM nodes lie on a lattice.",
        figure.update_layout(barmode="overlay", showlegend=True),
        _with_shares(statistics.lengths, "edges"),
        basis=f"All edges of {counted(len(statistics.rois), 'ROI')}.",
        series="kind",
    )


def roi_statistics_table(statistics: GraphStatistics, style: Style) -> Chart:
    table = statistics.rois.assign(roi=statistics.rois["roi"].map(style.roi)).round(3)
    return Chart(
        "Graph statistics by ROI",
        "Assortativity is 1 where neighbours always share a label, and 0 where labels mix freely.",
        None,
        table,
    )


def graph_figures(settings: GraphSettings, style: Style) -> list[Chart | TissueView]:
    study = style.study
    clusters, statistics = clusters_if_any(study, settings), graph_statistics(study, settings)
    return [
        graph_on_tissue(style, example_rois(style), settings),
        *([cluster_heatmap(clusters, style)] if clusters else []),
        degree_chart(statistics),
        length_chart(statistics),
    ]


def _with_shares(table: pd.DataFrame, count: str) -> pd.DataFrame:
    share = table[count] / table.groupby("kind")[count].transform("sum")
    return table.assign(**{f"share_of_{count}": share})


def _kind_bars(kind: str, values: np.ndarray, counts: np.ndarray) -> go.Bar:
    return go.Bar(
        x=values,
        y=counts / counts.sum(),
        name=EDGE_NAMES[kind],
        legendgroup=kind,
        marker_color=EDGE_COLOURS[kind],
    )
