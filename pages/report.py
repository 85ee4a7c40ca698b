import streamlit as st

from cellecm_core.ui.compare_views import compare_section
from cellecm_core.ui.frame import heading
from cellecm_core.ui.report_page import report_section
from cellecm_core.ui.sharing_page import sharing_section

SECTIONS = {
    "Report": report_section,
    "Compare views": compare_section,
    "Export and share": sharing_section,
}

study = heading("What do I show my collaborators?")
chosen = st.sidebar.radio("Section", list(SECTIONS), label_visibility="collapsed")
SECTIONS[chosen](study)
