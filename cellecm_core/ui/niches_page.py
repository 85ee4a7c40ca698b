"""The parts of the Niches page."""

import streamlit as st

from cellecm_core.analysis.communities import COMMUNITY_METHODS, cell_communities
from cellecm_core.analysis.niche_count import score_niche_counts
from cellecm_core.analysis.niche_space import chosen_types
from cellecm_core.analysis.niches import Niches
from cellecm_core.analysis.roi_graphs import check_size
from cellecm_core.analysis.settings import NicheSettings
from cellecm_core.figures import niches as figures
from cellecm_core.figures.style import Style
from cellecm_core.study import Study
from cellecm_core.ui import analysis_controls as shared
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import page_style, show
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.names import name_inputs
from cellecm_core.workflow.stored_settings import NAMES

_RADII_UM = (5.0, 10.0, 15.0, 20.0, 30.0, 50.0, 75.0, 100.0)
# Nodes that each method cuts into communities in about two seconds.
_QUICK_NODES = {"spectral": 150_000, "leiden": 800_000}


def niche_style(niches: Niches, style: Style | None = None) -> Style:
    """The style with the names that the user gave these niches."""
    names = session.saved_study().read(NAMES).get(niches.names_key, {})
    return (style or page_style()).with_names(names)


def stored_types(study: Study) -> tuple[str, ...]:
    """The `types` setting, less any that the study has lost since."""
    types = controls.current(NicheSettings).types
    return types if set(types) <= set(study.cell_types) else ()


def niche_controls(study: Study) -> tuple[NicheSettings, "st.delta_generator.DeltaGenerator"]:
    """The settings, and a place under the K slider for its scores."""
    controls.setting(NicheSettings, "k")
    under_slider = st.empty()
    controls.choices(NicheSettings, "types", study.cell_types, chosen_types(study, ()))
    with st.container(horizontal=True):
        for label, types in (("Immune types", None), ("All types", study.cell_types)):
            st.button(label, on_click=controls.store, args=[NicheSettings], kwargs={"types": types})
    names = figures.CLUSTERING_NAMES | figures.GRAPH_NAMES
    clustering = controls.setting(NicheSettings, "clustering", format_func=names.__getitem__)
    if clustering == "lisa":
        controls.choices(NicheSettings, "radii_um", _RADII_UM, NicheSettings().radii_um)  # type: ignore[arg-type]
    elif clustering in COMMUNITY_METHODS:
        controls.setting(NicheSettings, "parts" if clustering == "spectral" else "resolution")
    if study.has_ecm:
        controls.setting(NicheSettings, "graph", format_func=names.__getitem__)
    by = shared.condition_picker(study)
    graph_settings_expander(study)
    return controls.current(NicheSettings, by=by, types=stored_types(study)), under_slider


def communities_ready(study: Study, settings: NicheSettings) -> bool:
    check_size(study, settings)
    if settings.clustering not in COMMUNITY_METHODS:
        return True
    quick = shared.node_count(study, settings) <= _QUICK_NODES[settings.clustering]
    found = shared.now_or_job(cell_communities, study, settings, "Find communities", quick=quick)
    return found is not None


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
        name_inputs(niches.names_key, niches.labels, figures.name_hints(niches))
    with support:
        with st.spinner("Trying other numbers of niches…"):
            scores = score_niche_counts(study, niches.settings)
        show(lambda style: figures.niche_count_chart(scores, k), "niche-counts")
    own = scores.set_index("k").loc[k]
    return f"Silhouette {own['silhouette']:.2f} · stability {own['stability']:.2f}".replace(
        "nan", "–"
    )
