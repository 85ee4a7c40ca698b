"""What a pack and a share both have to carry: every result that the sender saw, and the models."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cellecm_core.analyses import registry
from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine.atomic import write_json
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import Settings
from cellecm_core.models.store import list_models, load_model, save_model
from cellecm_core.study import Study
from cellecm_core.workspace.runs import RUN, keep_run
from cellecm_core.workspace.store import SavedStudy, Workspace
from cellecm_core.workspace.studies import open_saved
from cellecm_core.workspace.views import current_view, views_of

# Where settings name the card of an applied model.
_MODEL_KEYS = ("model", "predict.model")


def keep_shown_results(saved: SavedStudy) -> None:
    """A page also shows a slow result that is only in the cache, which stays behind."""
    whole = open_saved(saved)
    for view in (current_view(saved, "", ""), *views_of(saved).values()):
        for analysis, settings in view.analysis_settings():
            with suppress(InputError, OSError):
                _keep(saved, analysis, view.study_in(whole), settings)


def models_of(study: Study, workspace: Workspace) -> list[Path]:
    """The cards of the user's models that were trained on this study's cells."""
    own = [entry.path for entry in list_models(home=workspace.root) if not entry.shipped]
    trained_on = {card: json.loads(card.read_bytes()).get("data_digest", {}) for card in own}
    return [card for card in own if trained_on[card].get("cells") == study.digest("cells")]


def applied_models(saved: SavedStudy, workspace: Workspace) -> list[Path]:
    """The cards of those of the workspace's models that the study's runs and settings name."""
    texts = "".join(file.read_text("utf-8", "replace") for file in settings_files(saved))
    cards = (entry.path for entry in list_models(home=workspace.root))
    return [card for card in cards if json.dumps(str(card), ensure_ascii=False) in texts]


def receive_models(cards: Iterable[Path], saved: SavedStudy, workspace: Workspace) -> None:
    """Adds them to the workspace, replacing none, and points the study's runs at them."""
    arrived = {entry.path.name: entry.path for entry in list_models() if entry.shipped}
    for card in cards:
        model = load_model(card, workspace.root)
        try:
            arrived[card.name] = save_model(model, card.stem, workspace.root)
        except InputError:  # The name is taken by another model.
            name = f"{card.stem[:50]}-{model.digest[:6]}"
            arrived[card.name] = save_model(model, name, workspace.root)
    with suppress(InputError):
        open_saved(saved)  # Migrates its runs before any edit can hide what they were made from.
    with saved.locked():
        for file in settings_files(saved):
            with suppress(ValueError):
                stored = json.loads(file.read_bytes())
                if (changed := with_models_at(stored, arrived, workspace.models)) != stored:
                    write_json(file, changed)


def settings_files(saved: SavedStudy) -> list[Path]:
    names = ("settings.json", "analyses.json", "views.json", RUN)
    return [file for file in saved.own_files() if file.name in names]


def with_models_at(value: Any, cards: Mapping[str, Path], own: Path | None = None) -> Any:
    """Each path of a model, unless it is in the `own` folder, becomes that in `cards` or a name."""
    if not isinstance(value, dict):
        return value
    changed = {key: with_models_at(one, cards, own) for key, one in value.items()}
    for key in _MODEL_KEYS:
        if isinstance(path := value.get(key), str) and Path(path).parent != own:
            name = re.split(r"[\\/]", path)[-1]
            changed[key] = str(cards.get(name, name))
    return changed


def _keep(saved: SavedStudy, analysis: Analysis[Any, Any], study: Study, given: Settings) -> None:
    study, settings = study.bind(analysis.settings_type, given, {})
    for one in registry.analyses():
        if one.step in analysis.step.lineage(study, settings):
            own = one.settings_type.of(settings)
            result = None if one.is_quick(study, own) else one.step.cached(study, own)
            if result is not None:
                keep_run(saved, one, study, own, result)
