"""A chart as pages, reports and downloads all receive it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import plotly.graph_objects as go

GRID = "rgba(128,136,150,0.22)"
SEQUENTIAL = [[0, "#f2f7f7"], [0.35, "#8fd0cb"], [0.7, "#1b8f9c"], [1, "#123f66"]]
DIVERGING = [[0, "#1f5fa8"], [0.25, "#86b4dc"], [0.5, "#f6f6f4"], [0.75, "#ef9f7e"], [1, "#b5202e"]]
# The name of a shape that marks what is chosen on a page. No saved figure has it.
SELECTION = "selection"


@dataclass(frozen=True, eq=False)
class Chart:
    """`title` and `caption` are plain text; the caption says in a sentence how to read the chart.

    table: the numbers that it shows. A chart with no figure is shown as that table.
    finding: the sentence that it is evidence for, which a report repeats in its summary.
    basis: its contrast, n and test. It follows the caption, and no user's caption replaces either.
    cautions: what a page says once for all its charts, and a saved chart must say itself.
    series: the table's column that holds each trace's name or legend group, unless those are
        columns themselves.
    """

    title: str
    caption: str
    figure: go.Figure | None
    table: pd.DataFrame
    finding: str = ""
    basis: str = ""
    cautions: Sequence[str] = ()
    series: str = ""

    @property
    def notes(self) -> str:
        return " ".join(filter(None, [self.caption, self.basis, *self.cautions]))


def new_figure(x_title: str = "", y_title: str = "", height: int = 340, **layout: Any) -> go.Figure:
    """An empty figure that sets no background or text colour, and so suits either theme."""
    axis = {"gridcolor": GRID, "zerolinecolor": GRID, "automargin": True}
    figure = go.Figure(
        layout={
            "template": "none",
            "height": height,
            "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "font": {"size": 13},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "xaxis": {"title": {"text": x_title, "standoff": 8}, **axis},
            "yaxis": {"title": {"text": y_title, "standoff": 16}, **axis},
        }
    )
    return figure.update_layout(**layout) if layout else figure


def square(figure: go.Figure) -> go.Figure:
    """Gives both axes one scale, at any width."""
    figure.update_xaxes(constrain="domain")
    return figure.update_yaxes(scaleanchor="x", constrain="domain")


def label_axis(texts: Sequence[str]) -> dict[str, object]:
    """A numeric axis that shows a text, already made safe for Plotly, at each whole number."""
    return {
        "tickvals": list(range(len(texts))),
        "ticktext": list(texts),
        "range": [-0.5, len(texts) - 0.5],
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
        "ticklabeloverflow": "allow",
        "automargin": True,
    }
