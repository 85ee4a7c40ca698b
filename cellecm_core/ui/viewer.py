"""The tissue viewer as a Streamlit component. It stays mounted, so zoom survives a rerun."""

from functools import cache
from typing import Any

import streamlit as st

from cellecm_core.plotting.assets import tissue_script, web_text
from cellecm_core.plotting.tissue import TissueView

_MOUNT = """
export default function ({ data, parentElement, setStateValue }) {
  const viewer = (parentElement.viewer ??= new TissueViewer(parentElement, data.key));
  (window.cellecmViewers ??= new Map()).set(data.key, viewer);
  viewer.onWindows = (wanted) => setStateValue("wanted", wanted);
  viewer.update(data);
}
"""


@cache
def _sources() -> dict[str, Any]:
    return {"js": tissue_script() + _MOUNT, "css": web_text("tissue.css")}


def tissue_viewer(
    view: TissueView, key: str, *, synthetic: bool, height: int | None = None
) -> None:
    """`height` caps the picture, in pixels."""

    def mount() -> None:
        wanted = st.session_state.get(key, {}).get("wanted") or {}
        panels = view.payload(wanted.get("windows", ()), wanted.get("hidden", ()))
        data = {"panels": panels, "key": key, "synthetic": synthetic, "height": height}
        component = st.components.v2.component("tissue_viewer", **_sources())
        component(key=key, data=data, on_wanted_change=lambda: None)

    # On a whole slide each zoom asks for a new window, which must not run the page again.
    (st.fragment(mount) if any(panel.is_slide for panel in view.panels) else mount)()
