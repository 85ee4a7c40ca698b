"""Two saved views side by side."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from cellecm_core.figures.chart import Chart
from cellecm_core.figures.graph import VIEWS, cluster_heatmap, graph_view
from cellecm_core.figures.style import Style
from cellecm_core.figures.tissue import TissueView
from cellecm_core.graph.build import clusters_if_any, roi_graph
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.report.analyses import ANALYSES, study_style
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.display import show
from cellecm_core.workflow.views import View, current_view, views_of

_FIGURES_PER_ANALYSIS = 2

Figure = Chart | TissueView
Rebuild = Callable[..., list[Figure]]


def compare_section(study: Study) -> None:
    saved = session.saved_study()
    views = {"now": current_view(saved, "The current settings", "graph", "now"), **views_of(saved)}
    if len(views) == 1:
        st.info("Nothing is saved yet. Use Views, at the top of any page, to name its settings.")
    with st.sidebar:
        chosen = [
            views[st.selectbox(side, list(views), index, format_func=lambda key: views[key].name)]
            for side, index in (("Left", len(views) - 1), ("Right", 0))
        ]
    st.dataframe(_differences(*chosen), hide_index=True)
    for side, (column, view) in enumerate(zip(st.columns(2, gap="medium"), chosen, strict=True)):
        with column:
            _draw(study, view, f"compare-{side}")


def _values(view: View) -> dict[str, str]:
    """Each setting by its title; an analysis adds only what it does not share with the graph."""
    graph = view.settings_of(GraphSettings)
    values = {str(GraphSettings.model_fields[name].title): str(value) for name, value in graph}
    for name in view.analyses:
        model = ANALYSES[name].step.settings_type
        for field, value in model(**view.analyses[name]):
            if field not in GraphSettings.model_fields:
                text = ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
                values[f"{ANALYSES[name].title}: {model.model_fields[field].title}"] = text
    return values


def _differences(left: View, right: View) -> pd.DataFrame:
    table = pd.DataFrame({"Left": _values(left), "Right": _values(right)}).dropna()
    differing = table[table["Left"] != table["Right"]]
    return differing.rename_axis("Settings that differ").reset_index()


def _draw(study: Study, view: View, key: str) -> None:
    saved, settings = session.saved_study(), view.settings_of(GraphSettings)
    style = study_style(study, settings, saved)
    roi = view.display.get("roi")
    clusters = clusters_if_any(study, settings)
    graph = roi_graph(study, roi if roi in study.rois else study.rois[0], clusters, settings)
    layers = view.display.get("layers", VIEWS["Joint"])
    st.text(view.name)
    show(lambda style: graph_view([graph], style, layers), f"{key}-graph", style=style)
    if clusters:
        show(partial(cluster_heatmap, clusters), f"{key}-clusters", style=style)
    for name, values in view.analyses.items():
        analysis = ANALYSES[name]
        own = analysis.step.settings_type(**values)
        if (result := analysis.stored_result(study, own, saved)) is None:
            continue
        own_style, rebuild = study_style(study, own, saved), partial(analysis.figures, result)
        for position, figure in enumerate(rebuild(own_style, saved)[:_FIGURES_PER_ANALYSIS]):

            def build(
                style: Style, figure: Figure = figure, at: int = position, of: Rebuild = rebuild
            ) -> Figure:
                # Only a pin asks for codes, so the page builds the analysis's figures once.
                return of(style, saved)[at] if style.coded else figure

            show(build, f"{key}-{name}-{position}", style=own_style)
