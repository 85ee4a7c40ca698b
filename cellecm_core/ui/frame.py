"""What surrounds every page: its heading, its errors, and the way out when it cannot run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

import streamlit as st

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.memory import OUT_OF_MEMORY
from cellecm_core.engine.places import app_folder
from cellecm_core.plotting.assets import web_text
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.cohort_menus import cohort_menus
from cellecm_core.ui.damage import study_is_usable
from cellecm_core.ui.run_view import show_opened_run
from cellecm_core.ui.runs_menu import runs_menu
from cellecm_core.ui.text import plain
from cellecm_core.ui.views_menu import follow_view_link, views_menu
from cellecm_core.workspace import history

_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 3.6rem 2.2rem 4rem; }
[data-testid="stMain"] h3 { font-size: clamp(1.25rem, 1.7vw, 1.9rem); }
.st-key-study-bar { margin-top: -0.6rem; row-gap: 0; }
.st-key-study-bar button { min-height: 2rem; }
[data-testid="stSidebarHeader"] { height: 2.4rem; margin: 0; }
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] { gap: 0.6rem; }
/* A picture that is about to be replaced stays bright, instead of blinking at each slider move. */
[data-stale="true"] { opacity: 1 !important; }
/* Streamlit's own CSV would let a spreadsheet run labels as formulas; the Save menu's does not. */
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) { display: none; }
[data-testid="stPageLink"] p { text-decoration: underline; }
/* On a projector of 1024 px, all pages stay in the bar, and charts go one under the other. */
@media (max-width: 1180px) {
  [data-testid="stTopNav"] { padding-right: 0; }
  [data-testid="stToolbar"] div:has(> [data-testid="stToolbarActions"]) { min-width: 0; }
  [data-testid="stTopNavLink"] { padding-inline: 0.2rem; }
  [data-testid="stTopNavLink"] p { font-size: 0.88rem; }
  [data-testid="stColumn"]:has([data-testid="stPlotlyChart"]) { min-width: 26rem; }
}
</style>"""


def page_path(name: str) -> Path:
    return app_folder() / "pages" / f"{name}.py"


def apply_style() -> None:
    # A Material or emoji page icon would be fetched from Google's or another outside server.
    st.set_page_config(page_title="CellECM", page_icon=web_text("icon.svg"), layout="wide")
    st.html(_STYLE)


def heading(question: str, *, filtered: bool = True) -> Study:
    """Heads a page with the user's question, the study and its cohort, and returns that study."""
    saved, whole = session.saved_study(), session.whole_study()
    follow_view_link()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.subheader(plain(question), anchor=False, width="stretch")
        st.badge(plain(saved.name), icon=":material/folder_open:", color="gray")
        if whole.synthetic:
            st.badge("Synthetic data", icon=":material/science:", color="orange")
    with st.container(horizontal=True, vertical_alignment="center", key="study-bar"):
        cohort_menus(whole)
        st.space("stretch")
        undo_buttons()
        runs_menu()
        views_menu()
    show_opened_run()
    return session.study() if filtered else whole


def undo_buttons() -> None:
    steps = history.next_steps(session.saved_study())
    for step, what in zip((history.undo, history.redo), steps, strict=True):
        st.button(
            step.__name__.title(),
            key=step.__name__,
            help=plain(f"You {what}") if what else None,
            icon=f":material/{step.__name__}:",
            type="tertiary",
            disabled=not what,
            on_click=session.editing(partial(step, expected=what)),
        )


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
    except MemoryError:
        st.error(plain(OUT_OF_MEMORY), icon=":material/error:")


def study_is_there() -> bool:
    """Says why the last edit was not made, or that the tab's study is gone."""
    saved, refusal = session.saved_study(), session.refusal()
    if not saved.exists:
        st.subheader("This study is no longer here", anchor=False)
        st.error(
            "It was removed, perhaps in another tab, or its link belongs to another workspace. "
            "Nothing was changed.",
            icon=":material/error:",
        )
        st.button("Open another study", type="primary", on_click=session.leave_study)
    elif refusal:
        st.error(plain(refusal), icon=":material/error:")
    return saved.exists and study_is_usable(saved)
