"""Starting, following and cancelling a background job from a page."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.text import plain
from cellecm_core.workflow.jobs import Job, Progress
from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.steps import R, Step


def job_result(
    step: Step[Any, R],
    study: Study,
    settings: Settings,
    action: str,
    *,
    at_once: bool = False,
    live: Callable[[dict[str, Any]], None] | None = None,
) -> R | None:
    """The step's result; until there is one, a button labelled `action`, progress, or the failure.

    `at_once` starts the job without a click. `live` draws what the job has published so far.
    """
    job = Job(session.saved_study().runs, step, study, settings)
    state = job.state()
    if state == "done":
        return job.result()
    if state == "new" and at_once:
        job.start()
    elif state != "running":
        if state == "failed":
            st.error(plain(job.failure()), icon=":material/error:")
        elif state == "cancelled":
            st.info("The job was cancelled.", icon=":material/cancel:")
        label = plain(action) if state == "new" else "Run again"
        st.button(
            label,
            key=f"start-{step.__name__}",
            type="primary",
            icon=":material/play_arrow:",
            on_click=job.start,
        )
        return None

    @st.fragment(run_every=0.7)
    def follow() -> None:
        if job.state() != "running":
            st.rerun()
        progress = job.progress()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(min(progress.done / (progress.total or 1), 1.0), plain(_status(progress)))
            st.button("Cancel", key=f"cancel-{step.__name__}", on_click=job.cancel)
        st.caption("You can leave this page or close the tab: the job goes on.")
        if live and progress.live:
            live(progress.live)

    follow()
    return None


def _status(progress: Progress) -> str:
    if progress.seconds_left is None:
        return f"{progress.stage}…"
    seconds = progress.seconds_left
    left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s"
    return f"{progress.stage}: {progress.done} of {progress.total}, about {left} left"
