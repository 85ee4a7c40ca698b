from functools import partial

import streamlit as st

from cellecm_core.analyses.classify.declaration import CLASSIFY
from cellecm_core.analyses.classify.target import read_target
from cellecm_core.engine.errors import InputError
from cellecm_core.ui import classify_page
from cellecm_core.ui.frame import heading, page_path
from cellecm_core.ui.job_panel import job_result
from cellecm_core.ui.reproduce import reproduce
from cellecm_core.ui.text import plain

study = heading("Does the graph tell conditions apart, and through which edges?")

with st.sidebar:
    settings = classify_page.classify_controls(study)

target = result = None
try:
    target = read_target(study, settings)
except InputError as reason:
    # The page goes on, since a saved model needs no labels.
    st.info(plain(reason), icon=":material/info:")
    st.page_link(page_path("data"), label="Go to the Data page", icon=":material/arrow_forward:")
else:
    st.caption(plain(target.summary(len(study.rois))))
    live = partial(classify_page.live_losses, preset=settings.preset)
    result = job_result(CLASSIFY, study, settings, "Train", live=live)

if result:
    classify_page.score_section(result)
    classify_page.tissue_section(result)
    classify_page.detail_tabs(result)
else:
    classify_page.preview(study, settings, target)
classify_page.model_section(study, result)
reproduce(CLASSIFY, settings, has_result=bool(result))
