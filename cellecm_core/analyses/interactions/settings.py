"""Settings of the interaction test."""

from typing import Literal

from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study.choices import DesignSettings


class PermutationSettings(Settings):
    section = "interactions"

    graphs: GraphSettings = GraphSettings()
    permutations: int = setting(
        1000, "Permutations", "Draws from the null in each ROI.", low=20, high=100_000
    )
    method: Literal["classic", "histocat", "patch"] = setting(
        "classic",
        "Counting method",
        "classic is B neighbours per A node; histocat, per A node that has any; patch, the share "
        "of A nodes with enough B neighbours.",
    )
    min_neighbours: int = setting(
        3, "Enough neighbours", "B neighbours that the patch method asks for.", low=1, high=30
    )
    null: Literal["shift", "shuffle"] = setting(
        "shift",
        "Null for cell-ECM pairs",
        "shift slides the map of cell types over the matrix and keeps their clumps; shuffle "
        "scatters them, and calls too many pairs where types come in clumps.",
    )


class InteractionSettings(PermutationSettings):
    by: str = DesignSettings.shared("by")
    rank_test: bool = DesignSettings.shared("rank_test")
    chance: Literal["compartments", "roi", "roi-mean"] = setting(
        "compartments",
        "Chance between conditions",
        "compartments allows for how much tumour, stroma or follicle an ROI has. roi pools the "
        "per-ROI test's values, which change with composition; roi-mean averages their ratios.",
        before="roi-mean",
    )
