"""The process that runs one job: `python -m cellecm_core.workflow.worker FOLDER`."""

import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from cellecm_core.errors import InputError
from cellecm_core.workflow import archive, jobs
from cellecm_core.workflow.atomic import write_json
from cellecm_core.workflow.lab import Lab
from cellecm_core.workflow.places import home_folder
from cellecm_core.workflow.progress import Listener, listening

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
                yield
            return
        listener.advanced("Waiting for other jobs to finish", 0, 0)
        time.sleep(0.5)


def _own_turn(folder: Path, listener: Listener) -> AbstractContextManager[object]:
    """On a lab server each user runs one job at a time, so that nobody can fill every slot."""
    if Lab.current() is None:
        return nullcontext()
    listener.advanced("Waiting for your other jobs to finish", 0, 0)
    user_folder = next(parent for parent in folder.parents if parent.parent.name == "users")
    return FileLock(user_folder / ".job.lock", poll_interval=0.5)


def run(folder: Path) -> None:
    request = json.loads((folder / jobs.REQUEST).read_bytes())
    listener = ProgressFile(folder / jobs.PROGRESS)
    try:
        with _own_turn(folder, listener), _turn(listener), listening(listener):
            step = archive.import_own(request["step"])
            study = archive.load(folder / jobs.STUDY)
            result = step(study, **request["settings"])
            if step.key(study, step.settings_type(**request["settings"])) != folder.name:
                raise InputError("An input file changed while the job ran. Run it again.")
            archive.save(folder / jobs.RESULT, result)
    except InputError as error:
        write_json(folder / jobs.FAILURE, {"message": str(error)})
    except Exception as error:
        traceback.print_exc()
        message = f"The job failed with {error!r}. Details are in {folder / jobs.LOG}."
        write_json(folder / jobs.FAILURE, {"message": message})
    finally:
        (folder / jobs.STUDY).unlink(missing_ok=True)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # Pages stay responsive while a job runs.
    run(Path(sys.argv[1]))
