import streamlit as st

from cellecm_core.ui import interactions_page
from cellecm_core.ui.analysis_controls import graph_meanwhile
from cellecm_core.ui.frame import heading
from cellecm_core.ui.reproduce import reproduce

study = heading("Who sits next to whom, and what changes with disease?")

with st.sidebar:
    settings = interactions_page.interaction_controls(study)

if result := interactions_page.interactions_if_ready(study, settings):
    interactions_page.interaction_panels(study, result)
else:
    graph_meanwhile(study, settings)
reproduce("interactions", "measure_interactions", settings)
