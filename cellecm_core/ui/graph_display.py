"""The graph's figure as the Graph page's stored display choices describe it."""

from collections.abc import Mapping, Sequence
from typing import Any

from cellecm_core.analyses.graphs.colouring import coloured, colourings
from cellecm_core.analyses.graphs.tissue import VIEWS, graph_on_tissue
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.composite import composite, default_channels
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue import TissueView
from cellecm_core.study import Study

FULL_CONTRAST = (0, 100)


def displayed_rois(study: Study, display: Mapping[str, Any]) -> list[str]:
    first, second = display.get("roi", ""), display.get("second_roi", "")
    return [first if first in study.rois else study.rois[0], *[second] * (second in study.rois)]


def displayed_graph(
    style: Style, rois: Sequence[str], settings: GraphSettings, display: Mapping[str, Any]
) -> TissueView:
    """A choice that this study cannot follow is at its default, as the page's widgets show it."""
    study, pictures = style.study, []
    if display.get("image"):
        channels = _among(display.get("channels"), study.channels, default_channels(study))
        black, full = display.get("contrast", FULL_CONTRAST)
        contrast = black / 100, full / 100
        pictures = [composite(study, roi, channels, contrast=contrast) for roi in rois]
    layers = display.get("layers", VIEWS["Joint"]) if study.has_ecm else VIEWS["Cell"]
    view = graph_on_tissue(style, rois, settings, layers, pictures)
    if (name := display.get("colour_by")) and name in colourings(study):
        types = _among(display.get("colour_types"), study.cell_types, [])
        return coloured(view, study, rois, name, types)
    return view


def _among(chosen: list[str] | None, known: Sequence[str], default: list[str]) -> list[str]:
    return chosen if chosen is not None and set(chosen) <= set(known) else default
