"""The tissue viewer as a Streamlit component. It stays mounted, so zoom survives a rerun."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import streamlit as st

from cellecm_core.plotting.assets import tissue_script, web_text
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.plotting.tissue_payload import view_payload
from cellecm_core.ui.windows import WINDOW_PATH, offer

_MOUNT = f"""
export default function ({{ data, parentElement, setTriggerValue }}) {{
  const viewer = (parentElement.viewer ??= new TissueViewer(parentElement, data.key));
  (window.cellecmViewers ??= new Map()).set(data.key, viewer);
  viewer.ask = async (question, signal) => {{
    const body = JSON.stringify({{ ...question, token: data.token }});
    const request = {{ method: "POST", body, signal }};
    const answer = await fetch("{WINDOW_PATH}", request).catch(() => null);
    if (answer?.ok) return answer.json();
    throw new Error(answer?.status === 422 ? await answer.text() : "Reload the page for detail.");
  }};
  const send = (value) => setTriggerValue("event", value);
  viewer.update(data).then(() => extendViewer(viewer, data.extension, send));
}}
"""


@dataclass(frozen=True)
class Extension:
    """A tool on top of the viewer. Its `script` defines `extendViewer(viewer, data, send)`, which
    is called after each update; `send(value)` calls `on_event`. A panel's frame fires `viewchange`.
    """

    script: str
    css: str
    data: dict[str, Any]
    on_event: Callable[[Any], None]


_PLAIN = Extension("function extendViewer() {}", "", {}, lambda value: None)


@cache
def _sources(script: str, css: str) -> dict[str, Any]:
    return {"js": f"{tissue_script()}\n{script}{_MOUNT}", "css": web_text("tissue.css") + css}


def tissue_viewer(
    view: TissueView,
    key: str,
    *,
    synthetic: bool,
    height: int | None = None,
    extension: Extension | None = None,
) -> None:
    """`height` caps the picture, in pixels."""
    own, name = extension or _PLAIN, "tissue_tool" if extension else "tissue_viewer"
    data = {
        **st.session_state.get(f"look-{key}", {}),
        "panels": view_payload(view),
        "token": offer(view, key),
        "extension": own.data,
        "keepsFrames": False,
    }
    st.components.v2.component(name, **_sources(own.script, own.css))(
        key=key,
        data=data | {"key": key, "synthetic": synthetic, "height": height},
        on_event_change=lambda: own.on_event(st.session_state[key].get("event")),
    )
