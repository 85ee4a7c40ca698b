"""An earlier run as it was stored, whatever has changed since."""

from contextlib import suppress
from functools import partial

import streamlit as st

from cellecm_core.engine.errors import InputError
from cellecm_core.io.results import csv_bytes
from cellecm_core.plotting.style import Style
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show_all
from cellecm_core.ui.runs_menu import close_run, opened_run, restore_button, run_title, standing_of
from cellecm_core.ui.text import plain
from cellecm_core.workspace.stored_settings import named_for, study_style

_MOST_ROWS = 1000


def show_opened_run() -> None:
    """Where the address names a run, shows it in place of the page."""
    if (run := opened_run()) is None:
        return
    analysis, study = run.analysis, session.whole_study()
    standing = standing_of(run, controls.current(analysis.settings_type))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**An earlier run: {plain(run_title(run))}**", width="stretch")
        if standing.settings and not analysis.function:
            restore_button(run, "opened")
        st.button("Close the run", type="primary", on_click=close_run)
    if standing.sentences():
        st.warning(plain(" ".join(standing.sentences())), icon=":material/history:")
    result = run.result()
    if summary := analysis.summary(result):
        st.markdown(plain(summary))
    with suppress(InputError):  # A column that it was filtered or compared by may be gone.
        study = run.cohort_in(study)
    if analysis.figures:
        saved = session.saved_study()
        same = standing.is_current and not run.record.about
        style = study_style(study, run.settings, saved) if same else Style(study, same_tissue=False)
        show_all(partial(analysis.figures, result), named_for(result, style, saved), "run")
    if tables := analysis.tables(result):
        name = st.selectbox("Its tables", list(tables), width=280)
        st.dataframe(tables[name].head(_MOST_ROWS), hide_index=True)
        st.download_button(
            "Download the whole table",
            partial(csv_bytes, tables[name]),
            f"{name}.csv",
            on_click="ignore",
        )
    st.stop()
