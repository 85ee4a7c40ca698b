"""The settings around which findings are checked."""

from cellecm_core.analyses.interactions.settings import InteractionSettings
from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.engine.settings import Settings
from cellecm_core.graph.settings import GraphSettings


class SensitivitySettings(Settings):
    graphs: GraphSettings = GraphSettings()
    niches: NicheSettings = NicheSettings()
    interactions: InteractionSettings = InteractionSettings()
