"""What a user made: saved studies, each a folder of JSON documents and runs."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from cellecm_core.engine.atomic import write_json
from cellecm_core.engine.digests import file_stamp
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.places import home_folder, models_folder
from cellecm_core.workspace.old_documents import FIRST_SETTINGS, is_old_job_file, upgraded_document

FORMAT_VERSION = 2
RECORD = "study"
# Each document is written twice, and this folder has the second copy.
GOOD_COPIES = ".last-good"
# No result depends on these, so a study goes on without one that is damaged.
_DISPENSABLE = ("pins", "views", "display", "history", "analyses", "sharing")
_MUST_HAVE: dict[str, dict[str, type]] = {
    RECORD: {"name": str, "source": str, "options": dict},
    "pin": {"named": dict, "coded": dict},
}
_EACH_ENTRY_HAS = {
    "pins": {"id", "title", "caption", "order", "methods"},
    "views": {"id", "name", "page", "settings", "display", "analyses"},
    **{name: set() for name in ("analyses", "codes")},
}


def is_essential(document: str) -> bool:
    return document not in _DISPENSABLE and not document.startswith("pin-")


class RemovedStudyError(InputError):
    def __init__(self) -> None:
        super().__init__("This study was removed, perhaps in another tab. Nothing was changed.")


@dataclass(frozen=True)
class SavedStudy:
    """The `study` document holds the name, the source path and the import options."""

    folder: Path

    @classmethod
    def at(cls, folder: Path) -> "SavedStudy":
        if not (saved := cls(folder.expanduser().absolute())).exists:
            raise InputError(
                f"{folder} is not a saved study. Open the data in the dashboard; "
                '"Reproduce this page" then shows the saved study\'s folder.'
            )
        return saved

    @property
    def id(self) -> str:
        """Opaque, because it appears in links and so in the browser's history."""
        return self.folder.name

    @property
    def exists(self) -> bool:
        return self._path(RECORD).is_file() or self._copy(RECORD).is_file()

    @property
    def name(self) -> str:
        return self.listing()["name"]

    @property
    def source(self) -> Path:
        """The input files. A relative path points inside the saved study, as for uploads."""
        return self.folder / self.listing()["source"]

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    @property
    def workspace(self) -> "Workspace":
        return Workspace(self.folder.parents[1])

    def own_files(self) -> list[Path]:
        """What the user made: documents, labels and finished runs, but no input files."""
        patterns = "[!.]*", "labels/[!.]*", "regions/[!.]*", "sheets/**/[!.]*", "runs/[!.]*/*"
        files = (file for pattern in patterns for file in self.folder.glob(pattern))
        return sorted(file for file in files if file.is_file() and not is_old_job_file(file))

    def read(self, document: str) -> dict[str, Any]:
        """A document's entries; empty where it was never written."""
        path = self._path(document)
        if not path.exists() and not self._is_lost(document):
            return self.read(RECORD).get(FIRST_SETTINGS, {}) if document == "settings" else {}
        entries = _entries(path)
        if entries is None and is_essential(document):
            raise InputError(f"{path} is damaged or missing. {self._remedy(document)}")
        return (_entries(self._copy(document)) or {}) if entries is None else entries

    def listing(self) -> dict[str, Any]:
        """The record or else its copy, so that a damaged study can be found and mended."""
        return _entries(self._path(RECORD)) or _entries(self._copy(RECORD)) or self.read(RECORD)

    def damaged_documents(self) -> list[str]:
        folders = self.folder, self.folder / GOOD_COPIES
        documents = {path.stem for folder in folders for path in folder.glob("[!.]*.json")}
        return [one for one in sorted(documents) if self._is_lost(one) or self._is_broken(one)]

    def has_good_copy(self, document: str) -> bool:
        return _entries(self._copy(document)) is not None

    def restore(self, document: str) -> None:
        with self.locked():
            if (entries := _entries(self._copy(document))) is not None:
                self._write(document, entries)

    def set_aside(self, document: str) -> None:
        """The study goes on as if it had never been written."""
        with self.locked():
            self._move_aside(document)
            self.delete(document)

    def create(self, record: dict[str, Any]) -> None:
        self._write(RECORD, record)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other tab or process changes the study inside this block."""
        if not self.exists:
            raise RemovedStudyError
        with FileLock(self.folder / ".lock", is_singleton=True):
            yield

    def update(self, document: str, changes: Mapping[str, Any]) -> None:
        """Sets entries, or removes those set to None, without losing another tab's changes."""
        with self.locked():
            self._write(document, {**self.read(document), **changes})

    def replace(self, document: str, entries: Mapping[str, Any]) -> None:
        with self.locked():
            self._write(document, entries)

    def delete(self, document: str) -> None:
        for path in (self._copy(document), self._path(document)):
            path.unlink(missing_ok=True)

    def mark_opened(self) -> None:
        """Documents that were unpacked, or saved by an older release, get their copies here."""
        with self.locked():
            for path in self.folder.glob("[!.]*.json"):
                if not self._copy(path.stem).exists() and not self._is_broken(path.stem):
                    write_json(self._copy(path.stem), json.loads(path.read_bytes()))
            if record := _entries(self._path(RECORD)):
                self._write(RECORD, record | {"opened": time.time()})

    def _write(self, document: str, entries: Mapping[str, Any]) -> None:
        kept = {name: value for name, value in entries.items() if value is not None}
        if self._is_broken(document):
            self._move_aside(document)
        for path in (self._path(document), self._copy(document)):
            write_json(path, {"format": FORMAT_VERSION, "entries": kept})

    def _is_lost(self, document: str) -> bool:
        """Any other document may be deleted, to start afresh."""
        is_needed = document in (RECORD, "codes") or document.startswith("pin-")
        # In this order, as a document is written before its copy and deleted after it.
        return is_needed and self._copy(document).exists() and not self._path(document).exists()

    def _is_broken(self, document: str) -> bool:
        with suppress(OSError, InputError):
            return not _is_readable(self._path(document), file_stamp(self._path(document)))
        return False

    def _remedy(self, document: str) -> str:
        if self.has_good_copy(document):
            return f"Its last good copy is {self._copy(document)}: copy that in its place."
        if document == RECORD:
            return "Restore it from a backup, or open the data again as a new study."
        return "Restore it from a backup, or delete it to go on without it."

    def _move_aside(self, document: str) -> None:
        with suppress(FileNotFoundError):
            self._path(document).replace(self.folder / f".{document}.damaged")

    def _copy(self, document: str) -> Path:
        return self.folder / GOOD_COPIES / f"{document}.json"

    def _path(self, document: str) -> Path:
        return self.folder / f"{document}.json"


def _entries(path: Path) -> dict[str, Any] | None:
    """In this release's format; None where the file is absent or damaged."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer CellECM. Upgrade to open it.")
        entries, kind = {**stored["entries"]}, path.stem.partition("-")[0]
        if stored["format"] < FORMAT_VERSION:
            entries = upgraded_document(path.stem, entries)
        whole = [isinstance(entries[key], own) for key, own in _MUST_HAVE.get(kind, {}).items()]
        if kind in _EACH_ENTRY_HAS:
            whole += [_EACH_ENTRY_HAS[kind] <= entry.keys() for entry in entries.values()]
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return entries if all(whole) else None


@lru_cache(maxsize=4096)
def _is_readable(path: Path, stamp: object) -> bool:
    return _entries(path) is not None


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def default(cls) -> "Workspace":
        return cls(home_folder())

    @property
    def models(self) -> Path:
        return models_folder(self.root)

    def new_study(self) -> SavedStudy:
        """An empty place, which counts as a study once its `study` document is written."""
        return SavedStudy(self.root / "studies" / uuid.uuid4().hex[:12])

    def place_of(self, study_id: str) -> SavedStudy | None:
        """Where the study of that id is, or was; None for text that is no id."""
        is_id = re.fullmatch(r"[\w-]{1,64}", study_id)
        return SavedStudy(self.root / "studies" / study_id) if is_id else None

    def recent_studies(self) -> list[SavedStudy]:
        """The readable studies, last opened first."""
        opened = {}
        for saved in map(SavedStudy, self.root.glob("studies/[!.]*/")):
            with suppress(InputError, OSError):
                if saved.exists:
                    opened[saved] = saved.listing().get("opened", 0)
        return sorted(opened, key=lambda saved: -opened[saved])
