"""Figures of the search and of node classification on held-out subjects."""

import numpy as np
import pandas as pd
from plotly.subplots import make_subplots

from cellecm_core.analyses.niches.settings import GRAPH_NAMES
from cellecm_core.analyses.tuning.node_classifier import LONGEST_UM, MOST_NEIGHBOURS
from cellecm_core.analyses.tuning.search import SEARCHED
from cellecm_core.analyses.tuning.tune import SEARCH_CELLS, Tuning
from cellecm_core.engine.errors import counted
from cellecm_core.plotting.chart import GRID, SEQUENTIAL, Chart, label_axis, new_figure
from cellecm_core.plotting.crowds import drawn_note, foremost
from cellecm_core.plotting.heatmaps import heatmaps
from cellecm_core.plotting.style import ACCENT, GREY, Style

GRAPH_COLOURS = {"cell": GREY, "cell-ecm": ACCENT}
TITLES = dict(
    zip(SEARCHED, ("Dmax_CC (µm)", "Dmax_CE (µm)", "N_edge", "Classifier K"), strict=True)
)


def progress_chart(trials: pd.DataFrame) -> Chart:
    figure = new_figure("Trial", "Macro F1 on tuning subjects", 320, showlegend=True)
    for graph, rows in trials.groupby("graph"):
        shared = {"x": rows["trial"], "name": GRAPH_NAMES[graph], "legendgroup": graph}
        marker = {"color": GRAPH_COLOURS[graph], "opacity": 0.55}
        figure.add_scatter(y=rows["tuning_f1"], mode="markers", marker=marker, **shared)
        line = {"color": GRAPH_COLOURS[graph], "shape": "hv"}
        figure.add_scatter(
            y=rows["tuning_f1"].cummax(), mode="lines", line=line, showlegend=False, **shared
        )
    return Chart(
        "The search",
        "A point is a trial and the line the best so far. These scores steer the search and are "
        "optimistic, so they are not the result.",
        figure,
        trials[["graph", "trial", "tuning_f1"]],
        series="graph",
    )


def effect_chart(trials: pd.DataFrame) -> Chart:
    names = [name for name in SEARCHED if name in trials and trials[name].notna().any()]
    figure = new_figure(height=300, showlegend=True)
    make_subplots(1, len(names), shared_yaxes=True, horizontal_spacing=0.025, figure=figure)
    for column, name in enumerate(names, 1):
        for graph, rows in trials.dropna(subset=name).groupby("graph"):
            is_best = rows.index == rows["tuning_f1"].idxmax()
            figure.add_scatter(
                x=rows[name],
                y=rows["tuning_f1"],
                mode="markers",
                name=GRAPH_NAMES[graph],
                legendgroup=graph,
                showlegend=column == 1,
                marker={
                    "color": GRAPH_COLOURS[graph],
                    "size": np.where(is_best, 15, 6),
                    "symbol": np.where(is_best, "star", "circle"),
                    "opacity": np.where(is_best, 1, 0.55),
                    "line": {"width": 0},
                },
                row=1,
                col=column,
            )
        figure.update_xaxes(title_text=TITLES[name], row=1, col=column)
    for update in (figure.update_xaxes, figure.update_yaxes):
        update(gridcolor=GRID, zerolinecolor=GRID, automargin=True)
    figure.update_layout(
        yaxis_title_text="Macro F1 on tuning subjects", legend_itemsizing="constant"
    )
    return Chart(
        "Each setting's effect",
        "Where the top of the cloud rises or falls, the setting matters; where it is flat, any "
        "value will do. Stars are the best trials.",
        figure,
        trials[["graph", *names, "tuning_f1"]],
        series="graph",
    )


def score_table(tuning: Tuning) -> Chart:
    table = tuning.scores.assign(graph=tuning.scores["graph"].map(GRAPH_NAMES))
    titles = TITLES | {"graph": "Graph", "settings": "Settings", "f1": "Macro F1"}
    count = len(tuning.test_subjects)
    caption = f"Scored on held-out subjects that the search never saw: {count}."
    f1 = tuning.subject_scores.pivot(index="subject", columns="graph", values="f1")
    if "cell-ecm" in f1:
        caption += (
            f" The tuned Cell-ECM graph wins in {(f1['cell-ecm'] > f1['cell']).sum()} of them."
        )
    return Chart(
        "Cell types predicted from neighbours",
        caption,
        None,
        table.dropna(axis=1, how="all").round(3).rename(columns=titles),
    )


def type_gain_chart(tuning: Tuning, style: Style) -> Chart:
    scores = tuning.type_scores[tuning.type_scores["cells"] > 0]
    table = scores.pivot(index=["cell_type", "cells"], columns="graph", values="f1").reset_index()
    both = "cell-ecm" in table
    if both:
        table["gain"] = table["cell-ecm"] - table["cell"]
    n_types, table = len(table), table.loc[foremost(table["cells"])]
    table = table.sort_values("gain" if both else "cell", ignore_index=True)
    figure = new_figure("F1 on held-out subjects", "", 110 + 24 * len(table), showlegend=True)
    for graph in tuning.confusions:
        figure.add_bar(
            x=table[graph],
            y=table.index,
            orientation="h",
            name=GRAPH_NAMES[graph],
            legendgroup=f"f1_{graph}",
            marker_color=GRAPH_COLOURS[graph],
            customdata=table["cells"],
            hovertemplate="%{x:.3f} on %{customdata:,} cells",
        )
    if both:
        figure.add_scatter(
            x=table[["cell", "cell-ecm"]].max(axis=1),
            y=table.index,
            text=table["gain"].map(" {:+.2f}".format),
            mode="text",
            textposition="middle right",
            hoverinfo="skip",
            showlegend=False,
        )
    figure.update_yaxes(label_axis([style.text(name) for name in table["cell_type"]]))
    figure.update_xaxes(range=[0, 1.1])
    return Chart(
        "What the matrix adds for each cell type" if both else "F1 of each cell type",
        "Longer bars mean that a type is easier to tell from its surroundings"
        + ("; the number is the gain from seeing the matrix." if both else ".")
        + drawn_note(len(table), n_types, "commonest"),
        figure,
        table.rename(columns={graph: f"f1_{graph}" for graph in tuning.confusions}),
        basis=_held_out_text(tuning),
    )


def confusion_chart(tuning: Tuning, style: Style, graph: str) -> Chart:
    counts, names = tuning.confusions[graph], np.array(tuning.cell_types)
    totals = counts.sum(axis=1)
    drawn = foremost(pd.Series(totals))
    counts, names = counts[np.ix_(drawn, drawn)], names[drawn]
    y, x = np.indices(counts.shape).reshape(2, -1)
    table = pd.DataFrame({"true": names[y], "predicted": names[x], "cells": counts.ravel()})
    shares = table["cells"] / totals[drawn][y]
    texts = [style.text(name) for name in names]
    hover = [
        f"{n:,} {texts[true]} called {texts[called]}"
        for n, true, called in zip(table["cells"], y, x, strict=True)
    ]
    text = [f"{100 * share:.0f}" if share >= 0.1 else "" for share in shares]
    cells = pd.DataFrame({"x": x, "y": y, "value": 100 * shares, "text": text, "hover": hover})
    scale = {"colorscale": SEQUENTIAL, "cmin": 0, "cmax": 100}
    return Chart(
        f"Confusion matrix: {GRAPH_NAMES[graph]}",
        "Each row shows what held-out cells of one type were called; the diagonal is right. "
        "Grey types have no such cells." + drawn_note(len(names), len(totals), "commonest"),
        heatmaps({"": cells}, texts, texts, scale, ("Predicted", "True", "% of the true type")),
        table.assign(share_of_true_type=shares),
        basis=_held_out_text(tuning),
    )


def _held_out_text(tuning: Tuning) -> str:
    return f"n = {counted(len(tuning.test_subjects), 'held-out subject')}."


def tune_graph_figures(result: Tuning, style: Style) -> list[Chart]:
    return [
        score_table(result),
        type_gain_chart(result, style),
        *(confusion_chart(result, style, graph) for graph in result.confusions),
        progress_chart(result.trials),
        effect_chart(result.trials),
    ]


def tune_graph_methods(result: Tuning) -> str:
    both = "cell-ecm" in result.confusions
    return (
        "Cell types were predicted from neighbour counts by a k-nearest-neighbour classifier with "
        f"Manhattan distance, on the cell graph{' and separately on the Cell-ECM graph' * both}. "
        f"The longest edges (0-{LONGEST_UM:g} µm), N_edge and the classifier's K (3-"
        f"{MOST_NEIGHBOURS}) were chosen in {result.settings.trials} trials of Optuna's TPE "
        f"sampler (seed {result.settings.clusters.seed}) for macro F1, cross-validated by subject "
        f"on up "
        f"to {SEARCH_CELLS:,} cells of {len(result.tuning_subjects)} subjects. Reported scores are "
        f"from {len(result.test_subjects)} other subjects, which took no part in the search."
    )
