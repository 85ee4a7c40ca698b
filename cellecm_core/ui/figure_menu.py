"""The menu beside each figure's title: pin it, or download it and its numbers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from cellecm_core.io.file_names import file_stem
from cellecm_core.io.results import csv_bytes
from cellecm_core.io.spreadsheets import xlsx_bytes
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.portable import portable
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.ui import session
from cellecm_core.ui.reproduce import page_methods
from cellecm_core.ui.scripts import figure_component, load_plotly
from cellecm_core.workspace.code_book import code_book
from cellecm_core.workspace.pins import add_pin
from cellecm_core.workspace.store import SavedStudy

_MOUNT = """
export default function ({ data, parentElement, setStateValue }) {
  const viewer = data.item.kind === "tissue" ? window.cellecmViewers.get(data.key) : null;
  parentElement.querySelector(".downloads")?.remove();
  const row = downloadButtons(parentElement, data.item, viewer);
  if (viewer && !parentElement.reported) {
    parentElement.reported = true;
    const views = viewer.canvases.map(({ view }) => view);
    setStateValue("look", { views, ...viewer.onScreen() });
  } else if (!viewer) {
    row.inert = true;
    plotlyReady().then(() => (row.inert = false));
  }
}
"""


@st.fragment
def figure_menu(
    build: Callable[[Style], Chart | TissueView], shown: Chart | TissueView, style: Style, key: str
) -> None:
    """A fragment with lazy content, so that it costs a page nothing until it is opened."""
    menu_key = f"menu-{key}"
    menu = st.popover(
        "Save", icon=":material/push_pin:", type="tertiary", key=menu_key, on_change="rerun"
    )
    if st.session_state.pop(f"pinned-{key}", False):
        st.toast("Pinned to the report.", icon=":material/push_pin:")
    if not menu.open:
        return
    synthetic, stem = style.study.synthetic, file_stem(shown.title).lower()
    with menu, st.container(width=330):
        look = _picture_downloads(shown, key, synthetic)
        with st.container(horizontal=True):
            # The byte-order mark is what makes Excel read µ as µ.
            _table_download(
                "CSV", f"{stem}.csv", lambda: b"\xef\xbb\xbf" + csv_bytes(shown.table), key
            )
            _table_download("Excel", f"{stem}.xlsx", lambda: xlsx_bytes(shown.table), key)

        def pin(saved: SavedStudy) -> None:
            pin_figure(saved, build, style, st.session_state[f"caption-{key}"].strip(), look)
            st.session_state.update({menu_key: False, f"pinned-{key}": True})

        with st.form(f"pin-{key}", border=False):
            st.text_area("Your caption", key=f"caption-{key}", placeholder=shown.caption)
            st.form_submit_button(
                "Pin to the report", type="primary", width="stretch", on_click=session.editing(pin)
            )


def pin_figure(
    saved: SavedStudy,
    build: Callable[[Style], Chart | TissueView],
    style: Style,
    caption: str = "",
    look: dict[str, Any] | None = None,
) -> None:
    with code_book(saved, style.study) as codes:
        figures = build(style), build(replace(style, coded=True, codes=codes))
    synthetic = style.study.synthetic
    named, coded = (portable(figure, synthetic=synthetic, look=look) for figure in figures)
    add_pin(saved, named, coded, caption, page_methods(style.study))


def _picture_downloads(shown: Chart | TissueView, key: str, synthetic: bool) -> dict[str, Any]:
    """Returns a tissue view's zoom and hidden layers, which only the browser knows."""
    if isinstance(shown, TissueView):
        item = {"kind": "tissue", "title": shown.title}
    elif shown.figure is None:
        return {}
    else:
        item = portable(shown, synthetic=synthetic) | {"csv": ""}
        load_plotly(f"plotly-{key}")
    state = figure_component("picture_downloads", _MOUNT)(
        key=f"downloads-{key}", data={"item": item, "key": key}, on_look_change=lambda: None
    )
    return state.get("look") or {}


def _table_download(label: str, file_name: str, content: Callable[[], bytes], key: str) -> None:
    st.download_button(
        label, content, file_name, key=f"{label}-{key}", on_click="ignore", width="stretch"
    )
