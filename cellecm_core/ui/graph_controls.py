"""The graph's sliders and the ROI picker, which several pages share."""

from typing import Any

import streamlit as st

from cellecm_core.graph.settings import MOST_CLUSTERS, GraphSettings
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import roi_title
from cellecm_core.study import Study
from cellecm_core.ui import controls
from cellecm_core.ui.text import plain

_MEANINGS = {
    "patch_size_um": "patch size",
    "k_ecm": "matrix clusters",
    "n_edge": "neighbours",
    "dmax_cc_um": "cell to cell",
    "dmax_ce_um": "cell to matrix",
    "dmax_ee_um": "matrix to matrix",
}


def _named(name: str) -> dict[str, Any]:
    """The paper's symbol for a setting, and what it stands for."""
    symbol = GraphSettings.model_fields[name].title
    return {"model": GraphSettings, "name": name, "label": plain(f"{symbol} · {_MEANINGS[name]}")}


def graph_sliders(study: Study) -> GraphSettings:
    now = controls.current(GraphSettings)
    if study.has_ecm:
        controls.setting(**_named("patch_size_um"), max_value=max(25.0, now.patch_size_um))
        counts = ["auto", *range(2, MOST_CLUSTERS + 1)]
        controls.choice(**_named("k_ecm"), among=counts, widget=st.select_slider)
    controls.setting(**_named("n_edge"))
    controls.setting(**_named("dmax_cc_um"), max_value=max(60.0, now.dmax_cc_um))
    if study.has_ecm:
        controls.setting(**_named("dmax_ce_um"), max_value=max(50.0, now.dmax_ce_um))
        own = {now.dmax_ee_um} if isinstance(now.dmax_ee_um, float) else set()
        controls.choice(
            **_named("dmax_ee_um"),
            among=["auto", *sorted({*map(float, range(51)), *own}), "none"],
            widget=st.select_slider,
            format_func=lambda cap: cap if isinstance(cap, str) else f"{cap:g} µm",
        )
    return controls.current(GraphSettings)


def graph_settings_expander(study: Study) -> GraphSettings:
    """For pages that build on the graph. These are the Graph page's own settings."""
    with st.expander("Graph settings"):
        return graph_sliders(study)


def roi_picker(study: Study, *, second: bool = True, at_first: str = "") -> list[str]:
    """One ROI, or two side by side. The user's choice is shared by all pages."""
    style = Style(study)
    titles = {roi: roi_title(roi, style) for roi in study.rois}
    first = st.selectbox(
        "ROI",
        study.rois,
        format_func=titles.__getitem__,
        label_visibility="collapsed",
        **controls.remembered("roi", at_first or study.rois[0], titles.__contains__),
    )
    if not second or len(study.rois) < 2:
        return [first]
    other = st.selectbox(
        "Second ROI",
        ["", *study.rois],
        format_func=lambda roi: titles.get(roi, "Compare with…"),
        label_visibility="collapsed",
        **controls.remembered("second_roi", "", titles.__contains__),
    )
    return [first, other] if other else [first]
