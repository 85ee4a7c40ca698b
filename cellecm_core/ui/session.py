"""The study that this browser tab has open."""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import TypeVar

import streamlit as st

from cellecm_core.engine import cache
from cellecm_core.engine.errors import InputError
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.ui.login import signed_in_user
from cellecm_core.workspace.demos import DEMOS, saved_demo
from cellecm_core.workspace.lab import Lab, may_open, origin_of, user_workspace
from cellecm_core.workspace.store import RemovedStudyError, SavedStudy, Workspace
from cellecm_core.workspace.stored_settings import SETTINGS, cohort_choices
from cellecm_core.workspace.studies import input_files, open_saved

T = TypeVar("T")

_STUDY, _PAGE, _REFUSAL, ON_SCREEN = "study", "page", "refusal", "on_screen"
# The tissue views of this page, of which the browser may fetch windows.
OFFERS = "offers"


def workspace() -> Workspace:
    if Lab.current() is None:
        return Workspace.default()
    # Streamlit runs callbacks and fragments without passing the gate in app.py.
    if not (user := signed_in_user()):
        raise InputError("You are not logged in.")
    own = user_workspace(user)
    cache.work_for(own.root.name)
    return own


def begin_page(name: str) -> None:
    if st.session_state.get(_PAGE) != name:
        st.session_state[OFFERS] = {}
    st.session_state[_PAGE] = name
    st.session_state[ON_SCREEN] = {}


def page_name() -> str:
    return st.session_state[_PAGE]


def saved_study() -> SavedStudy:
    """The tab's study: else the one in its link, else the last one opened, else the demo.

    It stays the tab's study when it is removed, so that no edit ever lands on another.
    """
    space, own = workspace(), st.session_state.get(_STUDY)
    wanted = own or st.query_params.get(_STUDY, "")
    saved = space.place_of(wanted) or next(iter(space.recent_studies()), None)
    if saved is None or (not own and wanted in DEMOS and not saved.exists):
        with st.spinner("Growing a demo cohort. This happens once."):
            saved = saved_demo(space, wanted if wanted in DEMOS else "demo")
    st.session_state[_STUDY] = saved.id
    if st.query_params.get(_STUDY) != saved.id:
        st.query_params[_STUDY] = saved.id
    return saved


def whole_study() -> Study:
    """With the user's edits, and without the cohort filter."""
    _check_access(saved := saved_study())
    return open_saved(saved)


def study() -> Study:
    """As analyses take it: under the chosen filter and comparison."""
    return whole_study().choosing(**choices().changed())


def choices() -> DesignSettings:
    return cohort_choices(saved_study().read(SETTINGS))


def editing(change: Callable[[SavedStudy], object]) -> Callable[[], None]:
    """A widget's callback that changes the study on screen now, or else says why it cannot."""
    saved = saved_study()

    def callback() -> None:
        try:
            _check_access(saved)  # A callback runs before the page has checked.
            change(saved)
        except (InputError, OSError) as error:
            st.session_state[_REFUSAL] = str(error)

    return callback


def on_download(content: Callable[[], T]) -> Callable[[], T]:
    """For a download button, which makes its content in a thread that knows of no user."""
    workspace()
    context = copy_context()
    return lambda: context.copy().run(content)


def refusal() -> str:
    """Why the last edit was not made, once."""
    return st.session_state.pop(_REFUSAL, "")


def leave_study(unusable: SavedStudy | None = None) -> None:
    """The tab goes on with the last one opened, other than an `unusable` one."""
    st.session_state.pop(_STUDY, None)
    st.query_params.clear()
    if unusable:
        others = (saved for saved in workspace().recent_studies() if saved != unusable)
        switch_to(next(others, None) or saved_demo(workspace(), "demo"))


def access_check() -> Callable[[], None]:
    """For work outside the page's thread: raises once the study is removed or no longer shared."""
    return partial(_check_user, saved_study(), signed_in_user())


def _check_access(saved: SavedStudy) -> None:
    _check_user(saved, signed_in_user())
    if lab := Lab.current():
        own = [study.folder for study in (saved, origin_of(saved)) if study]
        lab.check_readable([saved.source, *input_files(saved.source)], *own)


def _check_user(saved: SavedStudy, user: str) -> None:
    if not saved.exists:
        raise RemovedStudyError
    if Lab.current() and not may_open(saved, user):
        raise InputError("This study is no longer shared with you. Open another one.")


def switch_to(saved: SavedStudy) -> None:
    """Takes effect at once in a widget callback; elsewhere follow it with `st.rerun()`."""
    saved.mark_opened()
    st.session_state[_STUDY] = saved.id


def typed_path(text: str) -> Path:
    """Every path that a user types goes through here. Copied paths often come in quotes."""
    path = Path(text.strip().strip("\"'")).expanduser()
    if lab := Lab.current():
        path = lab.data_root / path
        lab.check_readable([path])
        lab.check_readable(input_files(path.resolve()))
    return path.resolve()


def key(name: str) -> str:
    """A widget key that is the open study's own."""
    return f"{saved_study().id}-{name}"
