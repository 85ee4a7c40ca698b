"""The silhouette of ECM clusters over a grid of P_size and K_ECM, with a picture of each."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import cluster_patches, ecm_clusters
from cellecm_core.graph.patches import Lattice, ecm_patches
from cellecm_core.graph.settings import ClusterSettings, PatchSettings, Scaling
from cellecm_core.study import Study
from cellecm_core.study.batches import staining_units

PATCH_SIZES_UM = (3.0, 5.0, 10.0, 15.0)
CLUSTER_COUNTS = (2, 3, 4, 5, 6, 7, 8)
MOST_ROIS = 8
_SAMPLED_AREA_UM2 = 5e6
_THUMBNAIL_UM = 420
_LARGEST_ROI_MM2 = 75


class MapSettings(Settings):
    """What the map shares with the clusters: all but the two settings that it varies."""

    scaling: Scaling = ClusterSettings.shared("scaling")
    background: Literal["auto", "lowest", "none"] = ClusterSettings.shared("background")
    seed: int = ClusterSettings.shared("seed")


@dataclass(frozen=True, eq=False)
class SilhouetteMap:
    """table: patch_size_um, k_ecm and silhouette, fitted on `rois`.
    thumbnails: for each row of the table, cluster numbers in the middle of `shown_roi`.
    """

    rois: tuple[str, ...]
    shown_roi: str
    table: pd.DataFrame
    thumbnails: list[np.ndarray]


def check_mappable(study: Study) -> None:
    if not study.has_ecm:
        raise InputError("A silhouette map needs images and ECM markers (--ecm).")
    if (largest_mm2 := max(areas_um2(study).values()) / 1e6) > _LARGEST_ROI_MM2:
        raise InputError(
            f"The silhouette map takes ROIs of up to {_LARGEST_ROI_MM2} mm², and one has "
            f"{largest_mm2:.0f} mm². Cut it into smaller ROIs, or set K_ECM to auto."
        )


def areas_um2(study: Study) -> dict[str, float]:
    """Of each ROI that has an image."""
    lattices = {roi: Lattice.of(study, roi, 1) for roi in study.rois if roi in study.images}
    return {roi: math.prod(own.image_shape) * own.pixel_size_um**2 for roi, own in lattices.items()}


@step(version=1, needs=(ecm_clusters,))
def map_silhouettes(study: Study, settings: MapSettings) -> SilhouetteMap:
    """Fitted on a few ROIs. None of its patches or clusterings enters the cache."""
    check_mappable(study)
    rois = _spread_rois(study)
    sampled = replace(study, images={roi: study.images[roi] for roi in rois})
    patches = {
        size: ecm_patches.function(sampled, PatchSettings.of(settings, patch_size_um=size))
        for size in PATCH_SIZES_UM
    }
    grid, units = list(product(PATCH_SIZES_UM, CLUSTER_COUNTS)), staining_units(study)

    def fit(point: tuple[float, int]) -> tuple[float, dict[str, np.ndarray]]:
        size, k = point
        own = ClusterSettings.of(settings, patch_size_um=size, k_ecm=k)
        clusters = cluster_patches(patches[size], own, units)
        crops = {roi: _middle(clusters.maps[roi], clusters.lattices[roi]) for roi in rois}
        return clusters.silhouettes[k], crops

    scores, crops = zip(*map_tasks(fit, grid, "Clustering patches", remote=True), strict=True)
    shown = max(rois, key=lambda roi: sum(_variety(own[roi]) for own in crops))
    table = pd.DataFrame(grid, columns=["patch_size_um", "k_ecm"]).assign(silhouette=scores)
    return SilhouetteMap(rois, shown, table, [own[shown] for own in crops])


def _spread_rois(study: Study) -> tuple[str, ...]:
    rois, areas = zip(*areas_um2(study).items(), strict=True)
    fitting = math.ceil(_SAMPLED_AREA_UM2 / np.mean(areas))
    places = np.linspace(0, len(rois) - 1, min(MOST_ROIS, len(rois), fitting))
    return tuple(rois[round(place)] for place in places)


def _middle(numbers: np.ndarray, lattice: Lattice) -> np.ndarray:
    side = max(1, min(*numbers.shape, round(_THUMBNAIL_UM / lattice.side_um)))
    top, left = ((length - side) // 2 for length in numbers.shape)
    return numbers[top : top + side, left : left + side].copy()


def _variety(numbers: np.ndarray) -> float:
    return 1 - float(np.square(np.bincount(numbers.ravel()) / numbers.size).sum())
