"""The parts of the Niches page."""

from functools import partial

import streamlit as st

from cellecm_core.analyses.features.comparison import ranked
from cellecm_core.analyses.features.units import Contrast
from cellecm_core.analyses.niches import figures
from cellecm_core.analyses.niches.communities import COMMUNITY_METHODS
from cellecm_core.analyses.niches.count import score_niche_counts
from cellecm_core.analyses.niches.find import NicheFit, Niches
from cellecm_core.analyses.niches.settings import (
    GRAPH_NAMES,
    MOST_NICHES,
    USUAL_MOST_K,
    NicheSettings,
)
from cellecm_core.analyses.niches.space import chosen_types
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.settings import leaves
from cellecm_core.plotting.style import Style
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.names import name_inputs
from cellecm_core.workspace.stored_settings import SETTINGS, named_for

_RADII_UM = (5.0, 10.0, 15.0, 20.0, 30.0, 50.0, 75.0, 100.0)
_NEIGHBOURS = {"nearest": "Shares of the nearest", "graph": "Counts on the graph"}


def niche_style(niches: NicheFit) -> Style:
    """The page's style, with the names that the user gave these niches."""
    return named_for(niches, page_style(), session.saved_study())


def stored_types(study: Study) -> tuple[str, ...]:
    """The `types` setting, less any that the study has lost since."""
    known = {*study.cell_types, *study.type_groups}
    return tuple(name for name in controls.current(NicheSettings).types if name in known)


def niche_controls(study: Study) -> tuple[NicheSettings, "st.delta_generator.DeltaGenerator"]:
    """The settings, and a place under the K slider for its scores."""
    controls.setting(NicheSettings, "k", label="K · number of niches")
    under_slider = st.empty()
    offered = [*study.type_groups, *(study.all_types or study.cell_types)]
    types_id = leaves(NicheSettings)["types"].id
    # No types means the usual ones, which the box must show unless the user has just emptied it.
    is_unset = session.saved_study().read(SETTINGS).get(types_id) == []
    if is_unset and st.session_state.get(session.key(types_id)) != []:
        controls.store(NicheSettings, types=None)
    usual = stored_types(study) or chosen_types(study, ())
    chosen = controls.choices(NicheSettings, "types", offered, usual)
    with st.container(horizontal=True):
        for label, types in (("Immune types", None), ("All types", study.cell_types)):
            st.button(label, on_click=controls.storing(NicheSettings, types=types))
    names = figures.CLUSTERING_NAMES | GRAPH_NAMES
    clustering = controls.setting(NicheSettings, "clustering", format_func=names.__getitem__)
    if clustering == "lisa":
        controls.choices(NicheSettings, "radii_um", _RADII_UM, NicheSettings().radii_um)  # type: ignore[arg-type]
    elif clustering in COMMUNITY_METHODS:
        controls.setting(NicheSettings, "parts" if clustering == "spectral" else "resolution")
    if clustering != "lisa":
        neighbours = controls.setting(NicheSettings, "neighbours", format_func=_NEIGHBOURS.get)
        if neighbours == "nearest":
            controls.setting(NicheSettings, "n_nearest")
    if study.has_ecm:
        controls.setting(NicheSettings, "graph", format_func=names.__getitem__)

    graph_settings_expander(study)
    if not chosen:
        raise InputError("Cell types is empty. Choose some, or click Immune types or All types.")
    return controls.current(NicheSettings, types=stored_types(study)), under_slider


def niche_panels(study: Study, niches: Niches) -> None:
    comparison, named = niches.comparison, niche_style(niches)
    with st.container(horizontal=True, vertical_alignment="center"):
        contrast = shared.contrast_picker(comparison.column, comparison.contrasts)
        stressed = _stressed_niche(niches, named, contrast)
        niche = stressed or figures.clearest_niche(niches, contrast)
        rois = shared.own_rois(study) or figures.typical_niche_rois(niches, named, contrast, niche)
        ecm = study.has_ecm and st.toggle("Matrix", **controls.remembered("niche_matrix", True))
        edges = st.toggle("Edges", **controls.remembered("niche_edges", False))
    view = partial(figures.niche_view, niches, rois=rois, ecm=ecm, edges=edges, chosen=stressed)
    show(view, "niches", style=named)
    left, right = st.columns([2, 1], gap="medium") if comparison.column else (st.container(), None)
    with left:
        shares = partial(figures.proportion_chart, niches, contrast=contrast, niche=niche)
        show(shares, "shares", style=named)
    if right:
        with right:
            listed = partial(figures.niche_findings, niches, contrast=contrast, niche=stressed)
            if cell := shared.clicked_cell(listed, "niche-findings", named):
                clicked = ranked(comparison.tests_of(contrast))["niche"].iloc[cell[1]]
                session.saved_study().update(controls.DISPLAY, {"niche_shown": clicked})
                st.rerun()
    shared.comparison_notes(niches.comparison)
    if niches.notes:
        st.caption(f":material/info: {' '.join(niches.notes)}")
    show(lambda style: figures.composition_chart(niches, style), "niche-types", style=named)
    show(lambda style: figures.interaction_heatmap(niches, style), "niche-contacts", style=named)
    if niches.comparison.column:
        with st.expander("All tests"):
            show(lambda style: figures.comparison_table(niches, style), "niche-tests", style=named)


def _stressed_niche(niches: Niches, style: Style, contrast: Contrast) -> str:
    """The niche that the tissue illustrates; "" for all alike. At first, the clearest finding."""
    found = (niches.comparison.tests_of(contrast)["q"] < ALPHA).any()
    first, options = figures.clearest_niche(niches, contrast) if found else "", ["", *niches.labels]
    return st.selectbox(
        "Niche",
        options,
        format_func=lambda label: style.name(label) or "All niches",
        label_visibility="collapsed",
        width=200,
        **controls.remembered("niche_shown", first, options.__contains__),
    )


def names_and_support(study: Study, niches: Niches) -> str:
    """Draws the name boxes and the support for each K, and returns that of the current K."""
    k = niches.settings.k
    most_k = USUAL_MOST_K if k <= USUAL_MOST_K else MOST_NICHES
    support, names = st.columns([3, 2], gap="large")
    with names, st.container(height=400 if k > 5 else "content", border=False):
        name_inputs(
            niches.names_key, niches.labels, figures.name_hints(niches), niche_style(niches).names
        )
    with support:
        with st.spinner("Trying other numbers of niches…"):
            scores = score_niche_counts(study, niches.settings, most_k=most_k)
        show(lambda style: figures.niche_count_chart(scores, k), "niche-counts")
    own = scores.set_index("k").loc[k]
    return f"Silhouette {own['silhouette']:.2f} · stability {own['stability']:.2f}".replace(
        "nan", "–"
    )
