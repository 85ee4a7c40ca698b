import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from filelock import FileLock

from cellecm_core import GraphSettings, graph_statistics, load_study
from cellecm_core.workflow import cache, jobs
from cellecm_core.workflow.jobs import Job


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def pid_of(job):
    return json.loads((job.folder / jobs.PROCESS).read_text())["pid"]


@pytest.fixture
def new_job(workspace, small_lung_folder):
    """Each call makes the same job anew, as a reload or a restarted server does."""
    study = load_study(small_lung_folder)
    return lambda: Job(workspace.root / "runs", graph_statistics, study, GraphSettings(n_edge=2))


@pytest.fixture
def only_slot(workspace, monkeypatch):
    """Held by the test, so that jobs stay in the queue until it lets go."""
    monkeypatch.setenv("CELLECM_JOBS", "1")
    with FileLock(workspace.root / "queue" / "slot-0.lock") as lock:
        yield lock


def test_asking_twice_runs_once_and_the_result_outlasts_the_cache(new_job, only_slot):
    assert new_job().state() == "new"

    def start(_):
        (job := new_job()).start()
        return pid_of(job)

    assert len(set(ThreadPoolExecutor().map(start, range(4)))) == 1
    wait_for(lambda: new_job().progress().stage.startswith("Waiting"))
    assert new_job().state() == "running"
    only_slot.release()
    job = new_job()
    wait_for(lambda: (job.folder / jobs.RESULT).exists())
    cache.entry_path(job.key).unlink()
    cache.forget_memory()
    assert new_job().result().rois.equals(graph_statistics.function(job.study, job.settings).rois)


def test_a_cancelled_or_killed_job_says_so_and_can_run_again(new_job, only_slot):
    job = new_job()
    job.start()
    job.cancel()
    assert new_job().state() == "cancelled"
    assert not psutil.pid_exists(pid_of(job))
    job.start()
    psutil.Process(pid_of(job)).kill()
    wait_for(lambda: job.state() != "running")
    assert job.state() == "failed"
    assert "stopped from outside" in job.failure()
    only_slot.release()
    job.start()
    wait_for(lambda: job.state() != "running")
    assert job.state() == "done"
