import streamlit as st

from cellecm_core.analyses.niches.declaration import NICHES
from cellecm_core.ui import niches_page
from cellecm_core.ui.analysis_controls import graph_meanwhile
from cellecm_core.ui.frame import heading
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.reproduce import reproduce

study = heading("Which niches exist, and how do their proportions differ?")
with st.sidebar:
    settings, under_slider = niches_page.niche_controls(study)
if niches := job_result(NICHES, study, settings, "Find communities"):
    niches_page.niche_panels(study, niches)
    under_slider.caption(niches_page.names_and_support(study, niches))
else:
    graph_meanwhile(study, settings.graphs)
reproduce(NICHES, settings, has_result=bool(niches))
