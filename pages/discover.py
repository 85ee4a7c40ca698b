import streamlit as st

from cellecm_core.analyses.discover.declaration import DISCOVER
from cellecm_core.io.findings import InputProblem
from cellecm_core.ui import survival_controls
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
    survival_controls.outcome_question(study.design)
    st.stop()
try:
    result = job_result(DISCOVER, study, settings, "Find the niches' communities")
except InputProblem as problem:
    st.error(plain(problem.question), icon=":material/error:")
    survival_controls.answer_buttons(problem.fixes)
    st.stop()
if result:
    discovery_panels(study, result)
else:
    graph_meanwhile(study, settings.measures.graphs)
reproduce(DISCOVER, settings, has_result=bool(result))
