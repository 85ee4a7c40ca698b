"""Settings of niches, in the order in which the steps need them."""

from typing import Annotated, Literal

from pydantic import Field

from cellecm_core.engine.settings import Settings, setting
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study.choices import DesignSettings

MOST_NICHES = 30
USUAL_MOST_K = 12
GRAPH_NAMES = {"cell-ecm": "Cell-ECM graph", "cell": "Cell graph"}


class CommunitySettings(Settings):
    section = "niches"

    graphs: GraphSettings = GraphSettings()
    graph: Literal["cell-ecm", "cell"] = setting(
        "cell-ecm", "Graph", "Whether niches see the matrix too, or cells alone."
    )
    clustering: Literal["neighbourhood", "lisa", "spectral", "leiden"] = setting(
        "neighbourhood",
        "Clustering",
        "neighbourhood clusters who the neighbours are; lisa, local enrichment within radii; "
        "spectral and leiden cut each ROI's graph into communities and cluster those.",
    )
    parts: int = setting(
        12,
        "Parts per ROI",
        "Communities that spectral clustering cuts an ROI into.",
        low=2,
        high=40,
    )
    resolution: float = setting(
        1.0, "Resolution", "Higher gives smaller Leiden communities.", low=0.05, high=10, step=0.05
    )


class NicheSpaceSettings(CommunitySettings):
    types: tuple[str, ...] = setting(
        (),
        "Cell types",
        "The cell types or groups to sort into niches, or all; else the immune types.",
        metavar="A,B|all",
    )
    neighbours: Literal["nearest", "graph"] = setting(
        "nearest",
        "Neighbours",
        "nearest takes the types' shares among a fixed number of nearest cells. graph counts "
        "edges, as the paper does, so that denser tissue alone makes another niche.",
        before="graph",
    )
    n_nearest: int = setting(
        10, "Nearest cells", "How many cells make a neighbourhood.", low=3, high=50
    )
    radii_um: tuple[Annotated[float, Field(ge=1, le=200)], ...] = setting(
        (10.0, 20.0, 50.0),
        "Radii",
        "Distances in µm at which LISA measures enrichment; else 10,20,50.",
        metavar="UM,UM",
    )


class NicheCountSettings(NicheSpaceSettings):
    most_k: int = setting(USUAL_MOST_K, "Highest K", "That is scored.", low=2, high=MOST_NICHES)


class NicheFitSettings(NicheSpaceSettings):
    k: int = setting(4, "K", "Number of niches.", low=2, high=MOST_NICHES)


class NicheSettings(NicheFitSettings):
    by: str = DesignSettings.shared("by")
    rank_test: bool = DesignSettings.shared("rank_test")
