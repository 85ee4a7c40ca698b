"""The menu beside each figure's title: pin it, or download it and its numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from cellecm_core.io.file_names import file_stem
from cellecm_core.io.results import csv_bytes
from cellecm_core.io.spreadsheets import xlsx_bytes
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.looks import Look
from cellecm_core.plotting.portable import saved_figure, saved_table
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.ui import session
from cellecm_core.ui.reproduce import page_methods
from cellecm_core.ui.scripts import figure_component, load_plotly
from cellecm_core.workspace.code_book import code_book
from cellecm_core.workspace.pins import add_pin
from cellecm_core.workspace.store import SavedStudy

CAPTION_HINT = "What it shows. Its key, n and test follow by themselves."
# The look cannot change while the menu is open, so it is reported once.
_MOUNT = """
export default function ({ data, parentElement, setStateValue }) {
  const viewer = data.item.kind === "tissue" ? window.cellecmViewers.get(data.key) : null;
  if (!parentElement.look) setStateValue("look", (parentElement.look = lookOf(data.key)));
  const isAsSeen = JSON.stringify(data.look) === JSON.stringify(parentElement.look);
  parentElement.querySelector(".downloads")?.remove();
  const row = downloadButtons(parentElement, data.item, viewer);
  row.inert = !viewer;
  if (isAsSeen && !viewer) plotlyReady().then(() => (row.inert = false));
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
    stem = file_stem(shown.title).lower()
    with menu, st.container(width=330):
        look = _picture_downloads(shown, style, key)
        table = partial(saved_table, shown, style, look)
        with st.container(horizontal=True):
            # The byte-order mark is what makes Excel read µ as µ.
            _table_download("CSV", f"{stem}.csv", lambda: b"\xef\xbb\xbf" + csv_bytes(table()), key)
            _table_download("Excel", f"{stem}.xlsx", lambda: xlsx_bytes(table()), key)

        def pin(saved: SavedStudy) -> None:
            pin_figure(saved, build, style, st.session_state[f"caption-{key}"].strip(), look)
            st.session_state.update({menu_key: False, f"pinned-{key}": True})

        with st.form(f"pin-{key}", border=False):
            st.text_area("Your caption", key=f"caption-{key}", placeholder=CAPTION_HINT)
            st.form_submit_button(
                "Pin to the report", type="primary", width="stretch", on_click=session.editing(pin)
            )


def pin_figure(
    saved: SavedStudy,
    build: Callable[[Style], Chart | TissueView],
    style: Style,
    caption: str = "",
    look: Look | None = None,
) -> None:
    with code_book(saved, style.study) as codes:
        styles = style, replace(style, coded=True, codes=codes)
        named, coded = (saved_figure(build(own), own, look) for own in styles)
    add_pin(saved, named, coded, caption, page_methods(style.study))


def _picture_downloads(shown: Chart | TissueView, style: Style, key: str) -> Look:
    """Returns the figure's look, which arrives from the browser a moment after the menu opens."""
    look = st.session_state.get(f"downloads-{key}", {}).get("look") or {}
    if isinstance(shown, TissueView):
        item = {"kind": "tissue", "title": shown.title, "caption": shown.caption}
    elif shown.figure is None:
        return {}
    else:
        item = saved_figure(shown, style, look) | {"csv": ""}
        load_plotly(f"plotly-{key}")
    figure_component("picture_downloads", _MOUNT)(
        key=f"downloads-{key}",
        data={"item": item, "key": key, "look": look},
        on_look_change=lambda: None,
    )
    return look


def _table_download(label: str, file_name: str, content: Callable[[], bytes], key: str) -> None:
    st.download_button(
        label, content, file_name, key=f"{label}-{key}", on_click="ignore", width="stretch"
    )
