"""Where each ROI holds tissue, so that densities are per area of tissue and not of glass."""

from dataclasses import dataclass

import numpy as np

from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters, ecm_clusters
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.graph.tiles import BAND_PATCHES, map_rois
from cellecm_core.study import Study, reads
from cellecm_core.study.outline import Bounds, Outline

# An empty place is a hole once a disc of this radius fits into it.
HOLE_RADIUS_UM = 50
_GRID_UM = 10
_MOST_SQUARES = 16_000_000
_DISC_POINTS = 48


@dataclass(frozen=True, eq=False)
class Extent:
    """mask: (row, column) squares of about 10 µm that tile `bounds_um`, True in the tissue.
    kept: what regions leave of the ROI. It cuts the mask exactly, so `mask` says nothing beyond it.
    """

    bounds_um: Bounds
    mask: np.ndarray
    kept: Outline | None = None

    @property
    def area_um2(self) -> float:
        left, top, right, bottom = self.bounds_um
        if not self.kept:
            return float((right - left) * (bottom - top) * self.mask.mean())
        own = self.mask[self.kept_squares()]
        return (self.kept & Outline.around(self.bounds_um)).area * (own.mean() if own.size else 1)

    @property
    def is_whole(self) -> bool:
        return not self.kept and bool(self.mask.all())

    def kept_squares(self) -> np.ndarray:
        left, top, right, bottom = self.bounds_um
        y, x = ((np.arange(count) + 0.5) / count for count in self.mask.shape)
        x, y = left + x * (right - left), top + y * (bottom - top)
        return self.kept.grid(x, y) if self.kept else np.ones(self.mask.shape, bool)

    def squares(self, xy_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each point."""
        corner, opposite = np.reshape(self.bounds_um, (2, 2))
        counts = np.array(self.mask.shape[::-1])
        column, row = ((xy_um - corner) / (opposite - corner) * counts).clip(0, counts - 1).T
        return row.astype(int), column.astype(int)

    def holds(self, xy_um: np.ndarray) -> np.ndarray:
        inside = self.mask[self.squares(xy_um)]
        return inside & self.kept.holds(xy_um) if self.kept else inside

    def grid(self, x_um: np.ndarray, y_um: np.ndarray) -> np.ndarray:
        """(y, x) `holds` for each point of a grid. Both axes rise."""
        rows, columns = (self.squares(np.column_stack([own, own])) for own in (y_um, x_um))
        inside = self.mask[np.ix_(rows[0], columns[1])]
        return inside & self.kept.grid(x_um, y_um) if self.kept else inside

    def share_around(self, xy_um: np.ndarray, radius_um: float) -> np.ndarray:
        """The share that is tissue, of the part of each point's disc that lies within the ROI."""
        from scipy.ndimage import distance_transform_edt

        shares = np.ones(len(xy_um))
        if self.is_whole:
            return shares
        corner, opposite = np.reshape(self.bounds_um, (2, 2))
        sides = (opposite - corner)[::-1] / self.mask.shape
        depth_um = distance_transform_edt(self.mask & self.kept_squares(), sides)
        near = depth_um[self.squares(xy_um)] < radius_um + 2 * sides.max()
        # A sunflower's seeds cover a disc evenly.
        steps = np.arange(_DISC_POINTS) + 0.5
        seeds = np.sqrt(steps / _DISC_POINTS) * np.exp(1j * steps * np.pi * (3 - np.sqrt(5)))
        centres, (tissue, total) = xy_um[near], np.ones((2, near.sum()))  # The point itself is.
        for seed in seeds * radius_um:
            points = centres + np.array([seed.real, seed.imag])
            in_roi = ((points >= corner) & (points <= opposite)).all(axis=1)
            tissue, total = tissue + (in_roi & self.holds(points)), total + in_roi
        shares[near] = tissue / total
        return shares

    def outline(self) -> Outline:
        corner, opposite = np.reshape(self.bounds_um, (2, 2))
        sides = (opposite - corner) / self.mask.shape[::-1]
        tissue = Outline.of_mask(self.mask).moved(sides, corner)
        return tissue & self.kept if self.kept else tissue


def extent_of(xy_um: np.ndarray, bounds_um: Bounds, kept: Outline | None = None) -> Extent:
    """The points, closed morphologically. No edge of the ROI or a region eats into the tissue."""
    from scipy.ndimage import distance_transform_edt

    left, top, right, bottom = bounds_um
    sides = np.array([bottom - top, right - left])
    counts = np.ceil(sides / max(_GRID_UM, np.sqrt(sides.prod() / _MOST_SQUARES))).astype(int)
    taken = Extent(bounds_um, np.zeros(counts, bool), kept)
    if not len(xy_um):
        return taken
    for start in range(0, len(xy_um), BAND_PATCHES):
        taken.mask[taken.squares(xy_um[start : start + BAND_PATCHES])] = True
    near = distance_transform_edt(~taken.mask, sides / counts) <= HOLE_RADIUS_UM
    if kept:
        near |= ~taken.kept_squares()
    if near.all():
        return Extent(bounds_um, near, kept)
    return Extent(bounds_um, distance_transform_edt(near, sides / counts) > HOLE_RADIUS_UM, kept)


def graph_extent(graph: RoiGraph) -> Extent:
    """The same as `tissue_extents` gives for its ROI."""
    return extent_of(graph.xy_um, graph.bounds_um, graph.kept)


@step(version=1, reads=(reads.cells,), needs=(ecm_clusters,), on_disk=False)
def tissue_extents(study: Study, settings: ClusterSettings) -> dict[str, Extent]:
    """Tissue is where cells or ECM nodes are, with the gaps between them that are no holes."""
    clusters = ecm_clusters(study, settings) if study.has_ecm else None

    def extent(roi: str) -> Extent:
        points = [study.cell_xy_um(roi)]
        if clusters and roi in clusters.maps:
            points.append(clusters.lattices[roi].centres_um(*np.nonzero(clusters.maps[roi])))
        return extent_of(np.concatenate(points), study.bounds_um(roi), study.kept.get(roi))

    return dict(zip(study.rois, map_rois(study, extent), strict=True))


def cluster_areas_um2(clusters: EcmClusters, roi: str) -> np.ndarray:
    """(cluster,) without background. A patch at the image's edge counts by the pixels it has."""
    lattice = clusters.lattices[roi]
    heights, widths = (np.bincount(np.arange(n) // lattice.patch_px) for n in lattice.image_shape)
    pixels = np.outer(heights, widths).ravel()
    sums = np.bincount(clusters.maps[roi].ravel(), pixels, 1 + len(clusters.labels))
    return sums[1:] * lattice.pixel_size_um**2
