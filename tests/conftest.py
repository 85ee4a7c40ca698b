import os
import sys
from contextvars import ContextVar
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from cellecm_core.engine.steps import Step
from cellecm_core.io.options import ImportOptions
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace.jobs import active_jobs
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _never_the_real_workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CELLECM_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("CELLECM_PREPARE", "0")
        yield


@pytest.fixture(autouse=True)
def _own_main_module(monkeypatch):
    """AppTest leaves its script as `__main__`, which a later spawned process would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty workspace and cache, for this test alone."""
    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "home"))
    return Workspace.default()


@pytest.fixture
def save(workspace):
    """Saves a folder as a study of the test's workspace."""
    return lambda folder, **options: save_study(workspace, folder, ImportOptions(**options))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("CELLECM_TEST_DATA") or dashboard.ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set CELLECM_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def small_lung_folder(tmp_path_factory):
    """Eight mice with one small ROI each, in the plain layout. Tests must not change it."""
    folder = tmp_path_factory.mktemp("cohorts") / "small_lung"
    write_simulation(lung_cohort(1, mice=(4, 4), rois_per_mouse=1, shape=(300, 340)), folder)
    return folder


@pytest.fixture(scope="session")
def browser():
    if not dashboard.chromium_path():
        pytest.skip("no Chromium on PATH; install it or set CELLECM_CHROMIUM")
    with dashboard.chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """A browser tab that must make no outside request."""
    page = dashboard.new_tab(browser)
    yield page
    page.context.close()
    assert not page.outside_requests
    assert not page.script_errors


@pytest.fixture
def server(workspace):
    """The address of a dashboard on the test's workspace."""
    with dashboard.serving(workspace.root) as address:
        yield address


@pytest.fixture(scope="session")
def scheduler():
    """The address of a Dask scheduler with two worker processes."""
    from tests.support.cluster import local_cluster

    with local_cluster() as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def _steps_call_only_what_they_need(monkeypatch):
    """A step that used another without declaring it would keep a stale result."""
    allowed, call = ContextVar("allowed", default=None), Step.__call__

    def checked(step, study, settings=None, **changes):
        assert allowed.get() is None or step in allowed.get(), f"{step.__name__} is in no `needs`"
        token = allowed.set(step.lineage(*study.bind(step.settings_type, settings, changes)))
        try:
            return call(step, study, settings, **changes)
        finally:
            allowed.reset(token)

    monkeypatch.setattr(Step, "__call__", checked)


@pytest.fixture
def only_slot(workspace, monkeypatch):
    """Held by the test, so that jobs stay in the queue until it lets go."""
    monkeypatch.setenv("CELLECM_JOBS", "1")
    with FileLock(workspace.root / "queue" / "slot-0.lock") as lock:
        yield lock
    for job, _ in active_jobs(workspace):
        job.cancel()
