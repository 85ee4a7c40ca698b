"""The silhouette of ECM clusters over a grid of P_size and K_ECM, with a picture of each."""

import math
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Literal

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, counted
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import cluster_patches, ecm_clusters
from cellecm_core.graph.patches import Lattice, ecm_patches
from cellecm_core.graph.settings import ClusterSettings, PatchSettings, Scaling
from cellecm_core.graph.tiles import area_um2, is_slide, sampled_tiles, tiles_of
from cellecm_core.io.cores import CroppedImage
from cellecm_core.study import RoiImage, Study, reads
from cellecm_core.study.batches import staining_units
from cellecm_core.study.image_parts import analysed_image

PATCH_SIZES_UM = (3.0, 5.0, 10.0, 15.0)
CLUSTER_COUNTS = (2, 3, 4, 5, 6, 7, 8)
MOST_ROIS = 8
_SAMPLED_AREA_UM2 = 5e6
_THUMBNAIL_UM = 420
_LEAST_CELL_SHARE = 0.1
SAMPLED_TILE_UM = 1000


class MapSettings(Settings):
    """What the map shares with the clusters: all but the two settings that it varies."""

    scaling: Scaling = ClusterSettings.shared("scaling")
    background: Literal["auto", "lowest", "none"] = ClusterSettings.shared("background")
    seed: int = ClusterSettings.shared("seed")


@dataclass(frozen=True, eq=False)
class SilhouetteMap:
    """table: patch_size_um, k_ecm and silhouette, fitted on `rois`.
    thumbnails: for each row of the table, cluster numbers in the middle of `shown_roi`.
    tiles: how many were sampled from slides, to stand for them.
    """

    rois: tuple[str, ...]
    shown_roi: str
    table: pd.DataFrame
    thumbnails: list[np.ndarray]
    tiles: int = 0

    @property
    def sampling(self) -> str:
        sample = f"{counted(self.tiles, 'random tile')} of up to {SAMPLED_TILE_UM:,} µm a side"
        return f" Whole slides were represented by {sample}." * bool(self.tiles)


def check_mappable(study: Study) -> None:
    if not study.has_ecm:
        raise InputError("A silhouette map needs images and ECM markers (--ecm).")


@step(version=2, reads=(reads.cells,), needs=(ecm_clusters,))
def map_silhouettes(study: Study, settings: MapSettings) -> SilhouetteMap:
    """Fitted on a few ROIs. None of its patches or clusterings enters the cache."""
    check_mappable(study)
    rois = _spread_rois(study)
    each = math.ceil(MOST_ROIS / len(rois))
    parts = {
        name: (roi, image)
        for roi in rois
        for name, image in _parts(study, roi, each, settings.seed).items()
    }
    samples = study.samples.loc[[roi for roi, _ in parts.values()]].set_axis(list(parts))
    sampled = replace(
        study, samples=samples, images={name: one for name, (_, one) in parts.items()}
    )
    patches = {
        size: ecm_patches.function(sampled, PatchSettings.of(settings, patch_size_um=size))
        for size in PATCH_SIZES_UM
    }
    grid, by_roi = list(product(PATCH_SIZES_UM, CLUSTER_COUNTS)), staining_units(study)
    units = {name: by_roi.get(roi, roi) for name, (roi, _) in parts.items()}

    def fit(point: tuple[float, int]) -> tuple[float, dict[str, np.ndarray]]:
        size, k = point
        own = ClusterSettings.of(settings, patch_size_um=size, k_ecm=k)
        clusters = cluster_patches(patches[size], own, units)
        crops = {roi: _middle(clusters.maps[roi], clusters.lattices[roi]) for roi in units}
        return clusters.silhouettes[k], crops

    scores, crops = zip(*map_tasks(fit, grid, "Clustering patches", remote=True), strict=True)
    shown = max(parts, key=lambda roi: sum(_variety(own[roi]) for own in crops))
    table = pd.DataFrame(grid, columns=["patch_size_um", "k_ecm"]).assign(silhouette=scores)
    tiles = len(parts.keys() - rois)
    return SilhouetteMap(rois, parts[shown][0], table, [own[shown] for own in crops], tiles)


def _parts(study: Study, roi: str, count: int, seed: int) -> dict[str, RoiImage]:
    """By a name of their own: the ROI's image, or a slide's random tiles from where cells lie."""
    if not is_slide(study, roi):
        return {roi: study.images[roi]}
    bounds_um, image = study.bounds_um(roi), analysed_image(study, roi)
    tiles = tiles_of(bounds_um, SAMPLED_TILE_UM)
    cells = np.array([len(tile.points(study.cell_xy_um(roi))) for tile in tiles])
    peopled = list(compress(tiles, cells >= _LEAST_CELL_SHARE * cells.max()))
    parts: dict[str, RoiImage] = {}
    for tile in sampled_tiles(peopled, count, seed, roi):
        corners_px = np.array(tile.within(bounds_um)) / study.pixel_size_um(roi)
        left, top, right, bottom = np.rint(corners_px + 0.5).astype(int).tolist()
        shape = bottom - top, right - left
        parts[f"{roi} {tile}"] = CroppedImage(image.channels, shape, (), image, (left, top))
    return parts


def _spread_rois(study: Study) -> tuple[str, ...]:
    rois = [roi for roi in study.rois if roi in study.images]
    for roi in rois:
        Lattice.of(study, roi, max(PATCH_SIZES_UM))  # Refuses an unknown pixel size.
    areas = [SAMPLED_TILE_UM**2 if is_slide(study, r) else area_um2(study, r) for r in rois]
    fitting = math.ceil(_SAMPLED_AREA_UM2 / np.mean(areas))
    places = np.linspace(0, len(rois) - 1, min(MOST_ROIS, len(rois), fitting))
    return tuple(rois[round(place)] for place in places)


def _middle(numbers: np.ndarray, lattice: Lattice) -> np.ndarray:
    side = max(1, min(*numbers.shape, round(_THUMBNAIL_UM / lattice.side_um)))
    top, left = ((length - side) // 2 for length in numbers.shape)
    return numbers[top : top + side, left : left + side].copy()


def _variety(numbers: np.ndarray) -> float:
    return 1 - float(np.square(np.bincount(numbers.ravel()) / numbers.size).sum())
