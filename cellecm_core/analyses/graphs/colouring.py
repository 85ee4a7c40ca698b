"""The graph's cells, coloured by a marker or by any other number that each of them has."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cellecm_core.analyses.cell_types.markers import cell_markers, measurements, stains
from cellecm_core.analyses.markers.measure import states
from cellecm_core.plotting.highlights import cell_grades, grade_edges
from cellecm_core.plotting.tissue import CELL_RADIUS_UM, TissueView
from cellecm_core.study import Study


def colourings(study: Study) -> list[str]:
    """Markers first, then states and the cell table's other numbers."""
    return list(dict.fromkeys([*stains(study), *states(study), *measurements(study)]))


def coloured(
    view: TissueView, study: Study, rois: Sequence[str], name: str, types: Collection[str] = ()
) -> TissueView:
    """A `graph_view` of these ROIs, with its cells of some `types`, or all, on one scale."""
    is_stain = name in stains(study) and name in cell_markers(study).markers
    if is_stain:
        values = cell_markers(study).of(name)
    else:
        values = study.cells.reindex(columns=[name])[name].to_numpy(float, na_value=np.nan)
    shown = study.cells["cell_type"].isin(types or study.cell_types).to_numpy()
    rows = [study.cell_rows(roi) for roi in rois]
    edges, panels = grade_edges([values[own][shown[own]] for own in rows]), []
    for panel, own in zip(view.panels, rows, strict=True):
        matrix = [replace(one, opacity=0.45) for one in panel.marks if one.shape == "patch"]
        cells = cell_grades(name, values[own], np.flatnonzero(shown[own]), edges)
        cells = [replace(one, radius_um=1.2 * CELL_RADIUS_UM) for one in cells]
        details = {name: values[own], "Cell type": study.cells["cell_type"][own].to_numpy(object)}
        panels.append(replace(panel, marks=matrix + cells, details=details | panel.details))
    caption = f"Hotter cells have more {name}{', corrected for staining' * is_stain}."
    return TissueView(f"{name} on the tissue", caption, panels)
