"""The Discover page's sidebar: the question, and how features are measured."""

from functools import partial

import streamlit as st

from cellecm_core.analyses.discover.settings import DiscoverSettings
from cellecm_core.analyses.features.gather import families
from cellecm_core.analyses.markers.measure import measured_markers
from cellecm_core.analyses.survival.suggestions import endpoints, time_columns
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.ui import controls, session, survival_controls
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.niches_page import stored_types
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import DISPLAY, SETTINGS

_GROUPS, _NUMBER, _OUTCOME = "Groups", "A number", "An outcome"
_ASKS_OUTCOME, _BY = "discover_outcome", "design.by"


def discover_controls(study: Study) -> DiscoverSettings | None:
    """None while the outcome is yet to be named."""
    is_outcome = _question(study)
    if is_outcome:
        survival_controls.outcome_controls(study.design)
    with st.expander("Features"):
        titles = {name: family.title for name, family in families().items()}
        controls.choices(DiscoverSettings, "families", list(titles), format_func=titles.get)
        if measured_markers(study):
            names = {"level": "Mean level", "positive": "Positive share"}
            controls.setting(DiscoverSettings, "marker_measure", format_func=names.get)
        controls.setting(DiscoverSettings, "k", label="Niches (K)")
    graph_settings_expander(study)
    settings = controls.current(DiscoverSettings, types=stored_types(study))
    chosen = settings.outcomes
    if not is_outcome:
        defaults = type(chosen)(covariates=chosen.covariates)
        return settings.but(**defaults.flat())
    if not (chosen.time and chosen.event) or chosen.event.endswith("="):
        return None
    return settings.but(by="", stage="" if chosen.stage.endswith("=") else chosen.stage)


def _question(study: Study) -> bool:
    """Groups and numbers set the comparison that all pages share. Returns whether it is outcome."""
    design = study.design
    numbers = design.quantities
    columns = {_GROUPS: [one for one in design.groupings if one not in numbers], _NUMBER: numbers}
    has_times = bool(time_columns(design.subject_columns))
    kinds = [kind for kind in columns if columns[kind]] + [_OUTCOME] * has_times
    if not kinds:
        return False
    asked = session.saved_study().read(DISPLAY).get(_ASKS_OUTCOME, _has_only_outcome(study))
    kind = _OUTCOME if asked and has_times else _NUMBER if design.is_trend else _GROUPS

    def ask(saved: SavedStudy, wanted: str) -> None:
        saved.update(DISPLAY, {_ASKS_OUTCOME: wanted == _OUTCOME})
        if wanted != _OUTCOME and design.by not in columns[wanted]:
            saved.update(SETTINGS, {_BY: columns[wanted][0]})

    switch = partial(st.radio, "Test every feature against", kinds)
    if kinds != [kind] or kind == _OUTCOME:
        controls.bound(switch, "question", kind if kind in kinds else None, ask)
    if kind != _OUTCOME and design.by in columns[kind]:
        controls.bound(
            partial(st.selectbox, DesignSettings.model_fields["by"].title, columns[kind]),
            "discover-by",
            design.by,
            lambda saved, name: saved.update(SETTINGS, {_BY: name}),
        )
    st.caption("The filter, the reference and the covariates are in the menus at the top.")
    return kind == _OUTCOME


def _has_only_outcome(study: Study) -> bool:
    """Whether the sheet names just one outcome, and the user has chosen no comparison."""
    return not study.choices.by and len(endpoints(study.design.subject_columns)) == 1
