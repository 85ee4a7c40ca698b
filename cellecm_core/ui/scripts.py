"""Components that run the scripts of portable figures inside a page."""

from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

from cellecm_core.plotting.assets import figure_script, figure_styles, plotly_script

# plotly.js arrives in a component of its own, which may mount after the one that needs it.
_PLOTLY_READY = """
async function plotlyReady() {
  while (!window.cellecmPlotly) await new Promise((resume) => setTimeout(resume, 30));
}
"""


def load_plotly(key: str) -> None:
    """The component never changes, so the browser gets its 5 MB only once."""
    st.components.v2.component("plotly_library", js=_plotly_module())(key=key, height=0)


def figure_component(name: str, mount: str) -> Callable[..., Any]:
    """`mount` is JavaScript with a default export, and may use all of `figure_script`."""
    script, styles = _sources()
    return st.components.v2.component(name, js=script + mount, css=styles, isolate_styles=False)


@cache
def _sources() -> tuple[str, str]:
    return figure_script() + _PLOTLY_READY, figure_styles()


@cache
def _plotly_module() -> str:
    return f"{plotly_script()}\n;window.cellecmPlotly = true;\nexport default function () {{}}\n"
