"""The parts of the Graph page."""

import threading
import time
from collections.abc import Callable

import streamlit as st

from cellecm_core.analyses.discover.evidence import feature_view
from cellecm_core.analyses.features.gather import all_features
from cellecm_core.analyses.features.settings import FeatureSettings
from cellecm_core.analyses.graphs import figures
from cellecm_core.analyses.graphs.colouring import colourings
from cellecm_core.analyses.graphs.tissue import VIEWS
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.analyses.staining.notes import matrix_notes
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.graph.statistics import GraphStatistics, graph_statistics
from cellecm_core.graph.tiles import is_slide
from cellecm_core.plotting.composite import CHANNEL_COLOURS, default_channels
from cellecm_core.plotting.style import EDGE_NAMES, Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.study import Study
from cellecm_core.ui import controls, session
from cellecm_core.ui.display import show
from cellecm_core.ui.graph_display import FULL_CONTRAST, displayed_graph
from cellecm_core.ui.names import name_inputs
from cellecm_core.ui.niches_page import niche_style, stored_types
from cellecm_core.ui.text import plain
from cellecm_core.workspace.store import SavedStudy
from cellecm_core.workspace.stored_settings import cluster_names, cluster_names_key

_FEATURE = "(feature)"
_VIEWER_FIRST_S = 1.5
_measuring = threading.Lock()
_LAYERS = {"cells": "Cells", "ecm": "ECM clusters"} | {
    kind: f"{name} edges" for kind, name in EDGE_NAMES.items()
}
_MEANINGS = {
    "Components": "Pieces of the graph that no edge joins, in the median ROI.",
    "Assortativity": "0 where cell types mix at random, and 1 where each keeps to itself.",
}


def layer_picker(study: Study) -> None:
    """The paper's four views, which are presets for the single layers."""
    if not study.has_ecm:
        return
    view_key = session.key("view")
    arguments = controls.remembered("layers", list(VIEWS["Joint"]))
    layers = set(st.session_state[arguments["key"]])
    st.session_state[view_key] = next(
        (view for view, preset in VIEWS.items() if set(preset) == layers), None
    )

    def apply_view(saved: SavedStudy) -> None:
        if view := st.session_state[view_key]:
            saved.update(controls.DISPLAY, {"layers": VIEWS[view]})

    st.segmented_control(
        "View",
        list(VIEWS),
        key=view_key,
        on_change=session.editing(apply_view),
        label_visibility="collapsed",
    )
    with st.popover("Layers", icon=":material/layers:"):
        st.pills(
            "Layers",
            list(_LAYERS),
            selection_mode="multi",
            format_func=_LAYERS.__getitem__,
            **arguments,
        )


def image_picker(study: Study) -> None:
    if not study.images:
        return
    with st.popover("Image", icon=":material/image:"):
        shown = st.toggle("Show the image", **controls.remembered("image", False))
        st.multiselect(
            "Channels",
            study.channels,
            max_selections=len(CHANNEL_COLOURS),
            disabled=not shown,
            **controls.remembered(
                "channels", default_channels(study), lambda names: set(names) <= set(study.channels)
            ),
        )
        st.slider(
            "Contrast",
            0,
            200,
            step=5,
            format="%d%%",
            disabled=not shown,
            help="The black and the full level, as shares of a channel's bright level in all ROIs.",
            **controls.remembered("contrast", FULL_CONTRAST),
        )


def tissue_figure(
    study: Study, rois: list[str], settings: GraphSettings
) -> tuple[Callable[[Style], TissueView], Style | None]:
    """Asks what colours the cells, and returns that figure and any style of its own."""
    options = ["", *colourings(study), _FEATURE]
    names = {"": "Cell type", _FEATURE: "A feature of Discover"}
    arguments = controls.remembered("colour_by", "", options.__contains__)
    label = names.get(chosen := st.session_state[arguments["key"]], chosen)
    with st.popover(plain(label), icon=":material/palette:", key="colour-menu"):
        st.selectbox("Colour by", options, format_func=lambda one: names.get(one, one), **arguments)
        if chosen == _FEATURE:
            return _feature_figure(study, rois)
        if chosen:
            remembered = controls.remembered("colour_types", [], set(study.cell_types).issuperset)
            st.multiselect("Cell types", study.cell_types, placeholder="All", **remembered)
    display = session.saved_study().read(controls.DISPLAY)
    return lambda style: displayed_graph(style, rois, settings, display), None


def _feature_figure(
    study: Study, rois: list[str]
) -> tuple[Callable[[Style], TissueView], Style | None]:
    settings = controls.current(FeatureSettings, types=stored_types(study))
    with st.spinner("Measuring the features"):
        features = all_features(study, settings)
    names = features.keys["feature"].tolist()
    name = st.selectbox(
        "Feature", names, **controls.remembered("colour_feature", names[0], names.__contains__)
    )
    style = niche_style(fit_niches(study, settings)) if len(study.cells) else None
    return lambda own: feature_view(features, names.index(name), settings, own, rois), style


def cluster_section(study: Study, clusters: EcmClusters, settings: GraphSettings) -> None:
    for note in matrix_notes(study, settings):
        st.warning(plain(note), icon=":material/science:")
    heatmap, names = st.columns([3, 1], gap="large")
    with heatmap:
        show(lambda style: figures.cluster_heatmap(clusters, style), "clusters")
        if settings.k_ecm == "auto":
            show(lambda style: figures.silhouette_chart(clusters), "silhouettes")
    with names:
        strongest = [clusters.model.markers[row.argmax()] for row in clusters.profiles[1:]]
        hints = [f"rich in {marker}" for marker in strongest]
        for own in list(clusters.alignments.values())[:1]:
            hints = [f"{hint}, alignment {a:.1f}" for hint, a in zip(hints, own[1:], strict=True)]
        given = cluster_names(session.saved_study(), study, settings)
        name_inputs(cluster_names_key(study, settings), clusters.labels, hints, given)


def let_the_viewer_finish(study: Study, settings: GraphSettings) -> None:
    """What follows on the page would take the cores from a slide's window, for seconds."""
    if _has_slides_to_measure(study, settings):
        time.sleep(_VIEWER_FIRST_S)


def _has_slides_to_measure(study: Study, settings: GraphSettings) -> bool:
    has_slides = any(is_slide(study, roi) for roi in study.rois)
    return has_slides and graph_statistics.cached(study, settings) is None


def _statistics(study: Study, settings: GraphSettings) -> GraphStatistics:
    """Slides take turns: a run that a slider has replaced goes on measuring, with gigabytes."""
    waiting = st.empty()
    if not _has_slides_to_measure(study, settings):
        return graph_statistics(study, settings)
    while not _measuring.acquire(timeout=0.2):
        waiting.empty()  # Streamlit ends a replaced run at its next element.
    try:
        return graph_statistics(study, settings)
    finally:
        _measuring.release()


def statistics_section(study: Study, settings: GraphSettings) -> None:
    with st.spinner("Measuring the whole cohort", show_time=True):
        statistics = _statistics(study, settings)
    rois = statistics.rois
    cells = max(rois["cells"].sum(), 1)
    metrics = {
        "Nodes": f"{rois['cells'].sum() + rois['ecm_nodes'].sum():,}",
        "Edges": f"{rois.filter(like='_edges').sum().sum():,}",
        "Components": f"{rois['components'].median():,.0f}",
        "Isolated cells": f"{rois['isolated_cells'].sum() / cells:.1%}",
        "Assortativity": f"{rois['cell_assortativity'].dropna().median():.2f}",
    }
    if study.has_ecm:
        metrics["Cells on ECM"] = f"{rois['cells_touching_ecm'].sum() / cells:.0%}"
    st.markdown("**The whole cohort**")
    for column, (label, value) in zip(st.columns(len(metrics)), metrics.items(), strict=True):
        column.metric(label, value.replace("nan", "–"), border=True, help=_MEANINGS.get(label))
    left, right = st.columns(2, gap="large")
    with left:
        show(lambda style: figures.degree_chart(statistics), "degrees")
    with right:
        show(lambda style: figures.length_chart(statistics), "lengths")
    show(lambda style: figures.roi_statistics_table(statistics, style), "roi-statistics")
