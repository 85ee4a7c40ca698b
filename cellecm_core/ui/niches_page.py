"""The parts of the Niches page."""

import streamlit as st

from cellecm_core.analyses.niches import figures
from cellecm_core.analyses.niches.communities import COMMUNITY_METHODS
from cellecm_core.analyses.niches.count import score_niche_counts
from cellecm_core.analyses.niches.find import NicheFit, Niches
from cellecm_core.analyses.niches.settings import GRAPH_NAMES, NicheSettings
from cellecm_core.analyses.niches.space import chosen_types
from cellecm_core.plotting.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.names import name_inputs
from cellecm_core.workspace.stored_settings import named_for

_RADII_UM = (5.0, 10.0, 15.0, 20.0, 30.0, 50.0, 75.0, 100.0)


def niche_style(niches: NicheFit) -> Style:
    """The page's style, with the names that the user gave these niches."""
    return named_for(niches, page_style(), session.saved_study())


def stored_types(study: Study) -> tuple[str, ...]:
    """The `types` setting, less any that the study has lost since."""
    known = {*study.cell_types, *study.type_groups}
    return tuple(name for name in controls.current(NicheSettings).types if name in known)


def niche_controls(study: Study) -> tuple[NicheSettings, "st.delta_generator.DeltaGenerator"]:
    """The settings, and a place under the K slider for its scores."""
    controls.setting(NicheSettings, "k")
    under_slider = st.empty()
    offered = [*study.type_groups, *(study.all_types or study.cell_types)]
    controls.choices(
        NicheSettings, "types", offered, stored_types(study) or chosen_types(study, ())
    )
    with st.container(horizontal=True):
        for label, types in (("Immune types", None), ("All types", study.cell_types)):
            st.button(label, on_click=controls.storing(NicheSettings, types=types))
    names = figures.CLUSTERING_NAMES | GRAPH_NAMES
    clustering = controls.setting(NicheSettings, "clustering", format_func=names.__getitem__)
    if clustering == "lisa":
        controls.choices(NicheSettings, "radii_um", _RADII_UM, NicheSettings().radii_um)  # type: ignore[arg-type]
    elif clustering in COMMUNITY_METHODS:
        controls.setting(NicheSettings, "parts" if clustering == "spectral" else "resolution")
    if study.has_ecm:
        controls.setting(NicheSettings, "graph", format_func=names.__getitem__)

    graph_settings_expander(study)
    return controls.current(NicheSettings, types=stored_types(study)), under_slider


def niche_panels(study: Study, niches: Niches) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        contrast = shared.contrast_picker(niches.comparison)
        rois = shared.own_rois(study) or figures.typical_niche_rois(niches, Style(study), contrast)
        ecm = study.has_ecm and st.toggle("Matrix", **controls.remembered("niche_matrix", True))
        edges = st.toggle("Edges", **controls.remembered("niche_edges", False))
    named = niche_style(niches)
    show(
        lambda style: figures.niche_view(niches, style, rois, ecm=ecm, edges=edges),
        "niches",
        style=named,
    )
    left, right = st.columns(2, gap="large")
    with left:
        show(lambda style: figures.proportion_chart(niches, style, contrast), "shares", style=named)
    with right:
        show(lambda style: figures.composition_chart(niches, style), "niche-types", style=named)
    shared.comparison_notes(niches.comparison)
    show(lambda style: figures.interaction_heatmap(niches, style), "niche-contacts", style=named)
    if niches.comparison.column:
        with st.expander("All tests"):
            show(lambda style: figures.comparison_table(niches, style), "niche-tests", style=named)


def names_and_support(study: Study, niches: Niches) -> str:
    """Draws the name boxes and the support for each K, and returns that of the current K."""
    k = niches.settings.k
    support, names = st.columns([3, 2], gap="large")
    with names:
        name_inputs(
            niches.names_key, niches.labels, figures.name_hints(niches), niche_style(niches).names
        )
    with support:
        with st.spinner("Trying other numbers of niches…"):
            scores = score_niche_counts(study, niches.settings)
        show(lambda style: figures.niche_count_chart(scores, k), "niche-counts")
    own = scores.set_index("k").loc[k]
    return f"Silhouette {own['silhouette']:.2f} · stability {own['stability']:.2f}".replace(
        "nan", "–"
    )
