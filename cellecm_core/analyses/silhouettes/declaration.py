"""The silhouette map as an analysis."""

import math

from cellecm_core.analyses.declaration import Analysis
from cellecm_core.analyses.silhouettes.figures import (
    map_silhouettes_figures,
    map_silhouettes_methods,
)
from cellecm_core.analyses.silhouettes.grid import map_silhouettes

_QUICK_PIXELS = 10_000_000

SILHOUETTES = Analysis(
    id="silhouettes",
    title="Choice of ECM clusters",
    page="tune",
    step=map_silhouettes,
    is_quick=lambda study, settings: all(
        math.prod(image.shape) <= _QUICK_PIXELS for image in study.images.values()
    ),
    tables=lambda result: {"silhouettes": result.table},
    figures=map_silhouettes_figures,
    methods=map_silhouettes_methods,
    on_graph=False,
)
