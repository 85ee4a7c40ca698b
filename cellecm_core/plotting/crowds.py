"""Keeping charts readable when a study has dozens of labels."""

import textwrap
from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from cellecm_core.plotting.style import CELL_COLOURS, Style, plotly_text

# As many as two columns of a journal can name in 5 pt type or more.
MOST_LABELS = 40
_LEGEND_ROW_PX = 19
_NAMED_SHARE = 0.06
_BAND_LETTERS = 12


def foremost(sizes: pd.Series, most: int = MOST_LABELS) -> list[Any]:
    """The labels that index the largest `sizes`, in their own order."""
    return list(
        sizes.index[sizes.rank(ascending=False, method="first", na_option="bottom") <= most]
    )


def drawn_note(drawn: int, of: int, which: str) -> str:
    return f" Of {of} labels, the {drawn} {which} are drawn." * (drawn < of)


def with_rare_pooled(shares: pd.DataFrame) -> pd.DataFrame:
    """Bars by cell type, with no more columns than there are colours to tell apart."""
    if shares.shape[1] <= len(CELL_COLOURS):
        return shares
    kept = foremost(shares.max(), len(CELL_COLOURS) - 1)
    rest = shares.drop(columns=kept)
    return shares[kept].assign(**{f"{rest.shape[1]} rarer types": rest.sum(axis=1)})


def stack_shares(figure: go.Figure, x: Sequence[Any], shares: pd.DataFrame, style: Style) -> None:
    """A bar for each row, a band for each cell type, and a legend that needs no scrolling."""
    for cell_type, own in shares.items():
        name = style.text(cell_type)
        wrapped = textwrap.wrap(style.name(cell_type), _BAND_LETTERS, break_long_words=False)
        # A coded report finds a subject's name within a label only if the label is whole.
        lines = name if style.coded else "<br>".join(map(plotly_text, wrapped))
        figure.add_bar(
            x=x,
            y=own.to_numpy(),
            name=name,
            text=[lines * (share >= _NAMED_SHARE) for share in own],
            marker_color=style.colour(cell_type),
            hovertemplate="%{y:.1%}",
        )
    figure.update_traces(
        textposition="inside", insidetextanchor="middle", textangle=0, textfont_size=10
    )
    figure.update_yaxes(tickformat=".0%", range=[0, 1])
    figure.update_layout(
        barmode="stack",
        showlegend=True,
        height=max(420, 150 + _LEGEND_ROW_PX * shares.shape[1]),
        uniformtext={"mode": "hide", "minsize": 10},
        legend={"orientation": "v", "x": 1.02, "y": 1, "yanchor": "top", "font_size": 12},
    )
