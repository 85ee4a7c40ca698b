"""The tissue viewer as a Streamlit component. It stays mounted, so zoom survives a rerun."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import streamlit as st

from cellecm_core.plotting.assets import tissue_script, web_text
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.ui.windows import WINDOW_PATH, offer, whole_payload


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
    code = "\n".join([tissue_script(), script, web_text("tissue_mount.js")])
    return {"js": code, "css": web_text("tissue.css") + css}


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
        **whole_payload(view),
        "source": {"path": WINDOW_PATH, "token": offer(view, key)},
        "extension": own.data,
    }
    if any(panel.is_slide for panel in view.panels):
        # Its pictures are megabytes that seldom change, while any run may change its windows.
        data |= {"panels": None, "run": uuid.uuid4().hex}
    st.components.v2.component(name, **_sources(own.script, own.css))(
        key=key,
        data=data | {"key": key, "synthetic": synthetic, "height": height},
        on_event_change=lambda: own.on_event(st.session_state[key].get("event")),
    )
