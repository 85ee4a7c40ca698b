"""The command and the Python that reproduce what a page shows, and its methods."""

import streamlit as st

from cellecm_core.graph.settings import GraphSettings
from cellecm_core.report.analyses import ANALYSES, note_shown
from cellecm_core.report.graph_methods import graph_methods
from cellecm_core.study import Study
from cellecm_core.ui import session
from cellecm_core.workflow.recipes import command_line, python_script
from cellecm_core.workflow.settings import Settings


def on_screen(function: str, settings: Settings) -> None:
    """Says that the page shows this step, by its API name. Pins and reports rely on it."""
    saved, analysis = session.saved_study(), ANALYSES.get(function)
    settings = analysis.step.settings_type.of(settings) if analysis else settings
    st.session_state[session.ON_SCREEN][function] = settings
    if analysis and analysis.stored_result(session.study(), settings, saved) is not None:
        note_shown(saved, function, settings)


def reproduce(
    command: str, function: str, settings: Settings, flags: Settings | None = None
) -> None:
    """Ends a page. The script runs all that is `on_screen`, and `function` as its `result`.

    `flags` are the command's settings, where it takes more than the step does.
    """
    on_screen(function, settings)
    folder = session.saved_study().folder
    others = {
        name: own for name, own in st.session_state[session.ON_SCREEN].items() if name != function
    }
    script = python_script(function, folder, settings, others)
    recipe(command_line(command, folder, flags or settings), script)


def reproduce_reading() -> None:
    folder = session.saved_study().folder
    python = f"from cellecm_core import load_study\n\nstudy = load_study({str(folder)!r})\n"
    recipe(command_line("check", folder, Settings()), python)


def recipe(command: str, python: str) -> None:
    with st.expander("Reproduce this page", icon=":material/terminal:"):
        st.code(command, language="bash", wrap_lines=True)
        st.code(python, language="python", wrap_lines=True)


def page_methods(study: Study) -> list[str]:
    """Paragraphs for what the page last showed."""
    paragraphs = []
    for function, settings in st.session_state[session.ON_SCREEN].items():
        if (analysis := ANALYSES.get(function)) is None:
            paragraphs.append(graph_methods(study, GraphSettings.of(settings)))
        elif (result := analysis.stored_result(study, settings, session.saved_study())) is not None:
            paragraphs += analysis.methods(study, result, settings)
    return list(dict.fromkeys(paragraphs))
