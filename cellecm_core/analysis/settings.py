"""Settings of niches, interactions and tuning, layered so that cheap ones redo no costly work."""

from typing import Annotated, Literal

from pydantic import Field

from cellecm_core.graph.settings import ClusterSettings, GraphSettings
from cellecm_core.workflow.settings import Settings, setting

MOST_NICHES = 12


class ConditionSettings(Settings):
    by: str = setting(
        "",
        "Compare by",
        "The sample column whose conditions are compared; else the likeliest one, if any.",
        metavar="COLUMN",
    )


class CommunitySettings(GraphSettings):
    graph: Literal["cell-ecm", "cell"] = setting(
        "cell-ecm", "Graph", "Whether niches see the matrix too, or cells alone."
    )
    clustering: Literal["neighbourhood", "lisa", "spectral", "leiden"] = setting(
        "neighbourhood",
        "Clustering",
        "neighbourhood clusters counts of neighbours; lisa, local enrichment within radii; "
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
        "The cell types to sort into niches, or all; else the immune types.",
        metavar="A,B|all",
    )
    radii_um: tuple[Annotated[float, Field(ge=1, le=200)], ...] = setting(
        (10.0, 20.0, 50.0),
        "Radii",
        "Distances in µm at which LISA measures enrichment; else 10,20,50.",
        metavar="UM,UM",
    )


class NicheSettings(ConditionSettings, NicheSpaceSettings):
    k: int = setting(4, "K", "Number of niches.", low=2, high=MOST_NICHES)


class PermutationSettings(GraphSettings):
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


class InteractionSettings(ConditionSettings, PermutationSettings):
    pass


class SensitivitySettings(NicheSettings, InteractionSettings):
    pass


class MapSettings(Settings):
    """What the silhouette map shares with the clusters: all but the two settings that it varies."""

    scaling: Literal["percentile", "zscore"] = ClusterSettings().scaling
    background: Literal["auto", "lowest", "none"] = ClusterSettings().background
    seed: int = ClusterSettings().seed


class SearchSettings(ClusterSettings):
    """Holds none of the settings that are searched, so applying the best keeps the result."""

    trials: int = setting(100, "Trials", "Settings tried for each graph.", low=1, high=1000)


class TuneSettings(SearchSettings, GraphSettings):
    pass
