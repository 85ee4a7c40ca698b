import streamlit as st

from cellecm_core.analyses.matrix.declaration import MATRIX
from cellecm_core.ui import matrix_boundaries, matrix_page
from cellecm_core.ui.analysis_controls import switch
from cellecm_core.ui.frame import heading, missing
from cellecm_core.ui.graph_controls import graph_settings_expander
from cellecm_core.ui.reproduce import reproduce

study = heading("How much matrix is there, how do its fibres run, and what lies near it?")
has_labels = study.has_ecm or len(study.cells)
views = {
    "Fibres": (matrix_page.fibre_section, study.images),
    "Amount": (matrix_page.amount_section, study.has_ecm),
    "Distances": (matrix_boundaries.distance_section, has_labels),
    "Boundaries": (matrix_boundaries.boundary_section, has_labels and study.images),
}
offered = {name: name for name, (_, is_possible) in views.items() if is_possible}
if not offered:
    missing("This study has neither cells nor images.")
bar = st.container(horizontal=True, vertical_alignment="center")
with bar:
    view = switch("matrix_view", offered)
# The graph's settings come last in the sidebar, but are drawn even if the view fails.
own_controls = st.sidebar.container()
with st.sidebar:
    graph_settings_expander(study)
    if not study.images:
        st.caption("Fibres and amounts of matrix need images.")
settings = views[view][0](study, matrix_page.Places(bar, own_controls))
reproduce(MATRIX, settings)
