"""The one way in which a figure reaches a page."""

from collections.abc import Callable, Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from cellecm_core.analyses.declaration import Figure
from cellecm_core.engine.digests import digest_of
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.looks import with_look
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.ui import controls, session
from cellecm_core.ui.figure_menu import figure_menu
from cellecm_core.ui.text import plain
from cellecm_core.ui.viewer import tissue_viewer
from cellecm_core.workspace.stored_settings import study_style

# The figure menu downloads with a title, on white, and at print resolution.
_UNUSED_TOOLS = ["toImage", "lasso2d", "select2d"]
_ROWS_WITHOUT_SCROLLING = 20


def page_style() -> Style:
    """The open study's colours, with the names that the user gave its ECM clusters."""
    saved, study = session.saved_study(), session.study()
    return study_style(study, controls.current(GraphSettings), saved)


def show(
    build: Callable[[Style], Chart | TissueView],
    key: str,
    *,
    style: Style | None = None,
    height: int | None = None,
    clickable: bool = False,
) -> list[dict[str, Any]]:
    """Draws a figure with its title and caption, and returns the clicked points if `clickable`.

    `build` takes the style as an argument so that a report can build the figure again with coded
    names. `height` caps a tissue view.
    """
    style = style or page_style()
    with st.spinner("Drawing"):
        shown = build(style)
    points: list[dict[str, Any]] = []
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(f"**{plain(shown.title)}**", width="stretch")
            with st.container(width=72):
                figure_menu(build, shown, style, key)
        if isinstance(shown, TissueView):
            tissue_viewer(shown, key, synthetic=style.study.synthetic, height=height)
        elif shown.figure is None:
            short = len(shown.table) <= _ROWS_WITHOUT_SCROLLING
            st.dataframe(shown.table, hide_index=True, height="content" if short else "auto")
        else:
            event: Any = st.plotly_chart(
                _restored(shown.figure, key),
                key=key,
                on_select="rerun" if clickable else "ignore",
                selection_mode="points",
                config={"displaylogo": False, "modeBarButtonsToRemove": _UNUSED_TOOLS},
                alt=shown.title,
            )
            points = event.selection.points if clickable else []
        basis = shown.basis if isinstance(shown, Chart) else ""
        st.caption(plain(f"{shown.caption} {basis}".strip()))
    return points


def _restored(figure: go.Figure, key: str) -> go.Figure:
    """With the look of a restored view, until the chart shows other numbers."""
    if not (look := st.session_state.get(f"look-{key}")):
        return figure
    digest = digest_of(figure.to_json())
    if look.setdefault("figure", digest) != digest:
        return figure
    return with_look(figure, look).update_layout(uirevision=look.get("stamp"))


def show_all(
    figures_of: Callable[[Style], Sequence[Figure]], style: Style, key: str, most: int | None = None
) -> None:
    """An analysis's figures, one below the other."""
    for position, figure in enumerate(figures_of(style)[:most]):

        def build(own: Style, figure: Figure = figure, position: int = position) -> Figure:
            # Only a pin asks for codes, so the page builds the figures once.
            return figures_of(own)[position] if own.coded else figure

        show(build, f"{key}-{position}", style=style)
