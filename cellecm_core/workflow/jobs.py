"""Steps that run in a process of their own, and whose results outlast the tab and the server.

A job is a folder named by its step's key: `request.json`, `study.zip` while it runs,
`process.json`, `progress.json`, and at the end `result.zip` or `failure.json`.
"""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal

import psutil
from filelock import FileLock

from cellecm_core.study import Study
from cellecm_core.workflow import archive, cache
from cellecm_core.workflow.atomic import write_json
from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.steps import R, Step

REQUEST, STUDY, RESULT = "request.json", "study.zip", "result.zip"
PROCESS, PROGRESS, FAILURE, LOG = "process.json", "progress.json", "failure.json", "log.txt"

State = Literal["new", "running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class Progress:
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    seconds_left: float | None = None
    live: dict[str, Any] = field(default_factory=dict)


class Job(Generic[R]):
    def __init__(self, runs: Path, step: Step[Any, R], study: Study, settings: Settings) -> None:
        self.step = step
        self.study = study
        self.settings = step.settings_type.of(settings)
        self.key = step.key(study, settings)
        self.folder = runs / self.key

    def result(self) -> R | None:
        """The finished result, also where a command or an earlier job computed it."""
        result = cache.fetch(self.folder / RESULT)
        return cache.fetch(cache.entry_path(self.key)) if result is None else result

    def state(self) -> State:
        # Asked first, so that a job that ends between the two questions is not called failed.
        alive = self._process() is not None
        if self.result() is not None:
            return "done"
        if alive:
            return "running"
        if not (self.folder / PROCESS).exists():
            return "new"
        return "cancelled" if self._read(FAILURE).get("cancelled") else "failed"

    def progress(self) -> Progress:
        return Progress(**self._read(PROGRESS))

    def failure(self) -> str:
        stopped = "The job failed: it was stopped from outside, as by a shutdown or lack of memory."
        return self._read(FAILURE).get("message", stopped)

    def start(self) -> None:
        """Does nothing where the same work is done or under way."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            if self.state() in ("done", "running"):
                return
            for name in (PROGRESS, FAILURE):
                (self.folder / name).unlink(missing_ok=True)
            archive.save(self.folder / STUDY, self.study)
            request = {
                "format": archive.FORMAT_VERSION,
                "step": archive.own_name(self.step),
                "settings": self.settings.model_dump(mode="json"),
            }
            write_json(self.folder / REQUEST, request)
            # Never fork or multiprocessing: both misbehave under Streamlit, torch and numba.
            with (self.folder / LOG).open("wb") as log:
                process = psutil.Popen(
                    [sys.executable, "-m", "cellecm_core.workflow.worker", self.folder.absolute()],
                    cwd=Path(__file__).parents[2],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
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
