"""Opening a study from a folder, a cell table or a saved study."""

import os
import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa
from cachetools import LRUCache

from cellecm_core.engine.atomic import scratch_folder
from cellecm_core.engine.digests import file_stamp
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.folders import file_stamps, watcher
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.reader import Reading, read_source
from cellecm_core.io.sources import source_entries
from cellecm_core.io.uploads import store_uploads
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.study.names import image_stem, matched
from cellecm_core.study.subsets import without_left_out
from cellecm_core.workspace.history import HISTORY
from cellecm_core.workspace.jobs import Job
from cellecm_core.workspace.labels import CELL_TYPES
from cellecm_core.workspace.old_runs import migrate_runs
from cellecm_core.workspace.overlay import EDIT_DOCUMENTS, added_sheets, edited, edited_uncut
from cellecm_core.workspace.store import RECORD, RemovedStudyError, SavedStudy, Workspace
from cellecm_core.workspace.stored_regions import core_edits, edited_regions

T = TypeVar("T")

_readings: LRUCache[Path, tuple[object, Reading]] = LRUCache(6)
_uncut: LRUCache[Path, tuple[object, Study]] = LRUCache(6)
_studies: LRUCache[Path, tuple[object, Study]] = LRUCache(6)
_lock = threading.Lock()


def load_study(path: str | os.PathLike[str], **options: Any) -> Study:
    """Reads a folder, a cell table or a saved study.

    `options` are fields of `ImportOptions` and of `DesignSettings`.
    """
    choices = {name: options.pop(name) for name in DesignSettings.model_fields if name in options}
    saved = SavedStudy(Path(os.path.abspath(Path(path).expanduser())))  # noqa: PTH100
    given = ImportOptions(**options)
    if not saved.exists:
        if saved.folder.parent.name == "studies" and (saved.folder / ".lock").exists():
            raise InputError(
                f"{saved.folder} is a saved study that has lost its {RECORD}.json. Restore that "
                "from a backup, or open the data again as a new study."
            )
        reading = read_source(saved.folder, given)
    else:
        if any(saved.runs.glob("*/result.zip")):
            with suppress(InputError):
                open_saved(saved)  # Migrates its runs, against the study as it was saved.
        own = saved_options(saved).fixed(given.model_dump(include=set(options)))
        reading = read_with_edits(saved, own, added_sheets(saved))
    study = (
        edited(saved, edited_uncut(saved, reading))
        if saved.exists
        else without_left_out(reading.study)
    )
    known = matched(given.leave_out, reading.findings.choices["leave_out"])
    if unknown := [name for name in given.leave_out if name not in known]:
        raise InputError(
            f"--leave-out takes names of ROIs, and no ROI is called {listing(unknown)}. To choose "
            "ROIs by a column, give --where COLUMN!=VALUE."
        )
    pa.default_memory_pool().release_unused()  # Or Arrow keeps all that it took for the tables.
    return study.choosing(**choices)


def save_study(workspace: Workspace, source: Path, options: ImportOptions) -> SavedStudy:
    """Checks that the source opens, and remembers it. The files stay where they are."""
    return link_study(workspace, source, load_study(source, **options.changed()).name, options)


def link_study(workspace: Workspace, source: Path, name: str, options: ImportOptions) -> SavedStudy:
    saved = workspace.new_study()
    record = {"name": name, "source": str(source.absolute()), "options": options.changed()}
    saved.create(record)
    return saved


def upload_study(workspace: Workspace, files: Iterable[tuple[str, IO[bytes]]]) -> SavedStudy:
    """A study whose files live in the workspace. Each of `files` is (name, content)."""
    saved, uploads = workspace.new_study(), list(files)
    with scratch_folder(saved.folder.parent) as scratch:
        store_uploads(uploads, source := scratch / "files")
        name = Path(uploads[0][0]).name.partition(".")[0] if len(uploads) == 1 else "Upload"
        top = {path.relative_to(source).parts[0] for path in source_entries(source)}
        source = scratch.rename(saved.folder) / "files"
    if len(top) == 1 and (source / min(top)).is_dir() and min(top) not in ("masks", "images"):
        source, name = source / min(top), image_stem(min(top))
    record = {"name": name, "source": source.relative_to(saved.folder).as_posix(), "options": {}}
    saved.create(record)
    return saved


def saved_options(saved: SavedStudy) -> ImportOptions:
    return ImportOptions(**saved.read(RECORD)["options"])


def input_files(source: Path) -> list[Path]:
    """Every file and store that a study of this folder or table may read."""
    return source_entries(source)


def read_saved(saved: SavedStudy) -> Reading:
    """The files as read and checked, without the user's edits; read again only after a change."""
    if not saved.exists:
        raise RemovedStudyError
    record, sheets = saved.read(RECORD), added_sheets(saved)
    source = saved.folder / record["source"]
    state = (source, record["options"], _fingerprint(source), [(s, file_stamp(s)) for s in sheets])
    options = saved_options(saved)
    cores = core_edits(saved, options.rois_from)
    return _kept(_readings, saved, (state, cores), lambda: read_with_edits(saved, options, sheets))


def read_with_edits(saved: SavedStudy, options: ImportOptions, sheets: dict[Path, bool]) -> Reading:
    return read_source(saved.source, options, sheets, partial(edited_regions, saved))


def open_uncut(saved: SavedStudy) -> Study:
    """With the user's edits, but with all its cells, also in regions that are left out."""
    reading = read_saved(saved)
    state = (reading, saved.name, *map(saved.read, EDIT_DOCUMENTS))
    return _kept(_uncut, saved, state, lambda: edited_uncut(saved, reading))


def open_saved(saved: SavedStudy) -> Study:
    """A saved study with the user's edits. Cheap while its files and options stay the same."""
    uncut = open_uncut(saved)

    def make() -> Study:
        study = edited(saved, uncut)
        migrate_runs(saved, study)
        _migrate_undo(saved)
        return study

    return _kept(_studies, saved, uncut, make)


def remove_study(saved: SavedStudy) -> None:
    """Deletes what the workspace holds of it. Files that were opened in place stay."""
    for folder in saved.folder.glob("jobs/*"):
        Job(folder).cancel()
    shutil.rmtree(saved.folder, ignore_errors=not saved.exists)


def _migrate_undo(saved: SavedStudy) -> None:
    """Format 1 could undo changes of cell types, which it kept in their own document."""
    stored = saved.read(CELL_TYPES)
    changes = stored.get("changes", [])
    if not changes or "immune_before" not in changes[-1] or saved.read(HISTORY):
        return
    marks = [*(change["immune_before"] for change in changes), stored.get("immune")]
    done = [
        {
            "what": change["what"],
            "changes": [
                [CELL_TYPES, "changes", changes[:n], changes[: n + 1]],
                [CELL_TYPES, "immune", marks[n], marks[n + 1]],
            ],
        }
        for n, change in enumerate(changes)
    ]
    with suppress(OSError):
        saved.update(HISTORY, {"done": done})


def _kept(
    kept: LRUCache[Path, tuple[object, T]], saved: SavedStudy, state: object, make: Callable[[], T]
) -> T:
    with _lock:
        entry = kept.get(saved.folder)
    if entry is None or entry[0] != state:
        entry = state, make()
        with _lock:
            kept[saved.folder] = entry
    return entry[1]


@watcher
def _fingerprint(source: Path) -> list[object]:
    """Changes when any file is changed, added or removed."""
    stamps: list[object] = []
    # Reading the source will say what is wrong with it.
    with suppress(ValueError, OSError):
        for path in source_entries(source):
            with suppress(InputError, OSError):
                stamps += file_stamps(path) if path.is_dir() else [(path, file_stamp(path))]
    return stamps
