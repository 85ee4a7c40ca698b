"""Opening a study from a folder, a cell table or a saved study."""

import os
import threading
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from cellecm_core.digests import digest_of, file_stamp
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.plain import read_plain
from cellecm_core.study import Study
from cellecm_core.workflow.workspace import RECORD, SavedStudy, Workspace

_open_studies: LRUCache[str, Study] = LRUCache(8)
_open_lock = threading.Lock()


def load_study(path: str | os.PathLike[str], **options: Any) -> Study:
    """Reads a folder, a cell table or a saved study. `options` are `ImportOptions` fields."""
    saved = SavedStudy(Path(path).expanduser().absolute())
    if saved.exists:
        return read_plain(
            saved.source, ImportOptions(**{**saved.read(RECORD)["options"], **options})
        )
    return read_plain(saved.folder, ImportOptions(**options))


def save_study(workspace: Workspace, source: Path, options: ImportOptions) -> SavedStudy:
    """Checks that the source opens, and remembers it. The files stay where they are."""
    study = load_study(source, **options.changed())
    saved = workspace.new_study()
    record = {"name": study.name, "source": str(source.absolute()), "options": options.changed()}
    saved.update(RECORD, record)
    return saved


def open_saved(saved: SavedStudy) -> Study:
    """A saved study, read again only when its files or options have changed."""
    files = sorted(saved.source.glob("*.*")) if saved.source.is_dir() else [saved.source]
    key = digest_of(str(saved.folder), saved.read(RECORD)["options"], [*map(file_stamp, files)])
    with _open_lock:
        study = _open_studies.get(key)
    if study is None:
        study = load_study(saved.folder)
        with _open_lock:
            _open_studies[key] = study
    return study
