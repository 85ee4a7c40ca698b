"""Settings of the search."""

from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import ClusterSettings, GraphSettings


class SearchSettings(Settings):
    """Holds none of the settings that are searched, so applying the best keeps the result."""

    section = "tune"

    clusters: ClusterSettings = ClusterSettings()
    trials: int = setting(100, "Trials", "Settings tried for each graph.", low=1, high=1000)


class TuneSettings(SearchSettings):
    """The command's: `best.toml` is a whole set of graph settings."""

    graphs: GraphSettings = GraphSettings()
