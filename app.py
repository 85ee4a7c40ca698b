"""Navigation. Start the dashboard with `cellecm`."""

import streamlit as st
from starlette.middleware import Middleware

from cellecm_core.ui.frame import apply_style, explained_errors, page_path, study_is_there
from cellecm_core.ui.gate import Gate, announce
from cellecm_core.ui.job_panel import jobs_panel
from cellecm_core.ui.login import admitted
from cellecm_core.ui.preload import preloading_paused
from cellecm_core.ui.session import begin_page
from cellecm_core.ui.windows import WINDOW_ROUTE

# Without icons, all of them fit beside the sidebar on a screen of 1280 px.
PAGES = (
    *("data", "graph", "tune", "matrix", "discover", "niches", "interactions"),
    *("classify", "survival", "validation", "report"),
)


@preloading_paused()
def main() -> None:
    apply_style()
    pages = [st.Page(page_path(name), title=name.title()) for name in PAGES]
    allowed = admitted()
    page = st.navigation(pages, position="top" if allowed else "hidden")
    if not allowed:
        return
    begin_page(page.title.lower())
    with explained_errors():
        jobs_panel()
        if study_is_there():
            page.run()


# As a plain script, a deep link to a fresh server would run its page without this file.
app = st.App(main, routes=[WINDOW_ROUTE], middleware=[Middleware(Gate)], lifespan=announce)
