"""Trained models on disk: NAME.safetensors holds the arrays and NAME.json is the card.

Neither format can hold code, so loading a stranger's model runs nothing.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from filelock import FileLock

from cellecm_core import __version__
from cellecm_core.engine.atomic import replacing, write_json
from cellecm_core.engine.digests import array_digest, digest_of
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.places import app_folder, models_folder
from cellecm_core.io.file_names import file_stem

FORMAT_VERSION = 1
ModelKind = Literal["classifier", "survival"]

_SUFFIXES = (".json", ".safetensors")


@dataclass(frozen=True, eq=False)
class StoredModel:
    """card: JSON values that describe the model. Saving adds `format`, `kind`, `cellecm` and
    `arrays_digest`. Pages show its `description`, one plain sentence, where there is one.
    """

    kind: ModelKind
    card: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @property
    def digest(self) -> str:
        return digest_of(self.kind, self.card, _arrays_digest(self.arrays))

    def under(self, prefix: str) -> dict[str, np.ndarray]:
        """The arrays whose names begin so, without the prefix."""
        own = (name for name in self.arrays if name.startswith(prefix))
        return {name.removeprefix(prefix): self.arrays[name] for name in own}


@dataclass(frozen=True)
class ModelEntry:
    """A model that can be loaded from `path`, its card."""

    path: Path
    kind: ModelKind
    description: str
    shipped: bool

    @property
    def name(self) -> str:
        return self.path.stem


def safe_name(name: str) -> str:
    """`name` as a file name that every system accepts."""
    if not re.search(r"\w", name):
        raise InputError("A model's name needs at least one letter or digit.")
    return file_stem(name)


def shipped_folder() -> Path:
    return app_folder() / "models"


def save_model(model: StoredModel, name: str, home: Path | None = None) -> Path:
    """Adds a model to the workspace at `home`, and returns its card. A name keeps its meaning."""
    folder = models_folder(home)
    stem = safe_name(name)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        taken = _card_named(stem, folder) or _card_named(stem, shipped_folder())
        if taken is None:
            return write_model(model, folder / f"{stem}.json")
        if _read_card(taken) != json.loads(json.dumps(_full_card(model))):
            raise InputError(
                f"A different model is already called '{taken.stem}'. Choose another name."
            )
        return taken


def write_model(model: StoredModel, card_path: Path) -> Path:
    """Writes both files, replacing any that are there. The card comes last."""
    arrays = {name: np.asarray(array, order="C") for name, array in model.arrays.items()}
    with replacing(card_path.with_suffix(".safetensors")) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays))
    write_json(card_path, _full_card(model))
    return card_path


def list_models(kind: ModelKind | None = None, home: Path | None = None) -> list[ModelEntry]:
    """The user's readable models, then the shipped ones."""
    entries = []
    for folder in (models_folder(home), shipped_folder()):
        for path in sorted(folder.glob("[!.]*.json")):
            try:
                card = _read_card(path)
            except InputError:
                continue
            description, shipped = str(card.get("description", "")), folder == shipped_folder()
            entries.append(ModelEntry(path, card["kind"], description, shipped))
    return [entry for entry in entries if kind in (None, entry.kind)]


def find_model(name_or_path: str | Path, home: Path | None = None) -> Path:
    """The card of a model given by name, by either of its files, or by a folder with one model."""
    text = str(name_or_path).strip()
    path = Path(text).expanduser()
    if text == path.name and re.search(r"\w", text):
        for folder in (models_folder(home), shipped_folder()):
            if card := _card_named(safe_name(text), folder):
                return card
    weights = list(path.glob("*.safetensors")) if text else []
    path = weights[0] if len(weights) == 1 else path
    card = path.with_suffix(".json") if path.suffix in _SUFFIXES else Path(f"{path}.json")
    if card.is_file():
        return card
    names = listing([entry.name for entry in list_models(home=home)], 20) or "none"
    raise InputError(
        f"There is no model '{text}'. Give --model the path of a model's .json card, or the name "
        f"of a saved model: {names}."
    )


def load_model(name_or_path: str | Path, home: Path | None = None) -> StoredModel:
    card_path = find_model(name_or_path, home)
    card = _read_card(card_path)
    weights = card_path.with_suffix(".safetensors")
    try:
        arrays = safetensors.numpy.load(weights.read_bytes())
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{weights} is missing or damaged. A model is its .json and its .safetensors file: "
            "copy both again."
        ) from error
    if _arrays_digest(arrays) != card.get("arrays_digest"):
        raise InputError(
            f"{weights} is not the file that {card_path.name} describes. Copy both again."
        )
    return StoredModel(card["kind"], card, arrays)


def _full_card(model: StoredModel) -> dict[str, Any]:
    head = {"format": FORMAT_VERSION, "kind": model.kind, "cellecm": __version__}
    return head | model.card | {"arrays_digest": _arrays_digest(model.arrays)}


def _arrays_digest(arrays: Mapping[str, np.ndarray]) -> str:
    return digest_of({name: array_digest(array) for name, array in arrays.items()})


def _card_named(stem: str, folder: Path) -> Path | None:
    """Letter case is ignored, as the file systems of Windows and macOS ignore it."""
    cards = sorted(folder.glob("*.json"))
    return next((path for path in cards if path.stem.casefold() == stem.casefold()), None)


def _read_card(path: Path) -> dict[str, Any]:
    try:
        card = json.loads(path.read_bytes())
        newer, known = card["format"] > FORMAT_VERSION, card["kind"] in ("classifier", "survival")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not the card of a CellECM model.") from error
    if newer or not known:
        raise InputError(f"{path} was saved by a newer CellECM. Upgrade to use it.")
    return card
