"""Controls that the Niches, Interactions and Tune pages share."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from cellecm_core.analyses.features.comparison import Comparison
from cellecm_core.analyses.features.legends import contrast_name
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.graphs.tissue import graph_on_tissue
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.text import plain


def switch(name: str, options: Mapping[str, str], stored_as: str = "") -> str:
    """One of `options`, which maps values to their labels; remembered as `stored_as` or `name`."""
    if len(options) == 1:
        return next(iter(options))
    arguments = controls.remembered(stored_as or name, next(iter(options)), options.__contains__)
    return st.segmented_control(
        name,
        list(options),
        format_func=options.__getitem__,
        required=True,
        label_visibility="collapsed",
        **arguments,
    )


def contrast_picker(column: str, among: Sequence[Contrast]) -> Contrast:
    """Asks which two conditions to show, where there are more than two."""
    if len(among) <= 1:
        return next(iter(among), ("", ""))
    contrasts = {contrast_name(column, pair): pair for pair in among}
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
        help="Shows an ROI of each condition that illustrates the chosen finding. Turn it off to "
        "choose your own.",
        **controls.remembered("typical_rois", True),
    )
    return [] if typical else roi_picker(study)


def clicked_cell(
    build: Callable[[Style], Chart], key: str, style: Style | None = None
) -> tuple[int, int] | None:
    """Shows a heatmap or a list, and returns the (column, row) of a click, once."""
    points = show(build, key, style=style, clickable=True)
    cell = (round(points[0]["x"]), round(points[0]["y"])) if points else None
    before = st.session_state.get(session.key(f"{key}-click"))
    st.session_state[session.key(f"{key}-click")] = cell
    return None if cell == before else cell


def graph_meanwhile(study: Study, settings: GraphSettings) -> None:
    """The picture that a page opens on until its job has run."""
    with st.container(horizontal=True):
        (roi,) = roi_picker(study, second=False)
    show(lambda style: graph_on_tissue(style, [roi], settings), "graph-meanwhile")
