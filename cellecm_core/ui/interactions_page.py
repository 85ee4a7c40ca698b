"""The parts of the Interactions page."""

from functools import partial

import streamlit as st

from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.features.legends import tests_table
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.interactions import figures, heatmaps
from cellecm_core.analyses.interactions.contacts import PAIR
from cellecm_core.analyses.interactions.measure import Interactions, Pair
from cellecm_core.analyses.interactions.settings import InteractionSettings
from cellecm_core.io.results import csv_bytes
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.graph_controls import graph_settings_expander, roi_picker
from cellecm_core.workspace.store import SavedStudy

_PERMUTATIONS = (100, 200, 500, 1000, 2000, 5000, 10_000)
_MOST_BESIDE_THE_LIST = 32
_CHANCES = {
    "compartments": "Given compartments",
    "roi": "Whole ROI, pooled",
    "roi-mean": "Whole ROI, averaged",
}
_WAYS = {
    "classic": "Mean neighbours (classic)",
    "histocat": "Where any (histoCAT)",
    "patch": "Share with enough (patch)",
    "shift": "Shift the cells",
    "shuffle": "Shuffle their types",
}


def interaction_controls(study: Study) -> InteractionSettings:
    chance = controls.setting(InteractionSettings, "chance", format_func=_CHANCES.__getitem__)
    unaffected = ", which Difference does not use" * (chance == "compartments")
    st.caption(f"The test within each ROI{unaffected}:")
    if controls.setting(InteractionSettings, "method", format_func=_WAYS.get) == "patch":
        controls.setting(InteractionSettings, "min_neighbours")
    null = study.has_ecm and controls.setting(InteractionSettings, "null", format_func=_WAYS.get)
    if null == "shuffle":
        st.warning("Where cell types come in clumps, shuffling calls many pairs that are chance.")
    controls.choice(InteractionSettings, "permutations", _PERMUTATIONS, st.select_slider)
    graph_settings_expander(study)
    return controls.current(InteractionSettings)


def chosen_pair(result: Interactions, block: str, contrast: Contrast) -> Pair:
    """The pair that was clicked last, if it lies in the block; else the block's strongest."""
    sources, targets = heatmaps.block_labels(result, block)
    source, target = session.saved_study().read(controls.DISPLAY).get("pair", ("", ""))
    offered = heatmaps.block_tests(result, block, contrast)[list(PAIR)].to_numpy().tolist()
    if (source in sources and target in targets) or [source, target] in offered:
        return source, target
    return figures.strongest_pair(result, block, contrast)


def interaction_panels(study: Study, result: Interactions) -> None:
    views = {"difference": "Difference"} if result.comparison.column else {}
    views |= {"sums": "By condition" if views else "All ROIs", "rois": "By ROI"}
    with st.container(horizontal=True, vertical_alignment="center"):
        view = shared.switch("Heatmap", views)
        block = shared.switch("Pairs", heatmaps.blocks_of(result))
        contrast = shared.contrast_picker(result.comparison.column, result.comparison.contrasts)
        rois = roi_picker(study) if view == "rois" else []
    pair = chosen_pair(result, block, contrast)

    def heatmap(style: Style) -> Chart:
        if view == "difference":
            return heatmaps.difference_heatmap(result, style, block, contrast, pair)
        if view == "sums":
            return heatmaps.condition_heatmaps(result, style, block, pair)
        return heatmaps.roi_heatmaps(result, style, block, rois, pair)

    sides = heatmaps.block_labels(result, block)
    drawn = heatmaps.drawn_labels(result, block, pair)
    left, right = st.container(), None
    if view == "difference":
        is_wide = len(drawn[0]) > _MOST_BESIDE_THE_LIST
        left, right = (left, st.container()) if is_wide else st.columns([2, 1], gap="medium")
    with left:
        if cell := shared.clicked_cell(heatmap, "interactions"):
            _choose(session.saved_study(), drawn[0][cell[0]], drawn[1][cell[1]])
            st.rerun()
        if drawn != sides and result.comparison.column:
            st.download_button(
                "Download the tests of all pairs",
                lambda: csv_bytes(tests_table(result.comparison.tests)),
                "comparison.csv",
                on_click="ignore",
            )
    if right:
        with right:
            listed = partial(
                heatmaps.findings_list, result, block=block, contrast=contrast, pair=pair
            )
            if cell := shared.clicked_cell(listed, "findings"):
                clicked = ranked(heatmaps.block_tests(result, block, contrast)).iloc[cell[1]]
                _choose(session.saved_study(), *clicked[list(PAIR)])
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
    if result.members:
        with st.expander("Compartments"):
            show(lambda style: figures.compartments_table(result, style), "compartments")


def _choose(saved: SavedStudy, source: str, target: str) -> None:
    saved.update(controls.DISPLAY, {"pair": [source, target]})


def _pair_boxes(sides: tuple[tuple[str, ...], ...], pair: Pair) -> None:
    """The keyboard's way to what a click on the heatmap does."""
    keys, style = [session.key(f"pair-{end}") for end in ("from", "to")], page_style()
    st.caption("Click the heatmap or the list, or choose a pair here.")
    with st.container(horizontal=True):
        for title, labels, label, key in zip(("From", "To"), sides, pair, keys, strict=True):
            st.session_state[key] = label
            st.selectbox(
                title,
                list(dict.fromkeys([*labels, label])),
                key=key,
                format_func=style.name,
                label_visibility="collapsed",
                on_change=session.editing(
                    lambda saved: _choose(saved, *(st.session_state[key] for key in keys))
                ),
            )
