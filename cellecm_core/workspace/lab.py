"""The lab server's rules: who has which workspace, and what they may read."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cellecm_core.engine.atomic import scratch_folder
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.places import home_folder
from cellecm_core.workspace.handover import (
    applied_models,
    keep_shown_results,
    models_of,
    receive_models,
)
from cellecm_core.workspace.store import RECORD, SavedStudy, Workspace
from cellecm_core.workspace.studies import open_saved

LOOPBACK = ("127.0.0.1", "localhost", "::1")
LAB_VARIABLE = "CELLECM_LAB"
SHARING = "sharing"
ORIGIN = "shared_from"


@dataclass(frozen=True)
class Lab:
    """`cellecm serve` hands this to the dashboard and its jobs through the environment."""

    data_root: Path
    oidc: bool
    user_header: str = ""

    @classmethod
    def current(cls) -> "Lab | None":
        stored = json.loads(os.environ.get(LAB_VARIABLE, "null"))
        return stored and cls(**stored | {"data_root": Path(stored["data_root"])})

    def activate(self) -> None:
        os.environ[LAB_VARIABLE] = json.dumps(vars(self) | {"data_root": str(self.data_root)})

    def check_readable(self, files: list[Path], *also: Path) -> None:
        """Links are followed first, so that none leads out of the allowed folders."""
        allowed = [folder.resolve() for folder in (self.data_root, *also)]
        if not all(any(map(file.resolve().is_relative_to, allowed)) for file in files):
            raise InputError(
                f"This server reads only files inside {self.data_root}. Move the data there, "
                "without links to other places, or upload them."
            )


def user_name(identity: str) -> str:
    return identity.strip().lower()


def user_workspace(user: str) -> Workspace:
    return Workspace(home_folder() / "users" / digest_of(user))


def share(saved: SavedStudy, owner: str, readers: list[str]) -> None:
    with suppress(InputError):  # Sharing can be stopped even where the study no longer opens.
        keep_shown_results(saved)
    saved.update(SHARING, {"owner": owner, "readers": sorted(set(map(user_name, readers)))})


def shared_with(user: str) -> list[SavedStudy]:
    studies = (
        SavedStudy(path.parent) for path in home_folder().glob(f"users/*/studies/*/{SHARING}.json")
    )
    shared = []
    for saved in studies:
        with suppress(InputError, OSError):  # One user's damaged study is not another's problem.
            if saved.exists and user in saved.read(SHARING).get("readers", ()) and saved.name:
                shared.append(saved)
    return shared


def open_shared(original: SavedStudy, user: str) -> SavedStudy:
    """The reader's own copy of the study's settings and results, over the owner's input files.

    Nothing that the reader does is written to the original. Opening it again gives the same copy,
    with the runs and models that the owner has added since.
    """
    own, theirs = user_workspace(user), original.workspace
    copy = SavedStudy(own.root / "studies" / f"shared-{digest_of(str(original.folder))[:12]}")
    cards = {*models_of(open_saved(original), theirs), *applied_models(original, theirs)}
    with scratch_folder(copy.folder.parent) as scratch:
        for file in original.own_files():
            if file.name not in (f"{SHARING}.json", f"{RECORD}.json"):
                target = scratch / file.relative_to(original.folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
        if not copy.exists:
            name = f"{original.name} (from {original.read(SHARING)['owner']})"
            changes = {"name": name, "source": str(original.source), ORIGIN: str(original.folder)}
            SavedStudy(scratch).create(original.read(RECORD) | changes)
            scratch.rename(copy.folder)
        copy.runs.mkdir(exist_ok=True)
        for run in list(scratch.glob("runs/*")):
            if not (copy.runs / run.name).exists():
                run.rename(copy.runs / run.name)
    receive_models(sorted(cards), copy, own)
    return copy


def origin_of(saved: SavedStudy) -> SavedStudy | None:
    """The study of which this is a reader's copy."""
    folder = saved.read(RECORD).get(ORIGIN)
    return SavedStudy(Path(folder)) if folder else None


def may_open(saved: SavedStudy, user: str) -> bool:
    """False once the owner has stopped sharing."""
    original = origin_of(saved)
    return original is None or user in original.read(SHARING).get("readers", [])
