"""The families `distance` and `fibre` in words, and on the tissue."""

from collections.abc import Callable, Sequence

from cellecm_core.analyses.features.family import Family, Key, Reading
from cellecm_core.analyses.matrix import views
from cellecm_core.analyses.matrix.boundaries import measure_distances
from cellecm_core.analyses.matrix.fibres import fibres_in
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView

_FIBRE_PHRASES = {
    "alignment": ("the alignment of {marker} fibres", ""),
    "density": ("the share of tissue with {marker} fibres", "%"),
    "thickness": ("the thickness of {marker} fibres", "µm"),
    "gap": ("the gap between {marker} fibres", "µm"),
    "parallel": ("the share of {marker} fibres that run along the edge of {target}", "%"),
    "perpendicular": ("the share of {marker} fibres that run across the edge of {target}", "%"),
}
_DISTANCE_PHRASES = {
    "in": "the relative preference of {label} for lying inside {target}",
    "near": "the relative preference of {label} for lying just outside {target}",
    "towards": "the relative preference of distant {label} for lying towards {target}",
    "nearest": "the distance (log2 ratio to chance) of {label} from the nearest {target}",
}


def _read_fibre(key: Key, name: Callable[[str], str]) -> Reading:
    phrase, unit = _FIBRE_PHRASES[key["measure"]]
    topics = (
        f"fibres of {key['marker']}",
        f"fibres at {key['target']}" if key["target"] else "fibres",
    )
    text = phrase.format(marker=key["marker"], target=name(key["target"]))
    return Reading(text, unit, topics, ("amount of matrix",))


def _read_distance(key: Key, name: Callable[[str], str]) -> Reading:
    label, target = key["label"], key["target"]
    if key["measure"] == "cover":
        phrase = f"the share of the edge of {name(target)} that {name(label)} covers"
        return Reading(phrase, "%", (f"cover of {target}",), ("amount of matrix",))
    phrase = _DISTANCE_PHRASES[key["measure"]].format(label=name(label), target=name(target))
    topics = [label, *[target] * (key["measure"] == "nearest")]
    return Reading(phrase, "", tuple(f"place of {one}" for one in topics))


def _draw_fibre(key: Key, style: Style, settings: Settings, rois: Sequence[str]) -> TissueView:
    study, marker = style.study, key["marker"]
    own = MatrixSettings.of(settings, fibre_markers=[marker], to=key["target"], to_nearest=False)
    fibres = fibres_in(study, own.fibres, rois)
    if not key["target"]:
        return views.fibre_view(fibres, style, marker, rois)
    return views.turn_view(
        measure_distances(study, own), fibres, style, marker, own.margin_um, rois
    )


def _draw_distance(key: Key, style: Style, settings: Settings, rois: Sequence[str]) -> TissueView:
    study, to_nearest = style.study, key["measure"] == "nearest"
    own = MatrixSettings.of(settings, to=key["target"], to_nearest=to_nearest)
    distances = measure_distances(study, own)
    if key["measure"] == "cover":
        return views.cover_view(distances, ecm_clusters(study, own), style, key["label"], rois)
    labels = [key["label"], *[key["target"]] * to_nearest]
    return views.band_view(distances, style, own.band_um, labels, rois)


MATRIX_FAMILIES = (
    Family("distance", "Distances", _read_distance, _draw_distance),
    Family("fibre", "Fibres", _read_fibre, _draw_fibre),
)
