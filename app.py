"""Navigation. Start the dashboard with `cellecm`."""

import streamlit as st

from cellecm_core.ui.frame import apply_style, explained_errors, page_path

PAGES = {
    "data": "folder_open",
    "graph": "hub",
    "tune": "tune",
    "niches": "bubble_chart",
    "interactions": "grid_on",
    "classify": "neurology",
    "survival": "timeline",
    "validation": "fact_check",
    "report": "description",
}


def main() -> None:
    apply_style()
    pages = [
        st.Page(page_path(name), title=name.title(), icon=f":material/{icon}:")
        for name, icon in PAGES.items()
        if page_path(name).exists()
    ]
    page = st.navigation(pages, position="top")
    with explained_errors():
        page.run()


# As a plain script, a deep link to a fresh server would run its page without this file.
app = st.App(main)
