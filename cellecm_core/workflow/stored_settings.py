"""The settings and the names that the user gave a saved study."""

import inspect
from typing import Any, TypeVar

from cellecm_core.digests import digest_of
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.study import Study
from cellecm_core.workflow.settings import Settings
from cellecm_core.workflow.workspace import SavedStudy

S = TypeVar("S", bound=Settings)

SETTINGS = "settings"
# What is on screen (ROIs, layers), as opposed to what is computed.
DISPLAY = "display"
# The settings of each analysis as its page last showed a result.
LAST_SHOWN = "analyses"
NAMES = "names"


def stored_name(model: type[Settings], name: str) -> str:
    """Named after the class that declares the field: N_edge is one setting for all pages, while
    each analysis has its own `preset`.
    """
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    return f"{owner.__name__}.{name}"


def stored_settings(saved: SavedStudy, model: type[S], **changes: Any) -> S:
    return settings_from(saved.read(SETTINGS), model, **changes)


def settings_from(stored: dict[str, Any], model: type[S], **changes: Any) -> S:
    names = {name: stored_name(model, name) for name in model.model_fields}
    return model(**{name: stored[key] for name, key in names.items() if key in stored} | changes)


def cluster_names_key(study: Study, settings: ClusterSettings) -> str:
    """Names belong to one clustering: under other settings ECM-2 may be other matrix."""
    return f"ecm-{digest_of(study.digest('images'), ClusterSettings.of(settings).changed())}"


def cluster_names(saved: SavedStudy, study: Study, settings: ClusterSettings) -> dict[str, str]:
    return saved.read(NAMES).get(cluster_names_key(study, settings), {})
