"""Figures as JSON, which is what pins store and what downloads, slides and reports draw."""

import json
from typing import Any

import pandas as pd

from cellecm_core.io.results import csv_bytes
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.looks import Look, as_seen
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.plotting.tissue_payload import view_payload
from cellecm_core.plotting.tissue_table import tissue_table

Portable = dict[str, Any]

_MOST_TABLE_ROWS = 500


def saved_figure(shown: Chart | TissueView, style: Style, look: Look | None = None) -> Portable:
    """The figure as it was seen."""
    seen = as_seen(shown, style, look) if isinstance(shown, Chart) else shown
    return portable(seen, synthetic=style.study.synthetic, look=look)


def saved_table(shown: Chart | TissueView, style: Style, look: Look | None = None) -> pd.DataFrame:
    """The numbers of the figure as it was seen."""
    if isinstance(shown, TissueView):
        return tissue_table(shown, look)
    return as_seen(shown, style, look).table


def portable(shown: Chart | TissueView, *, synthetic: bool, look: Look | None = None) -> Portable:
    """`kind` is tissue, chart or table. `look` is a tissue view's; a chart has been `as_seen`."""
    common = {"title": shown.title, "caption": shown.caption, "synthetic": synthetic}
    if isinstance(shown, TissueView):
        return {**common, **(look or {}), "kind": "tissue", "panels": view_payload(shown, look)}
    common |= {"caption": shown.notes, "finding": shown.finding}
    common["csv"] = csv_bytes(shown.table).decode()
    if shown.figure is not None:
        return {**common, "kind": "chart", "figure": json.loads(shown.figure.to_json())}
    head = shown.table.head(_MOST_TABLE_ROWS).itertuples(index=False)
    return {
        **common,
        "kind": "table",
        "columns": [str(column) for column in shown.table.columns],
        "rows": [[_cell_text(value) for value in row] for row in head],
        "more_rows": max(len(shown.table) - _MOST_TABLE_ROWS, 0),
    }


def _cell_text(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value)
    return "" if text in ("nan", "<NA>") or value is None else text
