"""The settings and the names that the user gave a saved study."""

from collections.abc import Mapping
from typing import Any, TypeVar

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.settings import Settings
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.graph.settings import ClusterSettings, GraphSettings
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.workspace.store import SavedStudy

S = TypeVar("S", bound=Settings)

SETTINGS = "settings"
# What is on screen (ROIs, layers), as opposed to what is computed.
DISPLAY = "display"
# The settings of each analysis as its page last showed a result.
LAST_SHOWN = "analyses"
NAMES = "names"
# The setting that only the user turns off: no view or run restores it.
CODED = "report.codes"
_FIRST_DEFAULTS = {
    "patch_size_um": 5.0,
    "k_ecm": 4,
    "scaling": "percentile",
    "background": "auto",
    "seed": 0,
}


def stored_settings(saved: SavedStudy, model: type[S], **changes: Any) -> S:
    return model.from_ids(saved.read(SETTINGS), **changes)


def cohort_choices(settings: Mapping[str, Any]) -> DesignSettings:
    """The filter, comparison and covariates among stored settings."""
    return DesignSettings.from_ids(settings)


def note_shown(saved: SavedStudy, analysis_id: str, settings: Settings) -> None:
    """Remembers the settings of an analysis as its page showed it, for the full report."""
    if saved.read(LAST_SHOWN).get(analysis_id) != settings.as_json():
        saved.update(LAST_SHOWN, {analysis_id: settings.as_json()})


def following(shown: S, settings: Mapping[str, Any]) -> S:
    """An analysis's last shown settings, on the graph and comparison of these stored ones."""
    shared = GraphSettings.from_ids(settings).by_id() | cohort_choices(settings).by_id()
    return shown.from_ids(shown.by_id() | shared)


def cluster_names_key(study: Study, settings: ClusterSettings) -> str:
    """Names belong to one clustering: under other settings ECM-2 may be other matrix."""
    if settings.k_ecm == "auto" and study.has_ecm:
        settings = settings.but(k_ecm=ecm_clusters(study, settings).k)
    return _names_key(study, settings)


def cluster_names(saved: SavedStudy, study: Study, settings: ClusterSettings) -> dict[str, str]:
    # Format 1 stored names under `auto` itself.
    names, keys = saved.read(NAMES), (_names_key, cluster_names_key)
    found = (names.get(key(study, settings), {}) for key in keys if names)
    return {label: name for own in found for label, name in own.items()}


def study_style(study: Study, settings: Settings, saved: SavedStudy | None) -> Style:
    """With the names that the user gave the ECM clusters of these settings."""
    names = cluster_names(saved, study, GraphSettings.of(settings)) if saved else {}
    return Style(study, names)


def named_for(result: object, style: Style, saved: SavedStudy | None) -> Style:
    """With the names that the user gave a result's own labels, such as niches."""
    key = getattr(result, "names_key", "")
    return style.with_names(saved.read(NAMES).get(key, {})) if saved and key else style


def _names_key(study: Study, settings: ClusterSettings) -> str:
    """It leaves out each setting at its first default, so that a new default loses no name."""
    first = ClusterSettings.recorded(_FIRST_DEFAULTS).as_json()
    values = ClusterSettings.of(settings).as_json()
    own = {name: value for name, value in values.items() if value != first[name]}
    # Leaving out a fold keeps the names. Within the tumour alone, ECM-2 may be other matrix.
    if classes := [*study.choices.region, *study.choices.compare_regions]:
        own["regions"] = classes
    return f"ecm-{digest_of(study.digest('images'), own)}"
