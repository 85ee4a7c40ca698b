"""The settings of every analysis that gives features."""

from cellecm_core.analyses.markers.settings import MarkerSettings
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.analyses.niches.settings import NicheFitSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.graph.settings import GraphSettings


class FeatureSettings(Settings):
    section = "features"

    graphs: GraphSettings = GraphSettings()
    niches: NicheFitSettings = NicheFitSettings()
    markers: MarkerSettings = MarkerSettings()
    matrix: MatrixSettings = MatrixSettings()
