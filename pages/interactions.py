import streamlit as st

from cellecm_core.analyses.interactions.declaration import INTERACTIONS
from cellecm_core.ui import interactions_page
from cellecm_core.ui.analysis_controls import graph_meanwhile
from cellecm_core.ui.frame import heading
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.reproduce import reproduce

study = heading("Who sits next to whom, and what changes with disease?")
with st.sidebar:
    settings = interactions_page.interaction_controls(study)
if result := job_result(INTERACTIONS, study, settings, "Run the test"):
    interactions_page.interaction_panels(study, result)
else:
    graph_meanwhile(study, settings.graphs)
reproduce(INTERACTIONS, settings, has_result=bool(result))
