"""What surrounds every page: its heading, its errors, and the way out when it cannot run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import streamlit as st

from cellecm_core.errors import InputError
from cellecm_core.figures.assets import web_text
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.launcher import app_folder
from cellecm_core.ui.text import plain
from cellecm_core.ui.views_menu import follow_view_link, views_menu

_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 3.6rem 2.2rem 4rem; }
[data-testid="stMain"] h3 { font-size: clamp(1.25rem, 1.7vw, 1.9rem); }
[data-testid="stSidebarHeader"] { height: 2.4rem; margin: 0; }
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] { gap: 0.6rem; }
/* A picture that is about to be replaced stays bright, instead of blinking at each slider move. */
[data-stale="true"] { opacity: 1 !important; }
/* Streamlit's own CSV would let a spreadsheet run labels as formulas; the Save menu's does not. */
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) { display: none; }
</style>"""


def page_path(name: str) -> Path:
    return app_folder() / "pages" / f"{name}.py"


def apply_style() -> None:
    # A Material or emoji page icon would be fetched from Google's or another outside server.
    st.set_page_config(page_title="CellECM", page_icon=web_text("icon.svg"), layout="wide")
    st.html(_STYLE)


def heading(question: str) -> Study:
    """Heads a page with the user's question and the open study, and returns that study."""
    saved, study = session.saved_study(), session.study()
    follow_view_link()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.subheader(plain(question), anchor=False, width="stretch")
        st.badge(plain(saved.name), icon=":material/folder_open:", color="gray")
        if study.synthetic:
            st.badge("Synthetic data", icon=":material/science:", color="orange")
        views_menu()
    return study


def missing(message: str) -> NoReturn:
    """Says in plain text what the page lacks, links to the Data page, and ends the page."""
    st.info(plain(message), icon=":material/info:")
    st.page_link(page_path("data"), label="Go to the Data page", icon=":material/arrow_forward:")
    st.stop()
    raise AssertionError  # st.stop() does not return, though its type does not say so.


@contextmanager
def explained_errors() -> Iterator[None]:
    """Shows bad input, a full disk and the like as a message instead of a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        st.error(plain(error), icon=":material/error:")
