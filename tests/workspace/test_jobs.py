import json
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

from cellecm_core.analyses.interactions.declaration import PERMUTATIONS
from cellecm_core.analyses.interactions.measure import permutation_tests
from cellecm_core.analyses.interactions.settings import PermutationSettings
from cellecm_core.analyses.tuning.declaration import TUNE
from cellecm_core.analyses.tuning.settings import SearchSettings
from cellecm_core.engine import cache
from cellecm_core.workspace import jobs
from cellecm_core.workspace.jobs import Job, active_jobs
from cellecm_core.workspace.results import finished_result
from cellecm_core.workspace.runs import runs_of
from cellecm_core.workspace.stored_settings import DISPLAY
from cellecm_core.workspace.studies import open_saved, remove_study
from tests.support.pages import labelled, open_page, text_of

SETTINGS_IN_USE = PermutationSettings(permutations=20)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def pid_of(job):
    return json.loads((job.folder / jobs.PROCESS).read_text())["pid"]


@pytest.fixture
def saved(save, small_lung_folder):
    return save(small_lung_folder)


def started(saved):
    """The same job anew, as a reload or a restarted server makes it."""
    job = Job.of(saved, PERMUTATIONS, open_saved(saved), SETTINGS_IN_USE)
    job.start(PERMUTATIONS, open_saved(saved), SETTINGS_IN_USE)
    return job


def test_asking_twice_runs_once_and_the_result_outlasts_the_cache(saved, only_slot):
    assert len(set(ThreadPoolExecutor().map(lambda _: pid_of(started(saved)), range(4)))) == 1
    job = started(saved)
    wait_for(lambda: job.progress().stage == jobs.QUEUED)
    only_slot.release()
    wait_for(lambda: job.state() == "absent")
    cache.forget(job.folder.name)
    result = finished_result(saved, PERMUTATIONS, open_saved(saved), SETTINGS_IN_USE)
    pd.testing.assert_frame_equal(
        result, permutation_tests.function(open_saved(saved), SETTINGS_IN_USE)
    )


def test_a_cancelled_or_killed_job_says_so_and_can_run_again(saved, only_slot):
    (job := started(saved)).cancel()
    assert job.state() == "cancelled"
    assert not psutil.pid_exists(pid_of(job))
    psutil.Process(pid_of(started(saved))).kill()
    wait_for(lambda: job.state() != "running")
    assert job.state() == "failed"
    assert "stopped from outside" in job.failure()
    only_slot.release()
    started(saved)
    wait_for(lambda: job.state() != "running")
    assert len(runs_of(saved)) == 1


def test_a_job_stays_in_view_when_its_settings_move_and_on_other_pages(saved, workspace, only_slot):
    saved.update(DISPLAY, {"tune_section": "tune"})
    page = open_page("tune", saved)
    labelled(page.button, "Start the search").click().run()
    labelled(page.select_slider, "Trials").set_value(25).run()
    assert "Still running, with Trials 100 (now 25)" in text_of(page)
    assert len(active_jobs(workspace)) == 1
    elsewhere = open_page("graph", saved)
    assert "**Tuning**" in text_of(elsewhere)
    labelled(elsewhere.button, "Cancel").click().run()
    assert not active_jobs(workspace)


def test_a_queued_job_names_the_one_ahead(saved, only_slot):
    only_slot.release()
    study, settings = open_saved(saved), SearchSettings(trials=1000)
    (first := Job.of(saved, TUNE, study, settings)).start(TUNE, study, settings)
    wait_for(lambda: first.progress().total)
    second = started(saved)
    wait_for(lambda: second.progress().stage == jobs.QUEUED)
    assert "Queued behind Tuning" in [
        bar.proto.text for bar in open_page("data", saved).get("progress")
    ]


def test_a_reload_of_validation_returns_to_its_job(saved, only_slot):
    def networks():
        page = open_page("validation", saved)
        return labelled(page.segmented_control, "Simulation").set_value("Networks").run()

    page = networks()
    labelled(page.radio, "Simulation").set_value("cell-ecm").run()
    labelled(page.button, "Train at this noise").click().run()
    reloaded = networks()
    assert labelled(reloaded.radio, "Simulation").value == "cell-ecm"
    assert "the job goes on" in text_of(reloaded)


def test_removing_a_study_ends_its_jobs(saved, only_slot):
    pid = pid_of(started(saved))
    remove_study(saved)
    assert not psutil.pid_exists(pid) and not saved.folder.exists()
