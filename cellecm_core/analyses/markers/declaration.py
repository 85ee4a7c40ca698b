"""Marker levels as an analysis. Discover shows them."""

from cellecm_core.analyses.declaration import Analysis, always_quick
from cellecm_core.analyses.markers.family import MARKER_FAMILY
from cellecm_core.analyses.markers.measure import marker_features

MARKERS = Analysis(
    id="markers",
    title="Markers",
    page="discover",
    step=marker_features,
    is_quick=always_quick,
    tables=lambda features: {"markers": features.table()},
    features=marker_features,
    families=[MARKER_FAMILY],
)
