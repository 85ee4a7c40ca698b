import streamlit as st

from cellecm_core.analyses.graphs.declaration import GRAPH
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.ui import controls, graph_page
from cellecm_core.ui.display import show
from cellecm_core.ui.frame import heading, page_path
from cellecm_core.ui.graph_controls import graph_sliders, roi_picker
from cellecm_core.ui.reproduce import reproduce

study = heading("What do the settings do to my tissue?")

with st.sidebar:
    graph_sliders(study)
    if study.has_ecm:
        with st.expander("Clustering details"):
            for name in ("scaling", "background", "seed"):
                controls.setting(GraphSettings, name)
            if controls.choices(GraphSettings, "cluster_fibres", study.ecm_markers):
                controls.setting(GraphSettings, "cluster_fibre_scale_um")
    else:
        st.caption("This graph is cells only. ECM nodes need images and ECM markers.")
        st.page_link(page_path("data"), label="Go to the Data page")
    st.button(
        "Reset to defaults",
        type="tertiary",
        icon=":material/restart_alt:",
        on_click=controls.storing(GraphSettings, **dict.fromkeys(GraphSettings.model_fields)),
    )
settings = controls.current(GraphSettings)

toolbar = st.container(horizontal=True, vertical_alignment="center")
with toolbar:
    rois = roi_picker(study)
    graph_page.layer_picker(study)
    graph_page.image_picker(study)

# Only the ROIs on screen are built before the picture goes out; the cohort follows below.
with st.spinner("Reading the images and building the graph", show_time=True):
    clusters = clusters_if_any(study, settings)
with toolbar:
    figure, style = graph_page.tissue_figure(study, rois, settings)
show(figure, "graph", style=style)
graph_page.let_the_viewer_finish(study, settings)

if clusters:
    graph_page.cluster_section(study, clusters, settings)
graph_page.statistics_section(study, settings)
reproduce(GRAPH, settings)
