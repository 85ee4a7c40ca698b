"""Choosing a finding and seeing it under nearby settings, on the Tune page."""

import pandas as pd
import streamlit as st

from cellecm_core.analysis.roi_graphs import check_size
from cellecm_core.analysis.sensitivity import BASELINE, Sensitivity, check_sensitivity
from cellecm_core.analysis.settings import SensitivitySettings
from cellecm_core.figures.sensitivity import sensitivity_chart
from cellecm_core.figures.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.niches_page import stored_types


def sensitivity_section(study: Study, by: str) -> None:
    settings = controls.current(SensitivitySettings, by=by, types=stored_types(study))
    check_size(study, settings)
    result = job_result(check_sensitivity, study, settings, "Try nearby settings")
    if result is None:
        st.caption(
            "This repeats your niches and interactions with each graph setting a little lower and "
            "a little higher. You then choose any finding and see whether it survives."
        )
        shared.graph_meanwhile(study, settings)
    else:
        _finding(result)


def _finding(result: Sensitivity) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        kinds = {"pair": "Interaction", "niche": "Niche proportion"}
        is_pair = result.niches.empty or shared.switch("Kind of finding", kinds) == "pair"
        table = result.interactions if is_pair else result.niches
        columns = ["from_label", "to_label"] if is_pair else ["niche"]
        columns += ["reference", "condition"]
        current = table[table["variant"] == BASELINE].dropna(subset="p")
        if current.empty:
            st.info("There are too few subjects to test any finding.")
            return
        current = current.assign(size=-current["effect"].abs()).sort_values(["q", "size"])
        findings = list(current[columns].itertuples(index=False, name=None))
        # Opens on the pair that was last clicked on the Interactions page.
        clicked = tuple(session.saved_study().read(controls.DISPLAY).get("pair", ()))
        first = next((place for place, one in enumerate(findings) if one[:2] == clicked), 0)
        named = page_style()
        finding = st.selectbox(
            "Finding",
            findings,
            first,
            format_func=lambda one: _title(one, named),
            label_visibility="collapsed",
        )
    rows = table[(table[columns] == finding).all(axis=1)].set_index("variant")
    rows = rows.reindex(pd.Index(result.variants, name="variant")).reset_index()
    unit = "log₂ (observed / expected)" if is_pair else "niche proportion"
    unit = f"Difference in {unit}" if result.column else f"Mean {unit}"
    show(lambda style: sensitivity_chart(rows, _title(finding, style), unit), "sensitivity")


def _title(finding: tuple[str, ...], style: Style) -> str:
    *labels, reference, condition = finding
    contrast = f", {condition} against {reference}" if condition else ""
    return " → ".join(map(style.name, labels)) + contrast
