"""Heatmaps of labels against labels, whose cells can be clicked."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from cellecm_core.plotting.chart import SELECTION, label_axis, new_figure

UNTESTABLE = "#c6cbd2"
# Columns of a facet that leave room for a number in each cell, and for a second facet.
MOST_WITH_NUMBERS, _MOST_SIDE_BY_SIDE = 16, 32
_ROW_PX = 18
_TITLE_PX = 34


def heatmaps(
    facets: Mapping[str, pd.DataFrame],
    x_texts: Sequence[str],
    y_texts: Sequence[str],
    scale: dict[str, Any],
    titles: tuple[str, str, str],
    outlined: tuple[int, int] | None = None,
) -> go.Figure:
    """A heatmap for each titled facet, on one colour scale. All text is safe for Plotly already.

    facets: rows of x and y (positions), value (NaN is drawn grey), text and hover.
    scale: a Plotly colour axis. titles: of the x axis, the y axis and the colour bar.
    """
    wide = len(x_texts) > 6
    upright = len(x_texts) > MOST_WITH_NUMBERS
    is_alone = len(x_texts) > _MOST_SIDE_BY_SIDE or (wide and len(y_texts) <= 6)
    columns = min(len(facets), 1 if is_alone else 2 if wide else 4)
    rows = math.ceil(len(facets) / columns)
    title_px = _TITLE_PX if any(facets) else 0
    least_px = _ROW_PX - 4 * (is_alone and upright and rows > 1)
    facet_px = len(y_texts) * int(np.clip(320 / (len(y_texts) * rows), least_px, 40)) + title_px
    ticks_px = 50 + min(5 * max(map(len, x_texts)), 120) * (1.4 if upright else wide)
    bar = {"title": {"text": titles[2], "side": "right"}, "thickness": 12, "outlinewidth": 0}
    figure = new_figure(
        height=rows * facet_px + round(ticks_px) + 20,
        margin_t=10,
        showlegend=False,
        hovermode="closest",
        hoverdistance=200,
        coloraxis=scale | {"colorbar": bar | scale.get("colorbar", {})},
    )
    for number, (title, cells) in enumerate(facets.items()):
        row, column = divmod(number, columns)
        suffix = str(number + 1) if number else ""
        x, y, lowest = f"x{suffix}", f"y{suffix}", number + columns >= len(facets)
        top = 1 - (row + title_px / facet_px) / rows
        left = column / columns * 1.02 if columns > 1 else 0
        right = min(left + (1.02 / columns - 0.02 if columns > 1 else 1), 1)
        figure.layout[f"xaxis{suffix}"] = label_axis(x_texts) | {
            "domain": [left, right],
            "anchor": y,
            "showticklabels": lowest,
            "tickfont": {"size": 11 if upright else 13},
            "tickangle": -90 if upright else -40 if wide else 0,
            "title": {"text": titles[0] * lowest, "standoff": 4},
        }
        figure.layout[f"yaxis{suffix}"] = label_axis(y_texts) | {
            "domain": [max(1 - (row + 1) / rows, 0), top],
            "range": [len(y_texts) - 0.5, -0.5],
            "anchor": x,
            "showticklabels": not column,
            "tickfont": {"size": 11 if upright else 13},
            "title": {"text": titles[1] * (not column), "standoff": 18},
        }
        figure.add_traces(_traces(cells, (len(y_texts), len(x_texts)), {"xaxis": x, "yaxis": y}))
        if title:
            place = {"x": left, "y": top, "xref": "paper", "yref": "paper", "xanchor": "left"}
            figure.add_annotation(
                text=f"<b>{title}</b>", yanchor="bottom", showarrow=False, **place
            )
        if outlined:
            figure.add_shape(outline(*outlined), xref=x, yref=y)
    return figure


def outline(x: float, y: float) -> dict[str, Any]:
    corners = {"x0": x - 0.49, "x1": x + 0.49, "y0": y - 0.49, "y1": y + 0.49}
    line = {"color": "#f5a300", "width": 3}
    return {
        "type": "rect",
        "name": SELECTION,
        "line": line,
        "fillcolor": "rgba(0,0,0,0)",
        "opacity": 1,
        **corners,
    }


def click_targets(x: Any, y: Any, hover: Any) -> go.Scatter:
    """Streamlit reports no clicks on a heatmap, so unseen points on top of it take them."""
    return go.Scatter(
        x=list(x),
        y=list(y),
        mode="markers",
        marker={"size": 2, "color": "rgba(0,0,0,0)"},
        hovertext=list(hover),
        hoverinfo="text",
        hoverlabel={"bgcolor": "#1c2430", "font": {"color": "#fff"}, "align": "left"},
    )


def _traces(cells: pd.DataFrame, shape: tuple[int, int], axes: dict[str, str]) -> list[Any]:
    values, texts = np.full(shape, np.nan), np.full(shape, "", object)
    values[cells["y"], cells["x"]], texts[cells["y"], cells["x"]] = cells["value"], cells["text"]
    shared = {"xgap": 2, "ygap": 2, "hoverinfo": "skip", **axes}
    grey = [[0, UNTESTABLE], [1, UNTESTABLE]]
    gaps = np.where(np.isnan(values), 1, np.nan).astype(np.float32)
    return [
        go.Heatmap(z=gaps, zmin=0, zmax=1, colorscale=grey, showscale=False, **shared),
        go.Heatmap(
            z=values.astype(np.float32),
            text=texts.tolist(),
            texttemplate="%{text}",
            coloraxis="coloraxis",
            **shared,
        ),
        click_targets(cells["x"], cells["y"], cells["hover"]).update(axes),
    ]
