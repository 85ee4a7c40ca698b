"""Starting, following and cancelling background jobs."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import streamlit as st

from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.settings import Settings, differences
from cellecm_core.engine.steps import R
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.ui.runs_menu import run_card
from cellecm_core.ui.text import plain
from cellecm_core.workspace.jobs import QUEUED, Job, Progress, active_jobs
from cellecm_core.workspace.results import ready_result, waiting_for
from cellecm_core.workspace.runs import matching_run, runs_of

Live = Callable[[dict[str, Any]], None]


def jobs_panel() -> None:
    """In the sidebar of every page: what is running or queued, in any study."""

    @st.fragment(run_every=1.0)
    def panel() -> None:
        active = active_jobs(session.workspace())
        for job, request in active:
            with st.container(border=True, gap="xsmall"):
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    st.markdown(f"**{plain(request.analysis.title)}**", width="stretch")
                    st.button(
                        "Cancel",
                        f"stop-{job.saved.id}-{job.folder.name}",
                        on_click=job.cancel,
                        type="tertiary",
                    )
                with suppress(InputError, KeyError):
                    st.caption(plain(request.about or job.saved.name))
                _progress(job)

    with st.sidebar.container(key="jobs"):
        if active_jobs(session.workspace()):
            panel()


def job_result(
    analysis: Analysis[Any, R],
    study: Study,
    settings: Settings,
    action: str,
    *,
    live: Live | None = None,
    about: str = "",
    offer_latest: bool = True,
) -> R | None:
    """The result. Until there is one: a button labelled `action`, progress, or the failure.

    live: draws what the job has published so far.
    about: names the simulation, where `study` is not the open one.
    offer_latest: whether the newest run of other settings stands in until then.
    """
    saved = session.saved_study()
    study, settings = study.bind(analysis.settings_type, settings, {})
    # Listed first, so that a job that ends in between is found as a run.
    active = active_jobs(session.workspace())
    slow = waiting_for(saved, analysis, study, settings) or analysis
    job, own = Job.of(saved, slow, study, settings), slow.settings_type.of(settings)
    others = [
        (j, r) for j, r in active if (j.saved, r.analysis_id, r.about) == (saved, slow.id, about)
    ]
    if job in [other for other, _ in others]:
        _follow(job, live)
        return None
    for other, request in others:
        changes = "; ".join(differences(request.settings, own)) or "an earlier state of the study"
        st.info(
            plain(f"Still running, with {changes}. It will be kept under Runs."),
            icon=":material/hourglass_top:",
        )
        _follow(other, None)
    start = session.editing(lambda _: job.start(slow, study, settings, about))
    with st.spinner("Computing…"):
        result = ready_result(saved, analysis, study, settings)
    if result is not None:
        found = matching_run(saved, analysis, study, settings)
        if found and found[1] and result is found[0].result():
            st.warning(
                f"This run, of {found[0].when}, was made by an older method.",
                icon=":material/history:",
            )
            st.button("Run it again", f"start-{slow.id}", on_click=start)
        return result
    state = job.state()
    if state == "failed":
        st.error(plain(job.failure()), icon=":material/error:")
    elif state == "cancelled":
        st.info("The job was cancelled.", icon=":material/cancel:")
    label = (
        "Run again"
        if state != "absent"
        else plain(action) + ", with these settings too" * bool(others)
    )
    st.button(
        label,
        f"start-{slow.id}",
        type="secondary" if others else "primary",
        icon=":material/play_arrow:",
        on_click=start,
    )
    earlier = (
        run for run in runs_of(saved) if run.record.analysis == slow.id and not run.record.about
    )
    if offer_latest and not about and (latest := next(earlier, None)):
        run_card(latest, own, "latest")
    return None


def _follow(job: Job, live: Live | None) -> None:
    @st.fragment(run_every=0.7)
    def follow() -> None:
        if job.state() != "running":
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            progress = _progress(job)
            st.button("Cancel", key=f"cancel-{job.folder.name}", on_click=job.cancel)
        st.caption("You can leave this page or close the tab: the job goes on.")
        if live and progress.live:
            live(progress.live)

    follow()


def _progress(job: Job) -> Progress:
    progress = job.progress()
    st.progress(min(progress.done / (progress.total or 1), 1.0), plain(_status(progress)))
    return progress


def _status(progress: Progress) -> str:
    if progress.stage == QUEUED:
        active = active_jobs(session.workspace())
        ahead = [own.analysis.title for job, own in active if job.progress().stage != QUEUED]
        return f"Queued behind {listing(ahead) or 'the jobs of others'}"
    if progress.seconds_left is None:
        return f"{progress.stage}…"
    seconds = progress.seconds_left
    left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s"
    return f"{progress.stage}: {progress.done} of {progress.total}, about {left} left"
