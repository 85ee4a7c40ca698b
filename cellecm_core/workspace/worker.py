"""The process that runs one job: `python -m cellecm_core.workspace.worker FOLDER`."""

import os
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from cellecm_core.engine import archive, cache
from cellecm_core.engine.atomic import WriteError, write_json
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.memory import OUT_OF_MEMORY
from cellecm_core.engine.places import home_folder
from cellecm_core.engine.progress import Listener, listening
from cellecm_core.workspace import jobs
from cellecm_core.workspace.lab import Lab
from cellecm_core.workspace.runs import keep_run
from cellecm_core.workspace.store import RemovedStudyError

_WRITE_EVERY_S = 0.25


class ProgressFile(Listener):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress = jobs.Progress()
        self.lock = threading.Lock()
        self.stage_started = self.written = 0.0

    def advanced(self, stage: str, done: int, total: int) -> None:
        with self.lock:
            if done == 0:
                self.stage_started, self.written = time.monotonic(), 0.0
            elapsed = time.monotonic() - self.stage_started
            left = elapsed * max(total - done, 0) / done if done else None
            self.progress = jobs.Progress(stage, done, total, left, self.progress.live)
            self._write()

    def published(self, name: str, value: object) -> None:
        with self.lock:
            self.progress = replace(self.progress, live={**self.progress.live, name: value})
            self._write()

    def _write(self) -> None:
        if time.monotonic() - self.written >= _WRITE_EVERY_S:
            self.written = time.monotonic()
            with suppress(OSError):  # Windows refuses while the page is reading the file.
                write_json(self.path, asdict(self.progress))


@contextmanager
def _turn(listener: Listener) -> Iterator[None]:
    """Waits for one of a few slots, so that jobs queue instead of exhausting the machine."""
    count = int(os.environ.get("CELLECM_JOBS", 0)) or max(2, (os.cpu_count() or 1) // 4)
    slots = [FileLock(home_folder() / "queue" / f"slot-{slot}.lock") for slot in range(count)]
    while True:
        for slot in slots:
            try:
                held = slot.acquire(blocking=False)
            except Timeout:
                continue
            with held:
                listener.advanced("Starting", 0, 0)
                yield
            return
        listener.advanced(jobs.QUEUED, 0, 0)
        time.sleep(0.5)


def _own_turn(folder: Path, listener: Listener) -> AbstractContextManager[object]:
    """On a lab server each user runs one job at a time, so that nobody can fill every slot."""
    if Lab.current() is None:
        return nullcontext()
    listener.advanced(jobs.QUEUED, 0, 0)
    user_folder = next(parent for parent in folder.parents if parent.parent.name == "users")
    cache.work_for(user_folder.name)
    return FileLock(user_folder / ".job.lock", poll_interval=0.5)


def run(job: jobs.Job) -> None:
    request, folder = job.request(), job.folder
    assert request
    listener = ProgressFile(folder / jobs.PROGRESS)
    try:
        with _own_turn(folder, listener), _turn(listener), listening(listener):
            analysis, settings = request.analysis, request.settings
            study = archive.load(folder / jobs.STUDY)
            result = analysis.step(study, settings)
            if analysis.step.key(study, settings) != folder.name:
                raise InputError("An input file changed while the job ran. Run it again.")
            keep_run(job.saved, analysis, study, settings, result, request.about)
        with job.saved.locked():
            shutil.rmtree(folder, ignore_errors=True)
    except RemovedStudyError:
        pass
    except (InputError, WriteError) as error:
        write_json(folder / jobs.FAILURE, {"message": str(error)})
    except MemoryError:
        write_json(folder / jobs.FAILURE, {"message": OUT_OF_MEMORY})
    except Exception as error:
        traceback.print_exc()
        message = f"The job failed with {error!r}. Details are in {folder / jobs.LOG}."
        write_json(folder / jobs.FAILURE, {"message": message})
    finally:
        (folder / jobs.STUDY).unlink(missing_ok=True)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # Pages stay responsive while a job runs.
    run(jobs.Job(Path(sys.argv[1])))
