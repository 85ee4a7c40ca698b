"""The study that this browser tab has open."""

from pathlib import Path

import streamlit as st

from cellecm_core.errors import InputError
from cellecm_core.study import Study
from cellecm_core.ui.login import signed_in_user
from cellecm_core.workflow.demos import saved_demo
from cellecm_core.workflow.lab import Lab, may_open, origin_of, user_workspace
from cellecm_core.workflow.studies import input_files, open_saved
from cellecm_core.workflow.workspace import SavedStudy, Workspace

_STUDY, _PAGE, ON_SCREEN = "study", "page", "on_screen"


def workspace() -> Workspace:
    if Lab.current() is None:
        return Workspace.default()
    # Streamlit runs callbacks and fragments without passing the gate in app.py.
    if not (user := signed_in_user()):
        raise InputError("You are not logged in.")
    return user_workspace(user)


def begin_page(name: str) -> None:
    st.session_state[_PAGE] = name
    st.session_state[ON_SCREEN] = {}


def page_name() -> str:
    return st.session_state[_PAGE]


def saved_study() -> SavedStudy:
    """The tab's study: else the one in its link, else the last one opened, else the demo."""
    space = workspace()
    saved = space.study(st.session_state.get(_STUDY) or st.query_params.get(_STUDY, ""))
    if saved is None:
        saved = next(iter(space.recent_studies()), None)
    if saved is None:
        with st.spinner("Growing a demo cohort. This happens once."):
            saved = saved_demo(space)
    st.session_state[_STUDY] = saved.id
    if st.query_params.get(_STUDY) != saved.id:
        st.query_params[_STUDY] = saved.id
    return saved


def study() -> Study:
    saved = saved_study()
    if lab := Lab.current():
        if not may_open(saved, signed_in_user()):
            raise InputError("This study is no longer shared with you. Open another one.")
        own = [study.folder for study in (saved, origin_of(saved)) if study]
        lab.check_readable([saved.source, *input_files(saved.source)], *own)
    return open_saved(saved)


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
