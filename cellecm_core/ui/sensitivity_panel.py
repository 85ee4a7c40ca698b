"""Choosing a finding and seeing it under nearby settings, on the Tune page."""

import streamlit as st

from cellecm_core.analyses.sensitivity.check import Sensitivity
from cellecm_core.analyses.sensitivity.declaration import SENSITIVITY
from cellecm_core.analyses.sensitivity.figures import (
    contrasts_of,
    finding_name,
    findings,
    sensitivity_chart,
)
from cellecm_core.analyses.sensitivity.settings import SensitivitySettings
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.niches_page import stored_types
from cellecm_core.ui.reproduce import reproduce


def sensitivity_section(study: Study) -> None:
    settings = controls.current(SensitivitySettings, types=stored_types(study))
    result = job_result(SENSITIVITY, study, settings, "Try nearby settings")
    if result is None:
        st.caption(
            "This repeats your niches and interactions with each graph setting a little lower and "
            "a little higher. You then choose any finding and see whether it survives."
        )
        shared.graph_meanwhile(study, settings.graphs)
    else:
        _finding(result)
    reproduce(SENSITIVITY, settings, has_result=bool(result))


def _finding(result: Sensitivity) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        kinds = {"pair": "Interaction", "niche": "Niche proportion"}
        of_pairs = result.niches.empty or shared.switch("Kind of finding", kinds) == "pair"
        contrast = shared.contrast_picker(result.column, contrasts_of(result))
        if not (listed := findings(result, contrast, of_pairs=of_pairs)):
            st.info("There are too few subjects to test any finding.")
            return
        # Opens on the pair that was last clicked on the Interactions page.
        clicked = sorted(session.saved_study().read(controls.DISPLAY).get("pair", ()))
        first = next((n for n, one in enumerate(listed) if sorted(one.labels) == clicked), 0)
        named = page_style()
        finding = st.selectbox(
            "Finding",
            listed,
            first,
            format_func=lambda one: finding_name(named, one),
            label_visibility="collapsed",
        )
    show(lambda style: sensitivity_chart(result, style, finding), "sensitivity")
