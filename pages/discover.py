import streamlit as st

from cellecm_core.analyses.discover.declaration import DISCOVER
from cellecm_core.analyses.discover.settings import DiscoverSettings
from cellecm_core.analyses.niches.communities import check_niche_size
from cellecm_core.analyses.survival.outcomes import IncompletePatientsError
from cellecm_core.ui import controls
from cellecm_core.ui.analysis_controls import graph_meanwhile
from cellecm_core.ui.discover_controls import discover_controls
from cellecm_core.ui.discover_page import discovery_panels
from cellecm_core.ui.frame import heading
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.reproduce import reproduce
from cellecm_core.ui.text import plain

study = heading("What differs between my groups, or follows outcome?")
with st.sidebar:
    settings = discover_controls(study)
if settings is None:
    st.info(
        "In the sidebar, choose the follow-up time, the status column, and the value in it that "
        "means the event happened.",
        icon=":material/info:",
    )
    st.stop()
check_niche_size(study, settings.measures.niches)
try:
    result = job_result(DISCOVER, study, settings, "Find the niches' communities")
except IncompletePatientsError as error:
    st.error(plain(error.problems), icon=":material/error:")
    leave_out = controls.storing(DiscoverSettings, skip_incomplete=True)
    st.button("Leave these patients out", on_click=leave_out)
    st.stop()
if result:
    discovery_panels(study, result)
else:
    graph_meanwhile(study, settings.measures.graphs)
reproduce(DISCOVER, settings, has_result=bool(result))
