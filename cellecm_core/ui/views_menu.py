"""Naming the current settings, returning to them, and links that restore them."""

import uuid
from dataclasses import replace
from functools import cache, partial
from urllib.parse import urlencode, urljoin

import streamlit as st

from cellecm_core.plotting.assets import web_text
from cellecm_core.ui import session
from cellecm_core.ui.text import plain
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.views import (
    View,
    current_view,
    remove_view,
    restore_view,
    save_view,
    views_of,
)

_VIEW, _LOOKS = "view", "page-looks"
# Looks cannot change while the menu is open, so they are reported each time that it opens.
_REPORT_LOOKS = """
export default function ({ parentElement, setStateValue }) {
  if (parentElement.watcher) return;
  const report = (seen) => seen.at(-1).isIntersecting && setStateValue("looks", looksOnPage());
  parentElement.watcher = new IntersectionObserver(report);
  parentElement.watcher.observe(parentElement.host);
}
"""


def follow_view_link() -> None:
    """Restores the view that the address names, once."""
    if view_id := st.query_params.get(_VIEW):
        del st.query_params[_VIEW]
        saved = session.saved_study()
        if view := views_of(saved).get(view_id):
            _restore(saved, view)
        else:
            st.warning("The view in this link was deleted, or belongs to someone else's study.")


def view_link(view: View) -> str:
    query = urlencode({"study": session.saved_study().id, _VIEW: view.id})
    page = "" if view.page == "data" else view.page
    return urljoin(st.context.url or "", f"./{page}?{query}")


def views_menu() -> None:
    saved, name_key = session.saved_study(), session.key("view-name")

    def save(saved: SavedStudy) -> None:
        name = st.session_state[name_key].strip() or f"View {len(views_of(saved)) + 1}"
        looks = st.session_state.get(_LOOKS, {}).get("looks") or {}
        save_view(saved, replace(current_view(saved, name, session.page_name()), looks=looks))

    with st.popover("Views", icon=":material/bookmark:", type="tertiary"), st.container(width=420):
        _collect_looks()
        with st.form("save-view", clear_on_submit=True, border=False):
            st.text_input("Name the current settings", key=name_key, max_chars=60)
            st.form_submit_button("Save view", on_click=session.editing(save))
        for view in views_of(saved).values():
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{plain(view.name)}**", width="stretch")
                for label, action in (("Restore", _restore), ("Delete", remove_view)):
                    key = f"{label}-{view.id}"
                    st.button(
                        label,
                        key,
                        type="tertiary",
                        on_click=session.editing(partial(action, view=view)),
                    )
            st.code(view_link(view), language=None)
        st.caption("Two views can be compared on the Report page.")


def _restore(saved: SavedStudy, view: View) -> None:
    restore_view(saved, view)
    stamp = {"stamp": uuid.uuid4().hex}
    st.session_state.update({f"look-{key}": look | stamp for key, look in view.looks.items()})


@st.fragment
def _collect_looks() -> None:
    component = st.components.v2.component("page_looks", js=_looks_script())
    component(key=_LOOKS, on_looks_change=lambda: None)


@cache
def _looks_script() -> str:
    return web_text("looks.js") + _REPORT_LOOKS
