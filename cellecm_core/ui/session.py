"""The study that this browser tab has open."""

from pathlib import Path

import streamlit as st

from cellecm_core.study import Study
from cellecm_core.workflow.demos import saved_demo
from cellecm_core.workflow.studies import open_saved
from cellecm_core.workflow.workspace import SavedStudy, Workspace

_STUDY = "study"


def workspace() -> Workspace:
    return Workspace.default()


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
    return open_saved(saved_study())


def switch_to(saved: SavedStudy) -> None:
    """Takes effect at once in a widget callback; elsewhere follow it with `st.rerun()`."""
    saved.mark_opened()
    st.session_state[_STUDY] = saved.id


def typed_path(text: str) -> Path:
    """Every path that a user types goes through here. Copied paths often come in quotes."""
    return Path(text.strip().strip("\"'")).expanduser().resolve()


def key(name: str) -> str:
    """A widget key that is the open study's own."""
    return f"{saved_study().id}-{name}"
