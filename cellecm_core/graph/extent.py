"""Where each ROI holds tissue, so that densities are per area of tissue and not of glass."""

from dataclasses import dataclass

import numpy as np

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters, ecm_clusters
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.study import Study, reads

# An empty place is a hole once a disc of this radius fits into it.
HOLE_RADIUS_UM = 50
_GRID_UM = 10
_MOST_SQUARES = 16_000_000


@dataclass(frozen=True, eq=False)
class Extent:
    """mask: (row, column) squares of about 10 µm that tile `bounds_um`, True in the tissue."""

    bounds_um: tuple[float, float, float, float]
    mask: np.ndarray

    @property
    def area_um2(self) -> float:
        left, top, right, bottom = self.bounds_um
        return float((right - left) * (bottom - top) * self.mask.mean())

    def squares(self, xy_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each point."""
        corner, opposite = np.reshape(self.bounds_um, (2, 2))
        counts = np.array(self.mask.shape[::-1])
        column, row = ((xy_um - corner) / (opposite - corner) * counts).clip(0, counts - 1).T
        return row.astype(int), column.astype(int)

    def holds(self, xy_um: np.ndarray) -> np.ndarray:
        return self.mask[self.squares(xy_um)]


def extent_of(xy_um: np.ndarray, bounds_um: tuple[float, float, float, float]) -> Extent:
    """The points, closed morphologically. The ROI's edge does not eat into the tissue."""
    from scipy.ndimage import distance_transform_edt

    left, top, right, bottom = bounds_um
    sides = np.array([bottom - top, right - left])
    counts = np.ceil(sides / max(_GRID_UM, np.sqrt(sides.prod() / _MOST_SQUARES))).astype(int)
    taken = Extent(bounds_um, np.zeros(counts, bool))
    if not len(xy_um):
        return taken
    taken.mask[taken.squares(xy_um)] = True
    near = distance_transform_edt(~taken.mask, sides / counts) <= HOLE_RADIUS_UM
    if near.all():
        return Extent(bounds_um, near)
    return Extent(bounds_um, distance_transform_edt(near, sides / counts) > HOLE_RADIUS_UM)


@step(version=1, reads=(reads.cells,), needs=(ecm_clusters,), on_disk=False)
def tissue_extents(study: Study, settings: ClusterSettings) -> dict[str, Extent]:
    """Tissue is where cells or ECM nodes are, with the gaps between them that are no holes."""
    clusters = ecm_clusters(study, settings) if study.has_ecm else None

    def extent(roi: str) -> Extent:
        points = [study.cell_xy_um(roi)]
        if clusters and roi in clusters.maps:
            points.append(clusters.lattices[roi].centres_um(*np.nonzero(clusters.maps[roi])))
        return extent_of(np.concatenate(points), study.bounds_um(roi))

    return dict(zip(study.rois, map_tasks(extent, study.rois), strict=True))


def cluster_areas_um2(clusters: EcmClusters, roi: str) -> np.ndarray:
    """(cluster,) without background. A patch at the image's edge counts by the pixels it has."""
    lattice = clusters.lattices[roi]
    heights, widths = (np.bincount(np.arange(n) // lattice.patch_px) for n in lattice.image_shape)
    pixels = np.outer(heights, widths).ravel()
    sums = np.bincount(clusters.maps[roi].ravel(), pixels, 1 + len(clusters.labels))
    return sums[1:] * lattice.pixel_size_um**2
