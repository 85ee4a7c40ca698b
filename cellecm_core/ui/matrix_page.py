"""The Matrix page's views of fibres and of amounts, and what all its views share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cellecm_core.analyses.features.comparison import Comparison, compare_conditions
from cellecm_core.analyses.features.figures import illustrating_rois
from cellecm_core.analyses.features.gather import family_of, reading
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.matrix import charts, views
from cellecm_core.analyses.matrix.features import FIBRE_MEASURES, fibre_features
from cellecm_core.analyses.matrix.fibres import TOO_COARSE, fibre_table, shown_fibres
from cellecm_core.analyses.matrix.figures import amount_features
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.analyses.matrix.targets import cluster_labels, target_labels
from cellecm_core.engine.errors import counted
from cellecm_core.study import Study
from cellecm_core.study.names import simple
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.graph_controls import roi_picker
from cellecm_core.ui.niches_page import stored_types
from cellecm_core.ui.text import plain

TISSUE_HEIGHT = 520
_COLLAGEN_I = ("collageni", "collagen1", "coli", "col1", "col1a1", "collagentypei", "collagen")


class Places(NamedTuple):
    """For a view's controls: the bar above the picture, and the sidebar."""

    bar: DeltaGenerator
    sidebar: DeltaGenerator


def picker(label: str, name: str, options: Sequence[str], first: str = "", **more: Any) -> str:
    """A select box that is remembered under `name`."""
    arguments = controls.remembered(name, first or options[0], options.__contains__)
    return st.selectbox(label, options, **arguments, **more)


def _current(study: Study) -> MatrixSettings:
    """Less a target that the study or its clusters have lost since it was chosen."""
    settings = controls.current(MatrixSettings, types=stored_types(study))
    own = settings.boundaries
    return settings.but(to="") if own.to and own.to not in target_labels(study, own) else settings


def fibre_controls(study: Study) -> str:
    """Draws the marker and the scale, and returns the marker."""
    names = list(dict.fromkeys([*study.ecm_markers, *study.channels]))
    first = next((name for name in names if simple(name) in _COLLAGEN_I), "")
    marker = picker("Fibre marker", "matrix_marker", names, first)
    controls.setting(MatrixSettings, "fibre_scale_um")
    return marker


def shown_rois(study: Study, places: Places, showing: Iterable[str] = ()) -> list[str]:
    """Until the user picks an ROI, the first of those `showing` what is measured."""
    with places.bar:
        return roi_picker(study, at_first=next(iter(showing), ""))


def test_of(
    comparison: Comparison, features: Mapping[str, str], name: str, contrast: Contrast
) -> None:
    """The subjects' values of one of `features`, which maps their names to labels."""
    there = set(comparison.keys["feature"])
    if offered := {feature: text for feature, text in features.items() if feature in there}:
        # Remembered by label, which stays the same from one marker to the next.
        by_text = {text: feature for feature, text in offered.items()}
        chart = st.container()
        feature = by_text[shared.switch(name, {text: plain(text) for text in by_text})]
        with chart:
            show_measure(comparison, feature, name, contrast)


def show_measure(comparison: Comparison, feature: str, key: str, contrast: Contrast) -> None:
    (own,) = comparison.keys[comparison.keys["feature"] == feature].to_dict("records")
    show(
        lambda style: charts.measure_chart(
            comparison, feature, reading(own, style), style, contrast
        ),
        key,
    )


def contrast_in(comparison: Comparison, places: Places) -> Contrast:
    with places.sidebar:
        if len(comparison.conditions) > 2:
            st.caption("Conditions tested")
        return shared.contrast_picker(comparison.column, comparison.contrasts)


def fibre_section(study: Study, places: Places) -> MatrixSettings:
    with places.sidebar:
        marker = fibre_controls(study)
    settings = _current(study).but(fibre_markers=[marker])
    rois = shown_rois(study, places)
    # Only the ROIs on screen are traced before the picture goes out; the cohort follows below.
    fibres = shown_fibres(study, settings.fibres, rois)
    show(
        lambda style: views.fibre_view(fibres, style, marker, rois), "fibres", height=TISSUE_HEIGHT
    )
    for row in fibres.table[fibres.table["roi"].isin(rois)].itertuples():
        if row.note:
            remedy = " Raise the Fibre scale." * (row.note == TOO_COARSE)
            st.info(plain(f"{row.roi}: {row.note}.{remedy}"), icon=":material/info:")
    with st.spinner("Tracing fibres in the whole cohort", show_time=True):
        table = fibre_table(study, settings)
    showing = int(table["alignment"].notna().sum())
    places.sidebar.caption(
        plain(f"{marker} shows fibres in {showing} of {counted(len(table), 'ROI')} at this scale.")
    )
    if showing:
        comparison = compare_conditions(study, fibre_features(study, table))
        left, right = st.columns(2, gap="large")
        with left:
            show(lambda style: charts.rose_chart(fibres, style, marker, rois), "rose")
        with right:
            names = {f"{marker} fibre {measure}": measure.title() for measure in FIBRE_MEASURES}
            test_of(comparison, names, "fibre_measure", contrast_in(comparison, places))
        shared.comparison_notes(comparison)
    show(lambda style: charts.fibre_numbers(table, style), "fibre-numbers")
    return settings


def amount_section(study: Study, places: Places) -> MatrixSettings:
    settings, style = _current(study), page_style()
    with st.spinner("Reading the images", show_time=True):
        features = amount_features(study, settings)
    comparison = compare_conditions(study, features)
    labels = cluster_labels(study, settings.boundaries)
    show(lambda style: charts.area_chart(comparison, labels, style), "matrix-areas")
    keys = {key["feature"]: key for key in comparison.keys.to_dict("records")}

    def name_of(feature: str) -> str:
        return f"{style.name(label)} area" if (label := keys[feature]["label"]) else feature

    with places.sidebar:
        feature = picker("Amount to test", "matrix_amount", list(keys), format_func=name_of)
    contrast = contrast_in(comparison, places)
    left, right = st.columns([2, 3], gap="large")
    with left:
        show_measure(comparison, feature, "matrix-amount", contrast)
    with right:
        draw, row = family_of(keys[feature]).draw, list(keys).index(feature)
        rois = illustrating_rois(features, row, style, comparison.column, contrast)
        show(
            lambda style: replace(
                draw(keys[feature], style, settings, rois), title=name_of(feature)
            ),
            "matrix-tissue",
            height=330,
        )
    shared.comparison_notes(comparison)
    show(lambda style: charts.intensity_chart(comparison, style), "matrix-intensities")
    return settings
