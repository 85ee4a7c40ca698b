"""Choosing what divides the patients, and drawing their Kaplan-Meier curves."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from cellecm_core.analyses.discover.find import discover
from cellecm_core.analyses.features.gather import all_features
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.analyses.survival import groupings
from cellecm_core.analyses.survival.curve_figures import grouped_chart
from cellecm_core.analyses.survival.declaration import CURVES
from cellecm_core.analyses.survival.outcomes import Outcomes
from cellecm_core.analyses.survival.settings import CurveSettings, OutcomeSettings
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.study.columns import MOST_LEVELS
from cellecm_core.study.design import Design
from cellecm_core.ui import controls
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.niches_page import niche_style, stored_types
from cellecm_core.ui.reproduce import on_screen

_KINDS = {
    "column": "Clinical",
    "share": "Cell type",
    "niche": "Niche",
    "interaction": "Interaction",
    "feature": "Any feature",
}


def curves_section(study: Study, outcomes: Outcomes) -> CurveSettings:
    kind = st.segmented_control(
        "Group by",
        list(_KINDS),
        format_func=_KINDS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **controls.remembered("survival_kind", "column", _KINDS.__contains__),
    )
    row, style = st.container(horizontal=True), page_style()
    settings = controls.current(
        CurveSettings, types=stored_types(study), **outcomes.settings.flat()
    )
    if kind == "niche":
        with st.spinner("Finding niches, with the Niches page's settings."):
            niches = fit_niches(study, settings)
        style = niche_style(niches)
        name = _pick(row, "Niche", niches.labels, style)
        by = f"niche:{name}"
    elif kind == "interaction":
        with st.spinner("Measuring the features."):
            keys = all_features(study, settings).keys
        labels = list(keys["from_label"][keys["family"] == "contact"].unique())
        commonest = [*study.cells["cell_type"].value_counts().index, labels[-1]]
        pair = _pick(row, "From", labels, style, default=commonest[1]) + ">"
        pair += _pick(row, "To", labels, style, default=commonest[0])
        by = f"interaction:{pair}"
    elif kind == "feature":
        with st.spinner("Screening all features."):
            screen = discover(study, settings)
        clearest_first = dict.fromkeys(
            [*screen.findings["feature"], *screen.features.keys["feature"]]
        )
        by = "feature:" + _pick(row, "Feature", list(clearest_first), style)
    else:
        by = (
            "share:" + _pick(row, "Cell type", [*study.cell_types, *study.type_groups], style)
            if kind == "share"
            else _pick_column(row, study.design, settings.outcomes)
        )
    grouped = groupings.survival_curves(study, settings, by=by)
    if by != settings.by:
        controls.store(CurveSettings, by=by)
    if pd.api.types.is_numeric_dtype(grouped.patients["value"]):
        with row:
            controls.setting(CurveSettings, "split", label_visibility="collapsed", width=130)
    show(lambda style: grouped_chart(grouped, style), "kaplan-meier", style=style)
    on_screen(CURVES, grouped.settings)
    return grouped.settings


def _pick(row: Any, label: str, among: Sequence[str], style: Style, default: str = "") -> str:
    return row.selectbox(
        label,
        among,
        format_func=style.name,
        label_visibility="collapsed",
        **controls.remembered(f"survival_{label}", default or among[0], among.__contains__),
    )


def _pick_column(row: Any, design: Design, settings: OutcomeSettings) -> str:
    outcome = settings.time, design.split_choice(settings.event)[0]
    among = [""] + [
        name
        for name, values in design.subject_columns.items()
        if name not in outcome and (values.kind == "number" or len(values.levels) <= MOST_LEVELS)
    ]
    unsplit = "Early or late stage" if settings.stage else "All patients"
    # The comparison at the top of the page; the stage goes before one that nobody chose.
    is_compared = design.by in among and (design.choices.by or not settings.stage)
    return row.selectbox(
        "Clinical column",
        among,
        format_func=lambda name: name or unsplit,
        label_visibility="collapsed",
        **controls.remembered(
            "survival_column", design.by if is_compared else "", among.__contains__
        ),
    )
