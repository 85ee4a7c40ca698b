"""Opening a study from a folder, a cell table or a saved study."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from cachetools import LRUCache

from cellecm_core.digests import file_stamp
from cellecm_core.errors import InputError
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.reader import Reading, read_source
from cellecm_core.io.sources import source_entries
from cellecm_core.io.uploads import store_uploads
from cellecm_core.study import Study
from cellecm_core.workflow import edits
from cellecm_core.workflow.workspace import RECORD, SavedStudy, Workspace

T = TypeVar("T")

# Watching more files than this may take at most a twentieth of the time.
_MANY_FILES = 1000
_REST_PER_LISTING = 20

_readings: LRUCache[Path, tuple[object, Reading]] = LRUCache(6)
_studies: LRUCache[Path, tuple[object, Study]] = LRUCache(6)
_listings: LRUCache[Path, tuple[float, int]] = LRUCache(64)
_lock = threading.Lock()


def load_study(path: str | os.PathLike[str], **options: Any) -> Study:
    """Reads a folder, a cell table or a saved study. `options` are `ImportOptions` fields."""
    saved = SavedStudy(Path(os.path.abspath(Path(path).expanduser())))  # noqa: PTH100
    if not saved.exists:
        return read_source(saved.folder, ImportOptions(**options)).study
    given = ImportOptions(**options).model_dump(include=set(options))
    reading = read_source(
        saved.source, saved_options(saved).fixed(given), edits.added_sheets(saved)
    )
    return edits.edited(saved, reading.study)


def save_study(workspace: Workspace, source: Path, options: ImportOptions) -> SavedStudy:
    """Checks that the source opens, and remembers it. The files stay where they are."""
    return link_study(workspace, source, load_study(source, **options.changed()).name, options)


def link_study(workspace: Workspace, source: Path, name: str, options: ImportOptions) -> SavedStudy:
    saved = workspace.new_study()
    record = {"name": name, "source": str(source.absolute()), "options": options.changed()}
    saved.update(RECORD, record)
    return saved


def upload_study(workspace: Workspace, files: Iterable[tuple[str, IO[bytes]]]) -> SavedStudy:
    """A study whose files live in the workspace. Each of `files` is (name, content)."""
    saved, uploads = workspace.new_study(), list(files)
    try:
        store_uploads(uploads, source := saved.folder / "files")
        name = Path(uploads[0][0]).name.partition(".")[0] if len(uploads) == 1 else "Upload"
        top = {Path(entry.path).relative_to(source).parts[0] for entry in source_entries(source)}
    except BaseException:
        shutil.rmtree(saved.folder, ignore_errors=True)
        raise
    if len(top) == 1 and (source / min(top)).is_dir() and min(top) not in ("masks", "images"):
        source, name = source / min(top), min(top)
    record = {"name": name, "source": source.relative_to(saved.folder).as_posix(), "options": {}}
    saved.update(RECORD, record)
    return saved


def add_sheet(saved: SavedStudy, name: str, content: IO[bytes]) -> None:
    """Keeps a sample or clinical sheet with the study, if it fits; else leaves all as it was."""
    with tempfile.TemporaryDirectory(dir=saved.folder, prefix=".") as folder:
        store_uploads([(name, content)], Path(folder))
        sheet = next(Path(folder).iterdir())
        others = [path for path in edits.added_sheets(saved) if path.name != sheet.name]
        reading = read_source(saved.source, saved_options(saved), [*others, sheet])
        if problems := reading.findings.problems:
            raise InputError(str(problems[0]).replace(str(sheet), name))
        edits.sheets_folder(saved).mkdir(exist_ok=True)
        sheet.replace(edits.sheets_folder(saved) / sheet.name)


def saved_options(saved: SavedStudy) -> ImportOptions:
    return ImportOptions(**saved.read(RECORD)["options"])


def input_files(source: Path) -> list[Path]:
    """Every file that a study of this folder or table may read."""
    return [Path(entry.path) for entry in source_entries(source)]


def read_saved(saved: SavedStudy) -> Reading:
    """The files as read and checked, without the user's edits; read again only after a change."""
    record, sheets = saved.read(RECORD), edits.added_sheets(saved)
    source = saved.folder / record["source"]
    state = (source, record["options"], _fingerprint(source), [(s, file_stamp(s)) for s in sheets])
    return _kept(_readings, saved, state, lambda: read_source(source, saved_options(saved), sheets))


def open_saved(saved: SavedStudy) -> Study:
    """A saved study with the user's edits. Cheap while its files and options stay the same."""
    reading = read_saved(saved)
    state = (reading, saved.name, saved.read(edits.CELL_TYPES), saved.read(edits.SAMPLE_EDITS))
    return _kept(_studies, saved, state, lambda: edits.edited(saved, reading.study))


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


def _fingerprint(source: Path) -> int:
    """Changes when any file is changed, added or removed."""
    with _lock:
        trusted_until, fingerprint = _listings.get(source, (0.0, 0))
    if time.monotonic() < trusted_until:
        return fingerprint
    started, stamps = time.monotonic(), []
    # Reading the source will say what is wrong with it.
    with suppress(ValueError, OSError):
        for entry in source_entries(source):
            with suppress(OSError):
                status = entry.stat()
                stamps.append((entry.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    took = time.monotonic() - started
    is_slow = len(stamps) > _MANY_FILES
    with _lock:
        _listings[source] = (
            time.monotonic() + took * _REST_PER_LISTING * is_slow,
            hash(tuple(stamps)),
        )
    return hash(tuple(stamps))
