"""Analyses that run in a process of their own, and so outlast the tab and the server.

A job is a folder under its study's `jobs`, named by its step's key so that the same work is not
started twice. When it succeeds, it leaves a run and its folder goes.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import psutil

from cellecm_core.analyses import registry
from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine import archive
from cellecm_core.engine.atomic import write_json
from cellecm_core.engine.settings import Settings
from cellecm_core.study import Study
from cellecm_core.workspace.store import SavedStudy, Workspace

REQUEST, STUDY = "request.json", "study.zip"
PROCESS, PROGRESS, FAILURE, LOG = "process.json", "progress.json", "failure.json", "log.txt"
QUEUED = "Queued"

State = Literal["absent", "running", "failed", "cancelled"]


@dataclass(frozen=True)
class Progress:
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    live: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """about: the simulation that it runs on, if not on the study."""

    analysis_id: str
    values: dict[str, Any]
    about: str
    started: float

    @property
    def analysis(self) -> Analysis[Any, Any]:
        return registry.analysis(self.analysis_id)

    @property
    def settings(self) -> Settings:
        return self.analysis.settings_type.recorded(self.values)


@dataclass(frozen=True)
class Job:
    folder: Path

    @classmethod
    def of(
        cls, saved: SavedStudy, analysis: Analysis[Any, Any], study: Study, settings: Settings
    ) -> Self:
        return cls(saved.folder / "jobs" / analysis.step.key(study, settings))

    @property
    def saved(self) -> SavedStudy:
        return SavedStudy(self.folder.parents[1])

    def request(self) -> Request | None:
        """None once the job is over and gone."""
        stored = self._read(REQUEST)
        return Request(**stored) if stored else None

    def state(self) -> State:
        if self._process() is not None:
            return "running"
        if not (self.folder / PROCESS).exists():
            return "absent"
        return "cancelled" if self._read(FAILURE).get("cancelled") else "failed"

    def progress(self) -> Progress:
        return Progress(**self._read(PROGRESS))

    def failure(self) -> str:
        stopped = "The job failed: it was stopped from outside, as by a shutdown or lack of memory."
        return self._read(FAILURE).get("message", stopped)

    def start(
        self, analysis: Analysis[Any, Any], study: Study, settings: Settings, about: str = ""
    ) -> None:
        """Does nothing where the same work is under way."""
        study, own = study.bind(analysis.settings_type, settings, {})
        with self.saved.locked():
            if self.state() == "running":
                return
            for folder in self.folder.parent.glob(f"{analysis.step.__name__}-*"):
                if Job(folder).state() != "running":
                    shutil.rmtree(folder, ignore_errors=True)
            archive.save(self.folder / STUDY, study)
            request = Request(analysis.id, own.as_json(), about, time.time())
            write_json(self.folder / REQUEST, vars(request))
            # Never fork or multiprocessing: both misbehave under Streamlit, torch and numba.
            with (self.folder / LOG).open("wb") as log:
                process = psutil.Popen(
                    [sys.executable, "-m", "cellecm_core.workspace.worker", self.folder.absolute()],
                    cwd=Path(__file__).parents[2],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    **_apart_from_the_console(),
                )
            write_json(self.folder / PROCESS, {"pid": process.pid, "born": process.create_time()})

    def cancel(self) -> None:
        if process := self._process():
            write_json(self.folder / FAILURE, {"cancelled": True})
            with suppress(psutil.Error):
                process.kill()
                process.wait(timeout=10)
            (self.folder / STUDY).unlink(missing_ok=True)

    def _process(self) -> psutil.Process | None:
        record = self._read(PROCESS)
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(record["pid"])
            # Process ids are reused, so the start time is part of the identity.
            same = abs(process.create_time() - record["born"]) < 2
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError):
            return {}


def active_jobs(workspace: Workspace) -> list[tuple[Job, Request]]:
    """Running or queued, in any study, oldest first."""
    jobs = (Job(folder) for folder in workspace.root.glob("studies/*/jobs/*"))
    active = [(job, own) for job in jobs if job.state() == "running" and (own := job.request())]
    return sorted(active, key=lambda pair: pair[1].started)


def _apart_from_the_console() -> dict[str, Any]:
    """So that neither Ctrl+C nor closing the dashboard's window ends a job."""
    if sys.platform == "win32":
        # Not DETACHED_PROCESS: a venv's python.exe would then open a window for the real one.
        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}
