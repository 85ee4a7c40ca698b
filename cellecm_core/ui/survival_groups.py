"""Choosing what divides the patients, and drawing their Kaplan-Meier curves."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from cellecm_core.analysis.interactions import measure_interactions
from cellecm_core.analysis.niches import find_niches
from cellecm_core.figures.style import Style
from cellecm_core.figures.survival_curves import grouped_chart
from cellecm_core.study import Study
from cellecm_core.survival import groupings
from cellecm_core.survival.clinical import MOST_LEVELS
from cellecm_core.survival.outcomes import Outcomes
from cellecm_core.survival.settings import CurveSettings
from cellecm_core.survival.sheet import is_numeric, levels, split_at_column
from cellecm_core.ui import controls
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.niches_page import niche_style
from cellecm_core.ui.reproduce import on_screen

_KINDS = {
    "column": "Clinical",
    "share": "Cell type",
    "niche": "Niche",
    "interaction": "Interaction",
}


def curves_section(
    study: Study, outcomes: Outcomes, columns: dict[str, pd.Series]
) -> CurveSettings:
    kind = st.segmented_control(
        "Group by",
        list(_KINDS),
        format_func=_KINDS.__getitem__,
        required=True,
        label_visibility="collapsed",
        **controls.remembered("survival_kind", "column", _KINDS.__contains__),
    )
    row, style = st.container(horizontal=True), page_style()
    settings = controls.current(CurveSettings, **dict(outcomes.settings))
    if kind == "niche":
        with st.spinner("Finding niches, with the Niches page's settings."):
            niches = find_niches(study, settings, by="")
        style = niche_style(niches)
        name = _pick(row, "Niche", niches.labels, style)
        by = f"niche:{name}"
    elif kind == "interaction":
        with st.spinner("Measuring interactions, with the Interactions page's settings."):
            found = measure_interactions(study, settings, by="")
        commonest = [*study.cells["cell_type"].value_counts().index, found.labels[-1]]
        pair = _pick(row, "From", found.labels, style, default=commonest[1]) + ">"
        pair += _pick(row, "To", found.labels, style, default=commonest[0])
        by = f"interaction:{pair}"
    else:
        by = (
            "share:" + _pick(row, "Cell type", study.cell_types, style)
            if kind == "share"
            else _pick_column(row, columns, settings)
        )
    grouped = groupings.survival_curves(study, settings, by=by)
    if by != settings.by:
        controls.store(CurveSettings, by=by)
    if pd.api.types.is_numeric_dtype(grouped.patients["value"]):
        with row:
            controls.setting(CurveSettings, "split", label_visibility="collapsed", width=130)
    show(lambda style: grouped_chart(grouped, style), "kaplan-meier", style=style)
    on_screen("survival_curves", grouped.settings)
    return grouped.settings


def _pick(row: Any, label: str, among: Sequence[str], style: Style, default: str = "") -> str:
    return row.selectbox(
        label,
        among,
        format_func=style.name,
        label_visibility="collapsed",
        **controls.remembered(f"survival_{label}", default or among[0], among.__contains__),
    )


def _pick_column(row: Any, columns: dict[str, pd.Series], settings: CurveSettings) -> str:
    outcome = settings.time, split_at_column(settings.event, columns)[0]
    among = [""] + [
        name
        for name, values in columns.items()
        if name not in outcome and (is_numeric(values) or len(levels(values)) <= MOST_LEVELS)
    ]
    unsplit = "Early or late stage" if settings.stage else "All patients"
    return row.selectbox(
        "Clinical column",
        among,
        format_func=lambda name: name or unsplit,
        label_visibility="collapsed",
        **controls.remembered("survival_column", "", among.__contains__),
    )
