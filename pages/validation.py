import streamlit as st

from cellecm_core.ui import validation_regions
from cellecm_core.ui.run_view import show_opened_run
from cellecm_core.ui.runs_menu import runs_menu

with st.container(horizontal=True, vertical_alignment="center"):
    st.subheader("Does the method recover a known truth?", anchor=False, width="content")
    st.space("stretch")
    st.badge("Synthetic data", icon=":material/science:", color="orange")
    runs_menu()
show_opened_run()

section = st.segmented_control(
    "Simulation",
    ["Four regions", "Networks"],
    default="Four regions",
    required=True,
    key="validation",
    bind="query-params",
    label_visibility="collapsed",
)

if section == "Networks":
    from cellecm_core.ui import validation_networks

    validation_networks.render()
else:
    validation_regions.render()
