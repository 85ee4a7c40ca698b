"""Putting uploaded files and zip archives into a folder, and nowhere else."""

import re
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from cellecm_core.engine.atomic import writing_in
from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits
from cellecm_core.io.findings import damaged
from cellecm_core.io.stores import GROUP_MARKS
from cellecm_core.study.names import image_stem

# Characters and device names that Windows gives a meaning.
_UNSAFE = re.compile(r'[\x00-\x1f:*?"<>|]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)


def store_uploads(files: Iterable[tuple[str, IO[bytes]]], folder: Path) -> None:
    """Writes each (name, content) under `folder`, and unpacks those that are zip archives."""
    for name, content in files:
        if name.lower().endswith(".zip"):
            extract_zip(content, folder, name)
        else:
            _write(content, safe_path(folder, name))


def extract_zip(archive: Path | IO[bytes], folder: Path, name: str = "") -> None:
    """Checks all names and sizes first. A link becomes a plain file, so none leads anywhere."""
    name = name or str(archive)
    try:
        with zipfile.ZipFile(archive) as packed:
            members = [one for one in packed.infolist() if not one.filename.endswith(("/", "\\"))]
            remedy = "Unpack it yourself and open the folder."
            loose = sum(".zarr/" not in member.filename.lower() for member in members)
            if any(member.filename in GROUP_MARKS for member in members):
                folder, loose = safe_path(folder, f"{image_stem(Path(name).stem)}.zarr"), 0
            limits.refuse_beyond(limits.MOST_FILES, loose, "files", name, remedy)
            limits.refuse_beyond(limits.MOST_STORE_FILES, len(members), "files", name, remedy)
            # zipfile never yields more than a member's stated size.
            size = sum(member.file_size for member in members)
            limits.refuse_beyond(limits.MOST_UNPACKED_BYTES, size, "bytes unpacked", name, remedy)
            targets = [safe_path(folder, member.filename) for member in members]
            folder.mkdir(parents=True, exist_ok=True)
            if size > shutil.disk_usage(folder).free:
                raise InputError(f"{name} unpacks to {size:,} bytes. Free that much disk space.")
            for member, target in zip(members, targets, strict=True):
                with packed.open(member) as content:
                    _write(content, target)
    except (InputError, OSError):
        raise
    except Exception as error:  # Damage, a password, or a compression that Python lacks.
        raise damaged(Path(name), error) from error


def safe_path(folder: Path, name: str) -> Path:
    parts = [part for part in re.split(r"[\\/]", name) if part not in ("", ".")]
    if not parts or re.match(r"[\\/]|[A-Za-z]:", name) or not all(p.strip(". ") for p in parts):
        raise InputError(f"The name '{name}' leads outside its folder. Pack the files again.")
    return folder.joinpath(*(_UNSAFE.sub("_", part) for part in parts))


def _write(content: IO[bytes], target: Path) -> None:
    try:
        with writing_in(target.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                shutil.copyfileobj(content, file)
    except FileExistsError:
        raise InputError(
            f"Two files are called {target.name}. Upload their folder or a zip of it instead."
        ) from None
