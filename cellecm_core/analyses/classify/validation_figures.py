"""The paper's figure 2: planted contacts, F1 against noise, and the explanation over the truth."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cellecm_core.analyses.classify.explanation_figures import caution, explanation_panel
from cellecm_core.analyses.classify.inputs import model_graphs
from cellecm_core.analyses.classify.results import Classification
from cellecm_core.analyses.classify.score_figures import CHANCE_LINE, MODEL_COLOURS, MODEL_NAMES
from cellecm_core.analyses.classify.settings import ClassifySettings
from cellecm_core.plotting.chart import Chart, new_figure
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import Links, TissueView, graph_panel, label_marks

# All that the paper states in words, for its ECM-ECM study: 100% without noise, chance by 0.6.
PAPER_POINTS = pd.DataFrame({"noise": [0, 0.6], "model": "paper", "f1": [1, 0.5]})
_TRUTH_COLOUR = "#ffc400"


def truth_view(
    planted: Mapping[str, tuple[str, str]],
    settings: ClassifySettings,
    style: Style,
    rois: Sequence[str],
    result: Classification | None,
    top_share: float,
) -> TissueView:
    """The planted edges on the noisy graph; once there is a `result`, its explanation over them."""
    panels = []
    clean = model_graphs(style.study, settings.but(noise=0), rois)
    for truth, graph in zip(clean, model_graphs(style.study, settings, rois), strict=True):
        ends = planted.get(style.study.design.column("condition").texts[graph.roi], ())
        codes = sorted(map(truth.labels.index, ends)) or [-1, -1]
        edges = truth.pairs()[(np.sort(truth.label[truth.pairs()]) == codes).all(axis=1)]
        band = Links("Planted contact", _TRUTH_COLOUR, edges, 9 if result else 6, 0.9, on_top=True)
        panels.append(
            explanation_panel(result, graph, style, top_share, beneath=[band])
            if result
            else graph_panel(graph, style, label_marks(graph, style, opacity=0.4), [band])
        )
    if result is None:
        caption = "Yellow edges are the planted difference; noise shuffles the nodes' labels."
        return TissueView(f"The ground truth at noise {settings.noise:g}", caption, panels)
    caption = (
        f"Red lines, the {100 * top_share:g}% of edges that mattered most, should lie on the "
        f"planted yellow ones.{caution(result)}"
    )
    title = f"The explanation over the ground truth, at noise {settings.noise:g}"
    return TissueView(title, caption, panels)


def noise_chart(table: pd.DataFrame, noise: float) -> Chart:
    """`table` is a `NoiseCurve`'s, or as much of one as is known."""
    figure = new_figure("Noise: share of labels shuffled", "Macro F1", 340, showlegend=True)
    figure.add_hline(
        0.5, line=CHANCE_LINE, annotation_text="chance", annotation_position="bottom left"
    )
    figure.add_vline(noise, line={"color": "rgba(128,136,150,0.18)", "width": 14}, layer="below")
    for model, rows in table.sort_values("noise").groupby("model"):
        error = {"array": rows["high"] - rows["f1"], "arrayminus": rows["f1"] - rows["low"]}
        figure.add_scatter(
            x=rows["noise"],
            y=rows["f1"],
            error_y=error | {"thickness": 1, "width": 0, "visible": model == "gnn"},
            mode="lines+markers",
            name=MODEL_NAMES[model],
            legendgroup=model,
            line={"color": MODEL_COLOURS[model], "width": 3 if model == "gnn" else 1.5},
        )
    figure.add_scatter(
        x=PAPER_POINTS["noise"],
        y=PAPER_POINTS["f1"],
        mode="markers",
        name="Paper",
        legendgroup="paper",
        marker={"symbol": "diamond-open", "size": 13, "color": "#d4589a", "line_width": 2},
    )
    figure.update_layout(xaxis_range=[-0.05, 1.05], yaxis_range=[0.2, 1.05], xaxis_zeroline=False)
    return Chart(
        "F1 against noise",
        "Diamonds are the two points that the paper states, for its ECM-ECM study; bars are the "
        "GNN's 95% intervals. The grey band is the chosen noise.",
        figure,
        pd.concat([table, PAPER_POINTS], ignore_index=True) if len(table) else PAPER_POINTS,
        series="model",
    )
