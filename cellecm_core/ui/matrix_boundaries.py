"""The Matrix page's views of distances and of boundaries."""

from contextlib import suppress
from typing import cast

import streamlit as st

from cellecm_core.analyses.features.comparison import compare_conditions
from cellecm_core.analyses.matrix import charts, views
from cellecm_core.analyses.matrix.boundaries import Distances, measure_distances
from cellecm_core.analyses.matrix.features import matrix_features
from cellecm_core.analyses.matrix.fibres import shown_fibres
from cellecm_core.analyses.matrix.figures import usual_type
from cellecm_core.analyses.matrix.measure import boundary_features
from cellecm_core.analyses.matrix.profiles import Measure, profile, profile_measures, profile_table
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.analyses.matrix.targets import cluster_labels, default_label, target_labels
from cellecm_core.analyses.niches.communities import COMMUNITY_METHODS
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.plotting.style import Style
from cellecm_core.study import ECM_LABEL, Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.matrix_page import (
    TISSUE_HEIGHT,
    Places,
    contrast_in,
    fibre_controls,
    picker,
    show_measure,
    shown_rois,
    test_of,
)
from cellecm_core.ui.niches_page import niche_style, stored_types
from cellecm_core.ui.text import plain

_PLACES = {"in": "Inside", "near": "Just outside", "towards": "Farther out"}
_NEAREST = {"nearest": "Nearest"}
_PROFILES = {
    "density": "Cell density",
    "marker": "Marker in cells",
    "matrix": "ECM cluster",
    "intensity": "ECM marker",
}
_PROFILED = {"density": "Cell type", "matrix": "Cluster"}


def _target_controls(study: Study, *, may_be_nearest: bool) -> tuple[MatrixSettings, Style]:
    own = controls.current(MatrixSettings, to="", types=stored_types(study)).boundaries
    style, labels = page_style(), [default_label(study, own), *target_labels(study, own)]
    # Niches that take a job are offered once the Niches page has found them.
    with suppress(InputError):
        is_slow = own.niches.clustering in COMMUNITY_METHODS
        if niches := (fit_niches.cached if is_slow else fit_niches)(study, own):
            style, labels = niche_style(niches), [*labels, *niches.labels]
    to = controls.choice(MatrixSettings, "to", list(dict.fromkeys(labels)), format_func=style.name)
    of_cells = to not in cluster_labels(study, own)
    nearest = may_be_nearest and of_cells and controls.setting(MatrixSettings, "to_nearest")
    if of_cells and not nearest:
        controls.setting(MatrixSettings, "territory_um")
    changes = {"to": to, "to_nearest": nearest, "types": stored_types(study)}
    return MatrixSettings.of(controls.current(MatrixSettings), **changes), style


def _distances(study: Study, settings: MatrixSettings) -> Distances:
    with st.spinner("Measuring distances", show_time=True):
        return measure_distances(study, settings)


def _notes(study: Study, distances: Distances) -> None:
    for note in distances.notes(study):
        st.caption(f":material/info: {plain(note)}")


def distance_section(study: Study, places: Places) -> MatrixSettings:
    with places.sidebar:
        settings, style = _target_controls(study, may_be_nearest=True)
        settings = settings.but(band_um=controls.setting(MatrixSettings, "band_um"))
        offered = profile_measures(study)
        measure = picker("Profile of", "matrix_profile", offered, format_func=_PROFILES.get)
    distances = _distances(study, settings)
    rois = shown_rois(study, places, distances.fields)
    with st.spinner("Measuring the bands", show_time=True):
        profiles = profile(study, settings, cast(Measure, measure))
    labels = list(profiles.keys["label"].unique())
    with places.sidebar:
        first = usual_type(study, distances.label) if measure == "density" else ""
        label = picker(
            _PROFILED.get(measure, "Marker"),
            f"matrix_{measure}",
            labels,
            first,
            format_func=style.name,
        )
    picked = [label] * (measure == "density")
    show(
        lambda style: views.band_view(distances, style, settings.band_um, picked, rois),
        "bands",
        style=style,
        height=TISSUE_HEIGHT,
    )
    _notes(study, distances)
    table = profile_table(study, profiles.only(profiles.keys["label"] == label))
    left, right = st.columns([3, 2], gap="medium") if picked else (st.container(), None)
    if len(table):
        name = "the nearest " * distances.to_nearest + style.name(distances.label)
        with left:
            show(lambda style: charts.profile_chart(table, name, style), "profile", style=style)
    if right:
        with right:
            _placement(study, settings, label, places)
    return settings


def _placement(study: Study, settings: MatrixSettings, label: str, places: Places) -> None:
    """Where one cell type lies, against chance."""
    with st.spinner("Comparing with chance", show_time=True):
        features = matrix_features(study, settings)
    keys, own = features.keys, settings.boundaries
    measures = _NEAREST if own.to_nearest else _PLACES
    wanted = (keys["label"] == label) & (keys["target"] == own.to) & keys["measure"].isin(measures)
    if not wanted.any():
        st.caption(plain(f"{label} cannot be set against other cells here, so there is no test."))
        return
    comparison = compare_conditions(study, features.only(wanted))
    names = dict(zip(keys["feature"][wanted], keys["measure"][wanted].map(measures), strict=True))
    test_of(comparison, names, "placement", contrast_in(comparison, places))
    others = "the other cells" + f" that are not {own.to}" * (not ECM_LABEL.fullmatch(own.to))
    scale = "" if own.to_nearest else " A preference runs from -1 to 1."
    st.caption(plain(f"At 0, {label} lies as {others} do.{scale}"))


def boundary_section(study: Study, places: Places) -> MatrixSettings:
    with places.sidebar:
        settings, style = _target_controls(study, may_be_nearest=False)
        marker = fibre_controls(study)
        margin_um = controls.setting(MatrixSettings, "margin_um")
    settings = settings.but(fibre_markers=[marker], margin_um=margin_um)
    distances = _distances(study, settings)
    rois = shown_rois(study, places, distances.fields)
    fibres = shown_fibres(study, settings.fibres, rois)
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show(
            lambda style: views.turn_view(distances, fibres, style, marker, margin_um, rois),
            "turns",
            style=style,
            height=TISSUE_HEIGHT,
        )
    with right, st.spinner("Tracing fibres in the whole cohort", show_time=True):
        features = boundary_features(study, settings)
    features = features.only(features.weight.any(axis=1))
    _notes(study, distances)
    comparison = compare_conditions(study, features) if len(features.keys) else None
    contrast = contrast_in(comparison, places) if comparison else ("", "")
    with right:
        kinds = ("perpendicular", "parallel")
        names = {f"{marker} {kind} to {distances.label}": kind.title() for kind in kinds}
        if comparison and comparison.keys["feature"].isin(names).any():
            test_of(comparison, names, "turn_measure", contrast)
        else:
            st.info(plain(f"No ROI shows fibres of {marker} at this boundary."))
    covers = features.keys[features.keys["measure"] == "cover"].set_index("label")["feature"]
    if comparison and len(covers):
        with places.sidebar:
            label = picker(
                "Covering matrix", "matrix_cover", list(covers.index), format_func=style.name
            )
        clusters = ecm_clusters(study, settings)
        left, right = st.columns([3, 2], gap="medium")
        with left:
            show(
                lambda style: views.cover_view(distances, clusters, style, label, rois),
                "cover",
                style=style,
                height=TISSUE_HEIGHT,
            )
        with right:
            show_measure(comparison, covers[label], "cover-share", contrast)
    if comparison:
        shared.comparison_notes(comparison)
    return settings
