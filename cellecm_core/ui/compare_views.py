"""Two saved views side by side."""

from functools import partial

import pandas as pd
import streamlit as st

from cellecm_core.analyses.graphs.figures import cluster_heatmap
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.settings import leaves, value_text
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.ui import session
from cellecm_core.ui.display import show, show_all
from cellecm_core.ui.frame import explained_errors
from cellecm_core.ui.graph_display import displayed_graph, displayed_rois
from cellecm_core.ui.text import plain
from cellecm_core.workspace.results import ready_result
from cellecm_core.workspace.stored_settings import named_for, study_style
from cellecm_core.workspace.views import View, current_view, views_of

_FIGURES_PER_ANALYSIS = 2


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
    if len(differences := _differences(*chosen)):
        st.dataframe(differences, hide_index=True)
    else:
        st.caption("The two have the same settings.")
    for side, (column, view) in enumerate(zip(st.columns(2, gap="medium"), chosen, strict=True)):
        with column, explained_errors():
            _draw(view.study_in(session.whole_study()), view, f"compare-{side}")


def _values(view: View) -> dict[str, str]:
    """Each setting by its title; an analysis adds only what it does not share."""
    values, seen = {}, set()
    shared = [("", view.settings_of(model)) for model in (GraphSettings, DesignSettings)]
    for prefix, settings in shared + [
        (f"{one.title}: ", own) for one, own in view.analysis_settings()
    ]:
        for name, value in settings.flat().items():
            if (leaf := leaves(type(settings))[name]).id not in seen:
                seen.add(leaf.id)
                values[f"{prefix}{leaf.field.title}"] = value_text(value)
    return values


def _differences(left: View, right: View) -> pd.DataFrame:
    table = pd.DataFrame({"Left": pd.Series(_values(left)), "Right": _values(right)}).dropna()
    differing = table[table["Left"] != table["Right"]]
    return differing.rename_axis("Settings that differ").reset_index()


def _draw(study: Study, view: View, key: str) -> None:
    saved, settings = session.saved_study(), view.settings_of(GraphSettings)
    style = study_style(study, settings, saved)
    clusters, rois = clusters_if_any(study, settings), displayed_rois(study, view.display)
    st.text(view.name)
    graph_key, look = f"{key}-graph-{view.id}", view.looks.get("graph", {})
    st.session_state[f"look-{graph_key}"] = look | {"stamp": digest_of(look)}
    show(lambda style: displayed_graph(style, rois, settings, view.display), graph_key, style=style)
    if clusters:
        show(partial(cluster_heatmap, clusters), f"{key}-clusters", style=style)
    for analysis, own in view.analysis_settings():
        if analysis.figures is None:
            continue
        with explained_errors():
            if (result := ready_result(saved, analysis, study, own)) is None:
                st.info(plain(f"{analysis.title}: not computed with this view's settings."))
            else:
                figures, named = partial(analysis.figures, result), named_for(result, style, saved)
                show_all(figures, named, f"{key}-{analysis.id}", _FIGURES_PER_ANALYSIS)
