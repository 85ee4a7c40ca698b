"""The command and the Python that reproduce what a page shows."""

import streamlit as st

from cellecm_core.graph.settings import GraphSettings
from cellecm_core.report.analyses import ANALYSES, note_shown
from cellecm_core.report.graph_methods import graph_methods
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.workflow.recipes import command_line, python_script
from cellecm_core.workflow.settings import Settings


def reproduce(command: str, function: str, settings: Settings) -> None:
    """`function` is the step's name in the Python API. Pins and reports take their methods from
    the settings given here.
    """
    saved = session.saved_study()
    st.session_state[session.SHOWN_ANALYSIS] = function, settings
    analysis = ANALYSES.get(function)
    if analysis and analysis.stored_result(session.study(), settings, saved) is not None:
        note_shown(saved, function, settings)
    recipe(
        command_line(command, saved.folder, settings),
        python_script(function, saved.folder, settings),
    )


def recipe(command: str, python: str) -> None:
    with st.expander("Reproduce this page", icon=":material/terminal:"):
        st.code(command, language="bash", wrap_lines=True)
        st.code(python, language="python", wrap_lines=True)


def page_methods(study: Study) -> list[str]:
    """Paragraphs for what the page last showed."""
    function, settings = st.session_state.get(session.SHOWN_ANALYSIS) or ("", None)
    if not isinstance(settings, GraphSettings):
        return []
    analysis = ANALYSES.get(function)
    result = analysis and analysis.stored_result(study, settings, session.saved_study())
    own = [analysis.methods(result)] if analysis and result is not None else []
    return [graph_methods(study, settings), *own]


def reproduce_reading() -> None:
    folder = session.saved_study().folder
    python = f"from cellecm_core import load_study\n\nstudy = load_study({str(folder)!r})\n"
    recipe(command_line("check", folder, Settings()), python)
