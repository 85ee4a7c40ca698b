"""A page's earlier runs: what has changed since each, and opening, restoring or deleting it."""

from functools import partial

import streamlit as st

from cellecm_core.analyses import registry
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings
from cellecm_core.ui import controls, session
from cellecm_core.ui.text import plain
from cellecm_core.workspace.results import delete_run, ready_result
from cellecm_core.workspace.runs import Run, Standing, keep_run, runs_of
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import DISPLAY, LAST_SHOWN, SETTINGS, following
from cellecm_core.workspace.studies import open_saved
from cellecm_core.workspace.views import restore_run

OPENED_RUN, _MENU = "run", "runs-menu"


def runs_menu() -> None:
    saved, page = session.saved_study(), session.page_name()
    if page in ("data", "graph", "report"):
        return
    runs = [
        run
        for run in runs_of(saved)
        if page == ("validation" if run.record.about else run.analysis.page)
    ]
    label = f"Runs ({len(runs)})" if runs else "Runs"
    menu = st.popover(
        label, icon=":material/history:", type="tertiary", key=_MENU, on_change="rerun"
    )
    if not menu.open:
        return
    with menu, st.container(width=480):
        if page in ("niches", "interactions"):
            st.button("Keep this result as a run", on_click=session.editing(partial(_keep, page)))
        elif not runs:
            st.caption("Each job that finishes here is kept as a run, until you delete it.")
        for run in runs:
            run_card(run, controls.current(run.analysis.settings_type), "menu")


def run_card(run: Run, settings: Settings, place: str) -> None:
    """`settings` are those in use."""
    standing = standing_of(run, settings)
    with st.container(border=True, gap="xsmall"):
        st.markdown(f"**{plain(run_title(run))}**")
        st.caption(plain(" ".join(standing.sentences()) or "It is current."))
        with st.container(horizontal=True, gap="medium"):
            key = f"{place}-{run.id}"
            st.button(
                "Open",
                f"open-{key}",
                on_click=_open,
                args=[run.id],
                type="tertiary",
                icon=":material/visibility:",
            )
            if standing.settings and not run.analysis.function:
                restore_button(run, key)
            sure = f"sure-{key}"
            if st.session_state.pop(sure, False):
                delete = session.editing(lambda saved: delete_run(run, open_saved(saved)))
                st.button("Delete for good", f"delete-{key}", on_click=delete, type="primary")
            else:
                ask = partial(st.session_state.update, {sure: True})
                st.button(
                    "Delete", f"ask-{key}", on_click=ask, type="tertiary", icon=":material/delete:"
                )


def restore_button(run: Run, key: str) -> None:
    page = session.page_name()

    def restore(saved: SavedStudy) -> None:
        restore_run(saved, run, page)
        saved.update(DISPLAY, {f"{page}_section": run.record.analysis})
        close_run()

    st.button(
        "Use its settings",
        f"restore-{key}",
        on_click=session.editing(restore),
        type="tertiary",
        icon=":material/settings_backup_restore:",
    )


def run_title(run: Run) -> str:
    about = f" of the {run.record.about} simulation" * bool(run.record.about)
    return f"{run.analysis.title}{about}, {run.when}"


def standing_of(run: Run, settings: Settings) -> Standing:
    if run.record.about:
        return Standing([], [], False)
    return run.standing(session.whole_study(), settings, session.choices())


def opened_run() -> Run | None:
    wanted = st.query_params.get(OPENED_RUN)
    return (
        next((run for run in runs_of(session.saved_study()) if run.id == wanted), None)
        if wanted
        else None
    )


def close_run() -> None:
    st.query_params.pop(OPENED_RUN, None)


def _open(run_id: str) -> None:
    st.query_params[OPENED_RUN], st.session_state[_MENU] = run_id, False


def _keep(analysis_id: str, saved: SavedStudy) -> None:
    analysis, study = registry.analysis(analysis_id), session.study()
    shown = analysis.settings_type.recorded(saved.read(LAST_SHOWN).get(analysis_id, {}))
    settings = following(shown, saved.read(SETTINGS))
    if (result := ready_result(saved, analysis, study, settings)) is None:
        raise InputError("There is no result to keep yet.")
    keep_run(saved, analysis, study, settings, result)
