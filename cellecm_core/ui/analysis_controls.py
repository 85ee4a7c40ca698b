"""Controls that the Niches, Interactions and Tune pages share."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from cellecm_core.analysis.comparison import Comparison
from cellecm_core.analysis.roi_graphs import RoiGraphs
from cellecm_core.analysis.settings import ConditionSettings
from cellecm_core.figures.chart import Chart
from cellecm_core.figures.comparison import Contrast, contrast_name, first_contrast
from cellecm_core.figures.graph import graph_view
from cellecm_core.figures.style import Style
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.text import plain
from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.steps import R, Step


def switch(name: str, options: Mapping[str, str]) -> str:
    """One of `options`, which maps values to their labels; remembered under `name`."""
    if len(options) == 1:
        return next(iter(options))
    arguments = controls.remembered(name, next(iter(options)), options.__contains__)
    return st.segmented_control(
        name,
        list(options),
        format_func=options.__getitem__,
        required=True,
        label_visibility="collapsed",
        **arguments,
    )


def condition_picker(study: Study) -> str:
    """The `by` setting, which is "" for the likeliest column."""
    if not study.grouping_columns:
        st.caption("The sample sheet has no column of conditions, so none are compared.")
        return ""
    column = controls.choice(ConditionSettings, "by", study.grouping_columns)
    return "" if column == study.grouping_columns[0] else column


def contrast_picker(comparison: Comparison) -> Contrast:
    """Asks which two conditions to show, where there are more than two."""
    if len(comparison.conditions) <= 2:
        return first_contrast(comparison)
    contrasts = {contrast_name(comparison.column, pair): pair for pair in comparison.contrasts}
    arguments = controls.remembered("contrast_shown", next(iter(contrasts)), contrasts.__contains__)
    return contrasts[
        st.selectbox("Conditions", contrasts, label_visibility="collapsed", **arguments)
    ]


def comparison_notes(comparison: Comparison) -> None:
    for note in comparison.notes:
        if note.startswith("There are too few"):
            st.warning(plain(note), icon=":material/groups:")
        else:
            st.caption(f":material/info: {plain(note)}")


def own_rois(study: Study) -> list[str]:
    """The ROIs that the user picked; none while typical ones are wanted."""
    typical = st.toggle(
        "Typical ROIs",
        help="Shows the ROI nearest to each condition's median. Turn it off to choose your own.",
        **controls.remembered("typical_rois", True),
    )
    return [] if typical else roi_picker(study)


def clicked_cell(build: Callable[[Style], Chart], key: str) -> tuple[int, int] | None:
    """Shows a heatmap, and returns the (column, row) of a click, once."""
    points = show(build, key, clickable=True)
    cell = (round(points[0]["x"]), round(points[0]["y"])) if points else None
    before = st.session_state.get(session.key(f"{key}-click"))
    st.session_state[session.key(f"{key}-click")] = cell
    return None if cell == before else cell


def node_count(study: Study, settings: GraphSettings) -> int:
    clusters = clusters_if_any(study, settings)
    return len(study.cells) + (int(clusters.patch_counts()[1:].sum()) if clusters else 0)


def now_or_job(
    step: Step[Any, R], study: Study, settings: Settings, action: str, *, quick: bool
) -> R | None:
    """Quick work is done at once, and the rest as a job behind a button labelled `action`."""
    if not quick:
        return job_result(step, study, settings, action)
    with st.spinner("Computing…"):
        return step(study, settings)


def graph_meanwhile(study: Study, settings: GraphSettings) -> None:
    """The picture that a page opens on until its job has run."""
    with st.container(horizontal=True):
        (roi,) = roi_picker(study, second=False)
    graph = RoiGraphs.of(study, settings).graph(roi)
    show(lambda style: graph_view([graph], style), "graph-meanwhile")
