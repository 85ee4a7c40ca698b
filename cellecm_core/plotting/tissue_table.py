"""The numbers of a tissue view: a row for each node and each edge that it shows."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.graph.tiles import EVERYWHERE, Bounds, Tile
from cellecm_core.plotting import overview
from cellecm_core.plotting.looks import Look
from cellecm_core.plotting.tissue import Panel, TissueView

_FIRST = ["panel", "layer", "mark", "cell_id", "x_um", "y_um"]


def tissue_table(view: TissueView, look: Look | None = None) -> pd.DataFrame:
    """Within the zoom and without the hidden layers. An edge's other end is in the to_ columns."""
    look = look or {}
    tables = [
        table.assign(panel=panel.title)
        for number, panel in enumerate(view.panels)
        for table in _tables(panel, view.window(look, number), look.get("hidden", ()))
        if len(table)
    ]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=list(dict.fromkeys([*_FIRST, *table])))


def _tables(panel: Panel, window: Bounds | None, hidden: Collection[str]) -> Iterator[pd.DataFrame]:
    # A slide shows its edges only from close by.
    part = overview.part_within(panel, window) if window and panel.is_slide else None
    shown, links = part or panel, (part or panel).links if part or not panel.is_slide else ()
    inside = (Tile(*window) if window else EVERYWHERE).holds(shown.xy_um)
    named = np.zeros(len(inside), bool)
    for marks in shown.marks:
        named[marks.nodes] |= bool(marks.name) and marks.name not in hidden
    for marks in shown.marks:
        if marks.name not in hidden:
            # A layer without a name may only repeat the nodes of others, to stress them.
            nodes = marks.nodes[inside[marks.nodes] & (bool(marks.name) | ~named[marks.nodes])]
            details = {name: _at(values, nodes) for name, values in shown.details.items()}
            mark = "dot" if marks.shape == "circle" else "tile"
            yield pd.DataFrame(details | _ends(shown, nodes) | {"layer": marks.name, "mark": mark})
    for layer in links:
        if layer.name not in hidden:
            kept = inside[layer.pairs].any(axis=1)
            first, second = layer.pairs[kept].T
            columns = _ends(shown, first) | _ends(shown, second, "to_")
            columns |= {name: values[kept] for name, values in layer.values.items()}
            yield pd.DataFrame(columns | {"layer": layer.name, "mark": "line"})


def _ends(panel: Panel, nodes: np.ndarray, prefix: str = "") -> dict[str, Any]:
    x, y = panel.xy_um[nodes].T
    return {f"{prefix}cell_id": _at(panel.cell_ids, nodes), f"{prefix}x_um": x, f"{prefix}y_um": y}


def _at(values: np.ndarray, nodes: np.ndarray) -> Any:
    """Blank for the nodes past its end, as ECM nodes are. Whole numbers stay whole."""
    return pd.array(values).take(np.where(nodes < len(values), nodes, -1), allow_fill=True)
