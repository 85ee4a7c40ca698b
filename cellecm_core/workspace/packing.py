"""A saved study with its input files, results and models as one file, and back.

The file is a zip: `pack.json`, the saved study's folder as `study/`, and `models/`.
"""

import json
import shutil
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cellecm_core.engine.atomic import replacing, scratch_folder
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.folders import files_under
from cellecm_core.engine.progress import stage
from cellecm_core.io.stores import check_store, kind_of
from cellecm_core.io.uploads import extract_zip
from cellecm_core.models.store import load_model
from cellecm_core.workspace.handover import (
    applied_models,
    keep_shown_results,
    receive_models,
    settings_files,
    with_models_at,
)
from cellecm_core.workspace.lab import ORIGIN, SHARING
from cellecm_core.workspace.store import FORMAT_VERSION as DOCUMENT_VERSION
from cellecm_core.workspace.store import GOOD_COPIES, RECORD, SavedStudy, Workspace
from cellecm_core.workspace.studies import input_files

FORMAT_VERSION = 1
SUFFIX = ".cellecm"
_MANIFEST = "pack.json"


def packed_bytes(saved: SavedStudy) -> int:
    """The size before compression."""
    return sum(file.stat().st_size for file in _members(saved).values())


def pack_study(saved: SavedStudy, model_cards: Sequence[Path], path: Path) -> None:
    """The models that the study has applied go along, besides `model_cards`."""
    keep_shown_results(saved)
    members, rewritten = _members(saved), settings_files(saved)
    for card in (*model_cards, *applied_models(saved, saved.workspace)):
        members |= {f"models/{f.name}": f for f in (card, card.with_suffix(".safetensors"))}
    # The record is rewritten, so that no path of this machine travels.
    record = saved.read(RECORD) | {"source": _packed_name(saved, saved.source)}
    entries = {name: value for name, value in record.items() if name != ORIGIN}
    with (
        replacing(path) as scratch,
        zipfile.ZipFile(
            scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
        stage("Packing", len(members)) as advance,
    ):
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT_VERSION}))
        document = {"format": DOCUMENT_VERSION, "entries": entries}
        archive.writestr(f"study/{RECORD}.json", json.dumps(document))
        for name, file in members.items():
            if file in rewritten:
                archive.writestr(name, _without_paths(file))
            else:
                archive.write(file, name)
            advance()


def unpack_study(path: Path, workspace: Workspace) -> SavedStudy:
    """Adds the study and its models to the workspace, and replaces nothing there."""
    _check_manifest(path)
    saved = workspace.new_study()
    with scratch_folder(saved.folder.parent) as scratch:
        extract_zip(path, scratch)
        arrived = SavedStudy(scratch / "study")
        shutil.rmtree(arrived.folder / GOOD_COPIES, ignore_errors=True)
        is_whole = arrived.exists and RECORD not in arrived.damaged_documents()
        if not is_whole or not arrived.source.resolve().is_relative_to(arrived.folder.resolve()):
            raise InputError(
                f"{path.name} holds no study with its files. Ask for it to be packed again."
            )
        arrived.update(RECORD, {ORIGIN: None})
        arrived.delete(SHARING)
        shutil.rmtree(arrived.folder / "jobs", ignore_errors=True)
        cards = sorted(scratch.glob("models/*.json"))
        for card in cards:
            load_model(card)  # A damaged pack adds nothing.
        arrived.folder.rename(saved.folder)
        receive_models(cards, saved, workspace)
    saved.mark_opened()
    return saved


def _without_paths(file: Path) -> bytes:
    with suppress(ValueError):
        return json.dumps(with_models_at(json.loads(file.read_bytes()), {}), indent=1).encode()
    return b""  # It was damaged here, and will be reported as such there.


def _check_manifest(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MANIFEST) as manifest:
            newer = json.loads(manifest.read(10_000))["format"] > FORMAT_VERSION
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"{path.name} is incomplete, or not a packed study. Copy it again."
        ) from error
    if newer:
        raise InputError(f"{path.name} was packed by a newer CellECM. Upgrade to open it.")


def _packed_name(saved: SavedStudy, file: Path) -> str:
    """The source's folder keeps its name, from which a reader may take an ROI's."""
    source = saved.source.resolve()
    folder = source if source.is_dir() else source.parent
    given = saved.source if source.is_dir() else saved.source.parent
    return Path("files", folder.name, file.relative_to(given)).as_posix()


def _files_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not kind_of(path):
        return []
    check_store(path)  # A link in it would put some other file into the pack.
    return [Path(entry.path) for entry in files_under(path)]


def _members(saved: SavedStudy) -> dict[str, Path]:
    """Files by their name in the zip."""
    files = [file for path in input_files(saved.source) for file in _files_of(path)]
    members = {f"study/{_packed_name(saved, file)}": file for file in files}
    for file in saved.own_files():
        if file.name not in (f"{RECORD}.json", f"{SHARING}.json", "request.json"):
            members[f"study/{file.relative_to(saved.folder).as_posix()}"] = file
    return members
