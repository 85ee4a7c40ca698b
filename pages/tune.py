import streamlit as st

from cellecm_core.analyses.tuning.declaration import TUNE
from cellecm_core.analyses.tuning.settings import SearchSettings
from cellecm_core.ui import controls, tune_page
from cellecm_core.ui.analysis_controls import switch
from cellecm_core.ui.frame import heading
from cellecm_core.ui.graph_controls import graph_sliders
from cellecm_core.ui.reproduce import reproduce
from cellecm_core.ui.sensitivity_panel import sensitivity_section

study = heading("Which settings do the data support?")
sections = {"silhouettes": "ECM clusters"} if study.has_ecm else {}
section = switch("Tune", sections | {"tune": "Edges", "sensitivity": "Sensitivity"}, "tune_section")
with st.sidebar:
    if section == "tune":
        counts = sorted({10, 25, 50, 100, 200, 500, controls.current(SearchSettings).trials})
        controls.choice(SearchSettings, "trials", counts, st.select_slider)
    settings = graph_sliders(study)
if section == "sensitivity":
    sensitivity_section(study)
elif section == "silhouettes":
    tune_page.silhouette_section(study, settings)
    reproduce(TUNE, controls.current(SearchSettings), has_result=False)
else:
    tuning = tune_page.search_section(study, settings)
    reproduce(TUNE, controls.current(SearchSettings), has_result=bool(tuning))
