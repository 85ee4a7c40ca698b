"""The parts of the Interactions page."""

import streamlit as st

from cellecm_core.analyses.features.figures import Contrast
from cellecm_core.analyses.interactions import figures, heatmaps
from cellecm_core.analyses.interactions.measure import Interactions
from cellecm_core.analyses.interactions.settings import InteractionSettings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.graph_controls import graph_settings_expander, roi_picker
from cellecm_core.workspace.store import SavedStudy

_PERMUTATIONS = (100, 200, 500, 1000, 2000, 5000, 10_000)


def interaction_controls(study: Study) -> InteractionSettings:

    if controls.setting(InteractionSettings, "method") == "patch":
        controls.setting(InteractionSettings, "min_neighbours")
    if study.has_ecm and controls.setting(InteractionSettings, "null") == "shuffle":
        st.warning("Where cell types come in clumps, shuffling calls many pairs that are chance.")
    controls.choice(InteractionSettings, "permutations", _PERMUTATIONS, st.select_slider)
    graph_settings_expander(study)
    return controls.current(InteractionSettings)


def chosen_pair(result: Interactions, block: str, contrast: Contrast) -> heatmaps.Pair:
    """The pair that was clicked last, if it lies in the block; else the block's strongest."""
    sources, targets = heatmaps.block_labels(result, block)
    source, target = session.saved_study().read(controls.DISPLAY).get("pair", ("", ""))
    if source in sources and target in targets:
        return source, target
    return figures.strongest_pair(result, block, contrast)


def interaction_panels(study: Study, result: Interactions) -> None:
    views = {"difference": "Difference"} if result.comparison.column else {}
    views |= {"sums": "By condition" if views else "All ROIs", "rois": "By ROI"}
    with st.container(horizontal=True, vertical_alignment="center"):
        view = shared.switch("Heatmap", views)
        block = shared.switch("Pairs", heatmaps.blocks_of(result))
        contrast = shared.contrast_picker(result.comparison)
        rois = roi_picker(study) if view == "rois" else []
    pair = chosen_pair(result, block, contrast)

    def heatmap(style: Style) -> Chart:
        if view == "difference":
            return heatmaps.difference_heatmap(result, style, block, contrast, pair)
        if view == "sums":
            return heatmaps.condition_heatmaps(result, style, block, pair)
        return heatmaps.roi_heatmaps(result, style, block, rois, pair)

    sides = heatmaps.block_labels(result, block)
    if cell := shared.clicked_cell(heatmap, "interactions"):
        _choose(session.saved_study(), sides[0][cell[0]], sides[1][cell[1]])
        st.rerun()

    values, tissue = st.columns([1, 2], gap="medium")
    with values:
        show(lambda style: figures.pair_chart(result, style, pair, contrast), "pair")
        _pair_boxes(sides, pair)
    with tissue:
        picture = st.container()
        if not rois:
            with st.container(horizontal=True, vertical_alignment="center"):
                rois = shared.own_rois(study)
        rois = rois or figures.typical_pair_rois(result, Style(study), pair, contrast)
        with picture:
            show(lambda style: figures.pair_view(result, style, pair, rois), "contacts", height=420)
    shared.comparison_notes(result.comparison)


def _choose(saved: SavedStudy, source: str, target: str) -> None:
    saved.update(controls.DISPLAY, {"pair": [source, target]})


def _pair_boxes(sides: tuple[tuple[str, ...], ...], pair: heatmaps.Pair) -> None:
    """The keyboard's way to what a click on the heatmap does."""
    keys, style = [session.key(f"pair-{end}") for end in ("from", "to")], page_style()
    st.caption("Click a cell of the heatmap, or choose a pair here.")
    with st.container(horizontal=True):
        for title, labels, label, key in zip(("From", "To"), sides, pair, keys, strict=True):
            st.session_state[key] = label
            st.selectbox(
                title,
                labels,
                key=key,
                format_func=style.name,
                label_visibility="collapsed",
                on_change=session.editing(
                    lambda saved: _choose(saved, *(st.session_state[key] for key in keys))
                ),
            )
