"""The tissue viewer as a Streamlit component. It stays mounted, so zoom survives a rerun."""

from functools import cache
from typing import Any

import streamlit as st

from cellecm_core.figures.assets import tissue_script, web_text

_MOUNT = """
export default function ({ data, parentElement }) {
  const viewer = (parentElement.viewer ??= new TissueViewer(parentElement, data.key));
  (window.cellecmViewers ??= new Map()).set(data.key, viewer);
  viewer.update(data);
}
"""


@cache
def _sources() -> dict[str, Any]:
    return {"js": tissue_script() + _MOUNT, "css": web_text("tissue.css")}


def tissue_viewer(
    panels: list[dict[str, Any]], key: str, *, synthetic: bool, height: int | None = None
) -> None:
    """`panels` is a `TissueView.payload()`; `height` caps the picture, in pixels."""
    component = st.components.v2.component("tissue_viewer", **_sources())
    data = {"panels": panels, "key": key, "synthetic": synthetic, "height": height}
    component(key=key, data=data)
