"""The graph's settings, in the order in which the steps need them."""

from typing import Annotated, Literal

from pydantic import Field

from cellecm_core.engine.settings import Settings, setting

MOST_CLUSTERS = 16
Scaling = Literal["fitted", "percentile", "zscore"]


class PatchSettings(Settings):
    section = "graph"

    patch_size_um: float = setting(
        5.0,
        "P_size",
        "Side of an ECM patch, rounded to whole pixels.",
        low=1,
        high=50,
        step=0.5,
        unit="µm",
    )
    scaling: Scaling = setting(
        "fitted",
        "Marker scaling",
        "fitted corrects each ROI's or batch's background and gain, and removes hot pixels; "
        "percentile only divides by the cohort's percentile; zscore is the paper's, per ROI.",
        before="percentile",
    )
    cluster_fibres: tuple[str, ...] = setting(
        (),
        "Cluster by fibres",
        "ECM markers whose fibre alignment joins the intensities, so that aligned and tangled "
        "matrix become different clusters. Raise K_ECM to make room for both.",
        metavar="A,B",
        before=(),
    )
    cluster_fibre_scale_um: float = setting(
        1.5,
        "Scale of those fibres",
        "The fibre scale for the clustering: about half the thickness of the fibres.",
        low=0.25,
        high=10,
        step=0.25,
        unit="µm",
        before=1.5,
    )


class ClusterSettings(PatchSettings):
    k_ecm: Annotated[int, Field(ge=2, le=MOST_CLUSTERS)] | Literal["auto"] = setting(
        4,
        "K_ECM",
        "Number of patch clusters, background included; auto takes the best silhouette.",
        metavar="N|auto",
    )
    background: Literal["auto", "lowest", "none"] = setting(
        "auto",
        "Background",
        "auto drops the dimmest cluster unless it holds real signal; lowest always drops it; "
        "none drops only patches without any signal.",
    )
    seed: int = setting(0, "Seed", "Fixes every random choice.", low=0, high=2**31 - 1)


class GraphSettings(ClusterSettings):
    n_edge: int = setting(
        5, "N_edge", "Nearest neighbours that each node picks, besides itself.", low=1, high=30
    )
    dmax_cc_um: float = setting(
        17.0, "Dmax_CC", "Longest cell-cell edge.", low=0, high=200, step=0.5, unit="µm"
    )
    dmax_ce_um: float = setting(
        7.0, "Dmax_CE", "Longest cell-ECM edge.", low=0, high=200, step=0.5, unit="µm"
    )
    dmax_ee_um: Annotated[float, Field(ge=0, le=200)] | Literal["auto", "none"] = setting(
        "auto",
        "Dmax_EE",
        "Longest ECM-ECM edge: auto is 1.5 patch sides, and none has no cap, as in the paper.",
        unit="µm",
        metavar="UM|auto|none",
    )
