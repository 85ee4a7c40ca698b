import streamlit as st

from cellecm_core.analysis.settings import SearchSettings
from cellecm_core.ui import controls, tune_page
from cellecm_core.ui.analysis_controls import condition_picker, switch
from cellecm_core.ui.frame import heading
from cellecm_core.ui.graph_controls import graph_sliders
from cellecm_core.ui.reproduce import reproduce
from cellecm_core.ui.sensitivity_panel import sensitivity_section

study = heading("Which settings do the data support?")

sections = {"clusters": "ECM clusters"} if study.has_ecm else {}
section = switch("Tune", sections | {"search": "Edges", "sensitivity": "Sensitivity"})

with st.sidebar:
    if section == "search":
        controls.choice(SearchSettings, "trials", (10, 25, 50, 100, 200, 500), st.select_slider)
    by = condition_picker(study) if section == "sensitivity" else ""
    settings = graph_sliders(study)

if section == "clusters":
    tune_page.silhouette_section(study, settings)
elif section == "search":
    tune_page.search_section(study, settings)
else:
    sensitivity_section(study, by)
reproduce("tune", "tune_graph", controls.current(SearchSettings))
