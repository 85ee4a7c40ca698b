"""What a user made: saved studies, each a folder of JSON documents and runs."""

import json
import re
import time
import uuid
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from cellecm_core.errors import InputError
from cellecm_core.workflow.atomic import write_json
from cellecm_core.workflow.places import home_folder

FORMAT_VERSION = 1
RECORD = "study"


@dataclass(frozen=True)
class SavedStudy:
    """The `study` document holds the name, the source path and the import options."""

    folder: Path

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
        finished = [result.parent for result in self.runs.glob("*/result.zip")]
        runs = [run / name for run in finished for name in ("request.json", "result.zip")]
        made = (self.folder.glob(pattern) for pattern in ("[!.]*", "labels/[!.]*", "sheets/[!.]*"))
        return sorted(file for file in chain(*made, runs) if file.is_file())

    def read(self, document: str) -> dict[str, Any]:
        """A document's entries; empty where it was never written."""
        path = self._path(document)
        if not path.exists():
            return {}
        try:
            stored = json.loads(path.read_bytes())
            version, entries = stored["format"], stored["entries"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged. Restore it from a backup or delete it."
            ) from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer CellECM. Upgrade to open it.")
        return entries

    def update(self, document: str, changes: dict[str, Any]) -> None:
        """Sets entries, or removes those set to None, without losing another tab's changes."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            merged = {**self.read(document), **changes}
            entries = {name: value for name, value in merged.items() if value is not None}
            write_json(self._path(document), {"format": FORMAT_VERSION, "entries": entries})

    def delete(self, document: str) -> None:
        self._path(document).unlink(missing_ok=True)

    def mark_opened(self) -> None:
        self.update(RECORD, {"opened": time.time()})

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
        return self.root / "models"

    def new_study(self) -> SavedStudy:
        """An empty place, which counts as a study once its `study` document is written."""
        return SavedStudy(self.root / "studies" / uuid.uuid4().hex[:12])

    def study(self, study_id: str) -> SavedStudy | None:
        saved = SavedStudy(self.root / "studies" / study_id)
        return saved if re.fullmatch(r"[\w-]{1,64}", study_id) and saved.exists else None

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
