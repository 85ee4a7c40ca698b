"""The command and the Python that reproduce what a page shows."""

import streamlit as st

from cellecm_core.ui import session
from cellecm_core.workflow.recipes import command_line, python_script
from cellecm_core.workflow.settings import Settings


def reproduce(command: str, function: str, settings: Settings) -> None:
    """`function` is the step's name in the Python API."""
    folder = session.saved_study().folder
    with st.expander("Reproduce this page", icon=":material/terminal:"):
        st.code(command_line(command, folder, settings), language="bash", wrap_lines=True)
        st.code(python_script(function, folder, settings), language="python", wrap_lines=True)
