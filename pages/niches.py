import streamlit as st

from cellecm_core.analysis.niches import find_niches
from cellecm_core.ui import niches_page
from cellecm_core.ui.analysis_controls import graph_meanwhile
from cellecm_core.ui.frame import heading
from cellecm_core.ui.reproduce import reproduce

study = heading("Which niches exist, and how do their proportions differ?")

with st.sidebar:
    settings, under_slider = niches_page.niche_controls(study)

if niches_page.communities_ready(study, settings):
    niches = find_niches(study, settings)
    niches_page.niche_panels(study, niches)
    under_slider.caption(niches_page.names_and_support(study, niches))
else:
    graph_meanwhile(study, settings)
reproduce("niches", "find_niches", settings)
