"""A chart as it was seen. Its look, which only the browser knows, is read by `web/looks.js`."""

import html
from dataclasses import replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from cellecm_core.plotting.chart import SELECTION, Chart
from cellecm_core.plotting.style import Style

# Of a chart: `ranges` by axis, and the numbers of the `hidden` traces. A tissue view has its own.
Look = dict[str, Any]


def with_look(figure: go.Figure, look: Look) -> go.Figure:
    """A copy that is zoomed, and whose hidden series a click on the legend brings back."""
    figure = go.Figure(figure)
    for axis, ends in look.get("ranges", {}).items():
        if axis in figure.layout:
            figure.layout[axis].update(range=ends, autorange=False)
    for number, trace in enumerate(figure.data):
        if number in look.get("hidden", ()):
            trace.visible = "legendonly"
    return figure


def as_seen(chart: Chart, style: Style, look: Look | None = None) -> Chart:
    """To be saved: zoomed, under the user's names, and without hidden series or selection marks."""
    table = _named(chart.table, style)
    # Copying a figure takes as long as making it, and most of a report's need no change.
    if chart.figure is None or not (look or any(map(_is_selection, chart.figure.layout.shapes))):
        return replace(chart, table=table)
    figure = with_look(chart.figure, look or {})
    off = [trace for trace in figure.data if trace.visible == "legendonly"]
    hidden = {html.unescape(name) for one in off for name in (one.name, one.legendgroup) if name}
    figure.data = [trace for trace in figure.data if trace.visible != "legendonly"]
    if off:  # Plotly would drop the legend of a lone series.
        figure.layout.showlegend = True
    figure.layout.shapes = [shape for shape in figure.layout.shapes if not _is_selection(shape)]
    if chart.series:
        table = table[~table[chart.series].isin(hidden)]
    else:
        table = table.drop(columns=list(hidden), errors="ignore")
    return replace(chart, figure=figure, table=table)


def _is_selection(shape: go.layout.Shape) -> bool:
    return shape.name == SELECTION


def _named(table: pd.DataFrame, style: Style) -> pd.DataFrame:
    names = {label: style.name(label) for label in style.names}
    if not names:
        return table
    texts = table.select_dtypes(["object", "string", "category"]).columns
    return table.astype(dict.fromkeys(texts, object)).replace(names).rename(columns=names)
