"""Marker features in words and on the tissue."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.graphs.amounts import ALL_CELLS
from cellecm_core.analyses.markers.measure import cell_places, cell_values, cells_name, type_sets
from cellecm_core.analyses.markers.settings import MarkerSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.plotting.highlights import cell_grades, faded_tissue, grade_edges, node_marks
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView, graph_panel


def _cells(key: Key, name: Callable[[str], str]) -> str:
    label = "all cells" if key["label"] == ALL_CELLS else name(key["label"])
    return cells_name(label, name(key["place"]))


def _read(key: Key, name: Callable[[str], str]) -> Reading:
    topics = (f"marker {key['marker']}",)
    if key["scale"] == "count":
        return Reading(f"the {key['marker']} share of {_cells(key, name)}", "%", topics)
    return Reading(f"the level of {key['marker']} in {_cells(key, name)}", "", topics)


def _draw(key: Key, style: Style, settings: Settings, rois: Sequence[str]) -> TissueView:
    study, own, place = style.study, MarkerSettings.of(settings), key["place"]
    values, _ = cell_values(study, own)[key["marker"]]
    places = next(one for one in cell_places(study, own) if place in one.categories)
    chosen = (places == place) & study.cells["cell_type"].isin(type_sets(study)[key["label"]])
    rows = {roi: study.cell_rows(roi) for roi in rois}
    cells = {roi: np.flatnonzero(chosen.to_numpy()[rows[roi]]) for roi in rois}
    edges = grade_edges([values[rows[roi]][cells[roi]] for roi in rois])
    cohort, panels = RoiGraphs.of(study, own.niches.graphs).sparing("dmax_ee_um"), []
    for graph in map(cohort.graph, rois):
        marks, shown = faded_tissue(graph), values[rows[graph.roi]]
        if place in graph.labels:
            under = np.flatnonzero(graph.label == graph.labels.index(place))
            layers = node_marks(graph, style.name(place), style.colour(place), under)
            marks += [replace(layer, opacity=0.45) for layer in layers]
        marks += cell_grades(key["marker"], shown, cells[graph.roi], edges)
        panels.append(graph_panel(graph, style, marks, details={key["marker"]: shown}))
    caption = f"Large circles are {_cells(key, style.name)}, coloured by {key['marker']}."
    return TissueView("", caption, panels)


MARKER_FAMILY = Family("marker", "Markers", _read, _draw)
