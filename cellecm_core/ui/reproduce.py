"""The command and the Python that reproduce what a page shows, and its methods."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from cellecm_core.analyses import registry
from cellecm_core.analyses.cohort.figures import design_summary
from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine.recipes import command_line, python_script
from cellecm_core.engine.settings import Settings, leaves
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.ui import session
from cellecm_core.ui.runs_menu import opened_run
from cellecm_core.workspace.results import ready_result
from cellecm_core.workspace.stored_settings import note_shown


def on_screen(analysis: Analysis[Any, Any], settings: Settings, *, has_result: bool = True) -> None:
    """Says that the page shows this analysis. Pins, views and reports rely on it."""
    settings = analysis.settings_type.of(settings)
    st.session_state[session.ON_SCREEN][analysis.id] = settings
    if has_result and analysis.in_report != "always":
        note_shown(session.saved_study(), analysis.id, settings)


def reproduce(
    analysis: Analysis[Any, Any],
    settings: Settings,
    flags: Settings | None = None,
    *,
    has_result: bool = True,
) -> None:
    """Ends a page. The script runs all that is `on_screen`, and this analysis as its `result`.

    `flags` are the command's settings, where it takes more than the step does.
    """
    on_screen(analysis, settings, has_result=has_result)
    shown = st.session_state[session.ON_SCREEN]
    others = {
        registry.ENTRIES[name].function: own for name, own in shown.items() if name != analysis.id
    }
    study_recipe(analysis.id, registry.ENTRIES[analysis.id].function, settings, others, flags)


def study_recipe(
    command: str,
    function: str,
    settings: Settings,
    others: Mapping[str, Settings] | None = None,
    flags: Settings | None = None,
    **more: object,
) -> None:
    """On the open study, under its filter and comparison."""
    folder, design, flags = session.saved_study().folder, session.choices(), flags or settings
    unclaimed = {
        name: value for name, value in design.changed().items() if name not in leaves(type(flags))
    }
    recipe(
        command_line(command, folder, DesignSettings(**unclaimed), flags),
        python_script(function, folder, design, settings, others, **more),
    )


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
    if run := opened_run():
        return [text for text in [run.analysis.methods(run.result())] if text]
    paragraphs = [design_summary(study)] * bool(study.choices.where or study.kept)
    for name, settings in st.session_state[session.ON_SCREEN].items():
        analysis = registry.analysis(name)
        if (result := ready_result(session.saved_study(), analysis, study, settings)) is not None:
            paragraphs += analysis.paragraphs(study, result, settings)
    return list(dict.fromkeys(paragraphs))
