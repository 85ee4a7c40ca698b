"""How a marker is summed up over cells."""

from typing import Literal

from cellecm_core.analyses.niches.settings import NicheFitSettings
from cellecm_core.engine.settings import Settings, setting


class MarkerSettings(Settings):
    section = "markers"

    niches: NicheFitSettings = NicheFitSettings()
    marker_measure: Literal["level", "positive"] = setting(
        "level",
        "Marker measure",
        "level is the cells' mean value; positive is the share of cells above one threshold for "
        "the whole cohort.",
    )
