import streamlit as st

from cellecm_core.analyses.survival.declaration import SURVIVAL
from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.analyses.survival.settings import SurvivalCommandSettings, SurvivalSettings
from cellecm_core.analyses.survival.suggestions import time_columns
from cellecm_core.io.findings import InputProblem
from cellecm_core.ui import controls, survival_controls, survival_page
from cellecm_core.ui.frame import explained_errors, heading
from cellecm_core.ui.reproduce import reproduce
from cellecm_core.ui.survival_groups import curves_section
from cellecm_core.ui.text import plain

study = heading("Does the tissue predict outcome beyond the clinic?")
columns = study.design.subject_columns

if not time_columns(columns):
    survival_page.offer_outcomes(
        "This study has no outcomes. Survival needs two columns in the sample sheet: each "
        "patient's follow-up time, and a status that says whether the event happened."
    )
    survival_page.models_section(study, None)
    st.stop()

with st.sidebar:
    survival_controls.outcome_controls(study.design)
    consent = st.container()
    survival_controls.training_controls(study, columns)
settings = controls.current(SurvivalSettings)

chosen = settings.outcomes
if not (chosen.time and chosen.event) or chosen.event.endswith("="):
    survival_controls.outcome_question(study.design)
    survival_page.models_section(study, None)
    st.stop()
if chosen.stage.endswith("="):
    st.info("Stage is not used until you choose the early stages.", icon=":material/info:")
    settings = settings.but(stage="")
for name in ("skip_incomplete", "censor_bounds"):
    if getattr(chosen, name):
        with consent:
            controls.setting(SurvivalSettings, name)

try:
    outcomes = read_outcomes(study, settings)
except InputProblem as problem:
    st.error(plain(problem.question), icon=":material/error:")
    survival_controls.answer_buttons(problem.fixes)
    if not (problem.fixes or chosen.skip_incomplete):
        with consent:  # Possible, but not advised.
            controls.setting(SurvivalSettings, "skip_incomplete")
    st.stop()

survival_page.counts_section(outcomes)
curves = result = None
left, right = st.columns(2, gap="large")
with left, explained_errors():
    curves = curves_section(study, outcomes)
with right, explained_errors():
    result = survival_page.answer_section(study, outcomes, settings)
if result:
    survival_page.results_section(result)
survival_page.tissue_section(study, settings, result)
survival_page.models_section(study, result.higine if result else None)
flags = SurvivalCommandSettings.of(curves, **settings.flat(), train=result is not None)
reproduce(SURVIVAL, settings, flags, has_result=bool(result))
