"""Typing by signatures as an analysis."""

from cellecm_core.analyses.cell_types.signatures import type_cells
from cellecm_core.analyses.declaration import Analysis, always_quick

TYPES = Analysis(
    id="types",
    title="Cell types",
    page="data",
    step=type_cells,
    is_quick=always_quick,
    tables=lambda types: {"cell_types": types.cells, "signatures": types.signatures},
    summary=lambda types: types.summary(),
    on_graph=False,
)
