"""The Staining view of the Data page."""

from dataclasses import replace
from functools import partial

import streamlit as st

from cellecm_core.analyses.staining import figures
from cellecm_core.analyses.staining.check import StainingCheck, can_check, check_staining
from cellecm_core.analyses.staining.declaration import STAINING
from cellecm_core.analyses.staining.notes import batch_columns
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.reproduce import reproduce
from cellecm_core.ui.text import plain
from cellecm_core.workspace import edits

_CHOSEN = "staining-chosen"


def staining_tab(study: Study) -> None:
    if not can_check(study):
        st.info("There is no staining to check: that needs images, or marker values of the cells.")
        return
    settings, style = controls.current(ClusterSettings), Style(study)
    with st.spinner("Measuring the staining", show_time=True):
        check = check_staining(study, settings)
    if check.sampling:
        st.caption(f":material/info: {check.sampling}")
    for note in check.notes:
        st.warning(plain(note), icon=":material/science:")
    with st.container(horizontal=True, vertical_alignment="center"):
        source = next(iter(check.sources), None)
        if len(check.sources) > 1:
            source = st.segmented_control(
                "Measured in",
                check.sources,
                format_func=str.title,
                required=True,
                label_visibility="collapsed",
                **controls.remembered("staining_source", source, check.sources.__contains__),
            )
        _batch_hint(study)
    if source:
        build = partial(figures.levels_chart, replace(check, notes=()), source)
        for point in show(build, f"staining-{source}", style=style, clickable=True):
            markers = check.levels.loc[check.levels["source"] == source, "marker"].unique()
            rois = figures.shown_rois(check, source, style).index
            if point["x"] < len(rois) and point["y"] < len(markers):
                _choose(source, rois[point["x"]], markers[point["y"]])
    # The image lies between the chart and the flags, and follows a click on either.
    between = st.container()
    _flags(check, style)
    if study.images:
        with between:
            _image(check, style)
    reproduce(STAINING, settings)


def _batch_hint(study: Study) -> None:
    if study.choices.batch:
        st.caption(
            plain(f"Corrected by {study.choices.batch}; a batch's ROIs keep their differences.")
        )
    elif likely := batch_columns(study):
        st.caption("Each ROI is corrected by itself.", width="content")
        use = partial(edits.set_role, role="batch", column=likely[0])
        st.button(plain(f"Correct by {likely[0]}"), on_click=session.editing(use))
    else:
        st.caption("Each ROI is corrected by itself. To correct by batch, set Batch under Design.")


def _choose(origin: str, roi: str, marker: str) -> None:
    """A selection stays on its widget, so only one that is new decides what is shown."""
    if st.session_state.get(seen := session.key(f"{_CHOSEN}-{origin}")) != (roi, marker):
        st.session_state[seen] = st.session_state[session.key(_CHOSEN)] = roi, marker


def _flags(check: StainingCheck, style: Style) -> None:
    if check.flags.empty:
        st.caption("No channel has failed or is saturated, and no ROI is far from the rest.")
        return
    flags = figures.flags_table(check, style)
    st.markdown(f"**{flags.title}** ({len(flags.table)})")
    event = st.dataframe(
        flags.table,
        key=session.key(f"staining-flags-{len(flags.table)}"),
        hide_index=True,
        height=min(38 + 35 * len(flags.table), 300),
        on_select="rerun",
        selection_mode="single-cell",
    )
    st.caption(flags.caption)
    for row, _ in event["selection"]["cells"]:
        _choose("flags", *check.flags.loc[row, ["roi", "marker"]])


def _image(check: StainingCheck, style: Style) -> None:
    study = style.study
    roi, marker = st.session_state.get(session.key(_CHOSEN)) or figures.oddest(check)
    roi = roi if roi in study.images else next(iter(study.images))
    marker = marker if marker in study.channels else (study.ecm_markers or study.channels)[0]
    rois = [roi, *filter(None, [figures.typical_roi(check, marker, roi, style)])]
    st.caption("Click a square above, or a flag below, to see its image here.")
    show(lambda s: figures.marker_view(s, rois, marker), "staining-image", style=style, height=380)
