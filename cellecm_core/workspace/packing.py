"""A saved study with its input files, results and models as one file, and back.

The file is a zip: `pack.json`, the saved study's folder as `study/`, and `models/`.
"""

import json
import shutil
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cellecm_core.engine.atomic import replacing
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.progress import stage
from cellecm_core.io.uploads import extract_zip
from cellecm_core.models.store import list_models, load_model, save_model
from cellecm_core.study import Study
from cellecm_core.workspace.lab import ORIGIN, SHARING
from cellecm_core.workspace.store import FORMAT_VERSION as DOCUMENT_VERSION
from cellecm_core.workspace.store import RECORD, SavedStudy, Workspace
from cellecm_core.workspace.studies import input_files, open_saved

FORMAT_VERSION = 1
SUFFIX = ".cellecm"
_MANIFEST = "pack.json"


def models_of(study: Study, workspace: Workspace) -> list[Path]:
    """The cards of the user's models that were trained on this study's cells."""
    own = [entry.path for entry in list_models(home=workspace.root) if not entry.shipped]
    trained_on = {card: json.loads(card.read_bytes()).get("data_digest", {}) for card in own}
    return [card for card in own if trained_on[card].get("cells") == study.digest("cells")]


def packed_bytes(saved: SavedStudy) -> int:
    """The size before compression."""
    return sum(file.stat().st_size for file in _members(saved).values())


def pack_study(saved: SavedStudy, model_cards: Sequence[Path], path: Path) -> None:
    members = _members(saved)
    for card in model_cards:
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
            archive.write(file, name)
            advance()


def unpack_study(path: Path, workspace: Workspace) -> SavedStudy:
    """Adds the study and its models to the workspace, and replaces nothing there."""
    _check_manifest(path)
    saved = workspace.new_study()
    scratch = workspace.root / "unpacking" / saved.id
    try:
        extract_zip(path, scratch)
        arrived = SavedStudy(scratch / "study")
        record = arrived.read(RECORD)
        if {"name", "source"} - record.keys() or not arrived.source.resolve().is_relative_to(
            arrived.folder.resolve()
        ):
            raise InputError(
                f"{path.name} holds no study with its files. Ask for it to be packed again."
            )
        arrived.update(RECORD, {ORIGIN: None})
        arrived.delete(SHARING)
        shutil.rmtree(arrived.folder / "jobs", ignore_errors=True)
        for card in sorted(scratch.glob("models/*.json")):
            model = load_model(card, workspace.root)
            try:
                save_model(model, card.stem, workspace.root)
            except InputError:  # The name is taken by another model.
                save_model(model, f"{card.stem[:50]}-{model.digest[:6]}", workspace.root)
        saved.folder.parent.mkdir(parents=True, exist_ok=True)
        arrived.folder.rename(saved.folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    saved.mark_opened()
    with suppress(InputError):
        open_saved(saved)  # Migrates its runs before any edit can hide what they were made from.
    return saved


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


def _members(saved: SavedStudy) -> dict[str, Path]:
    """Files by their name in the zip."""
    members = {f"study/{_packed_name(saved, file)}": file for file in input_files(saved.source)}
    for file in saved.own_files():
        if file.name not in (f"{RECORD}.json", f"{SHARING}.json"):
            members[f"study/{file.relative_to(saved.folder).as_posix()}"] = file
    return members
