"""What a user made: saved studies, each a folder of JSON documents and runs."""

import json
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from cellecm_core.engine.atomic import write_json
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.places import home_folder, models_folder
from cellecm_core.workspace.old_documents import FIRST_SETTINGS, is_old_job_file, upgraded_document

FORMAT_VERSION = 2
RECORD = "study"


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
        return self._path(RECORD).is_file()

    @property
    def name(self) -> str:
        return self.read(RECORD)["name"]

    @property
    def source(self) -> Path:
        """The input files. A relative path points inside the saved study, as for uploads."""
        return self.folder / self.read(RECORD)["source"]

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    def own_files(self) -> list[Path]:
        """What the user made: documents, labels and finished runs, but no input files."""
        patterns = "[!.]*", "labels/[!.]*", "sheets/**/[!.]*", "runs/[!.]*/*"
        files = (file for pattern in patterns for file in self.folder.glob(pattern))
        return sorted(file for file in files if file.is_file() and not is_old_job_file(file))

    def read(self, document: str) -> dict[str, Any]:
        """A document's entries; empty where it was never written."""
        path = self._path(document)
        if not path.exists():
            return self.read(RECORD).get(FIRST_SETTINGS, {}) if document == "settings" else {}
        try:
            stored = json.loads(path.read_bytes())
            version, entries = stored["format"], stored["entries"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged. Restore it from a backup or delete it."
            ) from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer CellECM. Upgrade to open it.")
        return entries if version == FORMAT_VERSION else upgraded_document(document, entries)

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
        self._path(document).unlink(missing_ok=True)

    def mark_opened(self) -> None:
        self.update(RECORD, {"opened": time.time()})

    def _write(self, document: str, entries: Mapping[str, Any]) -> None:
        kept = {name: value for name, value in entries.items() if value is not None}
        write_json(self._path(document), {"format": FORMAT_VERSION, "entries": kept})

    def _path(self, document: str) -> Path:
        return self.folder / f"{document}.json"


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
        for path in self.root.glob(f"studies/*/{RECORD}.json"):
            saved = SavedStudy(path.parent)
            try:
                opened[saved] = saved.read(RECORD).get("opened", 0)
            except InputError:
                continue
        return sorted(opened, key=lambda saved: -opened[saved])
