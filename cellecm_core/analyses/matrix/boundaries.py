"""Signed distances to one target, how fibres meet its boundary, and what covers that."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.matrix import areas
from cellecm_core.analyses.matrix.areas import Grid
from cellecm_core.analyses.matrix.fibres import NO_FIBRE, Fibres
from cellecm_core.analyses.matrix.settings import BoundarySettings
from cellecm_core.analyses.matrix.targets import Target, target_of, target_steps
from cellecm_core.engine.cache import ArrayFile
from cellecm_core.engine.errors import counted
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.shelf import Shelf, put_away
from cellecm_core.engine.steps import step
from cellecm_core.graph.clusters import EcmClusters
from cellecm_core.graph.tiles import check_size, map_rois, row_bands
from cellecm_core.stats.distance_transform import distances_to
from cellecm_core.stats.nearest_label import nearest_of_each
from cellecm_core.stats.orientation import angle_between
from cellecm_core.study import Study, reads

PARALLEL_DEG, PERPENDICULAR_DEG = 30, 60
COVER_UM = 10
_FEWEST_PATCHES = 10


@dataclass(frozen=True, eq=False)
class Boundary:
    """fields: float32 (row, column) signed distance of each patch, for the ROIs that have one.
    to_nearest: whether distances run to the nearest cell. Then nothing is inside.
    """

    label: str
    to_nearest: bool
    grids: dict[str, Grid]
    fields: Shelf

    def turns_deg(self, roi: str, angles: np.ndarray, margin_um: float) -> np.ndarray:
        """(row, column) from 0 to 90 between fibres and the boundary; NaN off its margin."""
        turns = np.full(angles.shape, np.nan, np.float32)
        for rows in row_bands(angles.shape):
            near, (own,) = self.turns_near(roi, angles[None], margin_um, rows)
            turns[rows][near] = own
        return turns

    def turns_near(
        self, roi: str, angles: np.ndarray, margin_um: float, rows: slice
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """The mask of the margin in these rows, and there the `turns_deg` of each marker."""
        field = self.fields[roi]
        near = np.abs(field[rows]) <= margin_um
        tangent = areas.tangent_deg(field, self.grids[roi].side_um, rows, near)
        markers = (own[rows][near] for own in angles)
        return near, [np.where(a == NO_FIBRE, np.nan, angle_between(a, tangent)) for a in markers]

    def cover(self, roi: str, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mask of the boundary's patches, and which of them have the matrix within reach."""
        side_um, field = self.grids[roi].side_um, self.fields[roi]
        rim, reach_um = areas.edge_of(field)[1], max(COVER_UM, side_um) + side_um / 2
        return rim, distances_to(matrix & (np.abs(field) <= reach_um))[rim] < reach_um / side_um


@dataclass(frozen=True, eq=False)
class Distances(Boundary):
    """cells_um: each cell's signed distance, in the order of `study.cells`.
    nearest_um: to the nearest other cell of the target; NaN for an ECM cluster.
    """

    cells_um: np.ndarray
    nearest_um: np.ndarray

    def notes(self, study: Study) -> tuple[str, ...]:
        if not (absent := len(study.rois) - len(self.fields)):
            return ()
        what = f"{self.label} cell" if self.to_nearest else f"boundary of {self.label}"
        note = f"There is no {what} in {absent} of {counted(len(study.rois), 'ROI')}"
        is_scattered = np.isfinite(self.nearest_um[np.isnan(self.cells_um)]).any()
        advice = " Scattered cells form no territory, but the nearest of them can be measured to."
        return (f"{note}, so their cells have no distance." + advice * bool(is_scattered),)

    def table(self, study: Study) -> pd.DataFrame:
        cells = study.cells[["roi", "cell_id", "cell_type", "x_um", "y_um"]]
        return cells.assign(
            target=pd.Categorical.from_codes(np.zeros(len(cells), int), [self.label]),
            distance_um=self.cells_um.round(2) + 0.0,
            nearest_cell_um=self.nearest_um.round(2),
        )


def shelved(field: np.ndarray) -> np.ndarray | ArrayFile | None:
    """None where no patch has a distance."""
    return put_away(field) if np.isfinite(field).any() else None


def with_distances(rois: Iterable[str], fields: Iterable[np.ndarray | ArrayFile | None]) -> Shelf:
    return Shelf({roi: own for roi, own in zip(rois, fields, strict=True) if own is not None})


def grids_of(study: Study, settings: BoundarySettings) -> dict[str, Grid]:
    return {roi: Grid.of(study, roi, settings.niches.graphs.patch_size_um) for roi in study.rois}


@step(version=1, reads=(reads.cells, reads.type_groups), needs=target_steps, on_disk=False)
def measure_distances(study: Study, settings: BoundarySettings) -> Distances:
    target, grids = target_of(study, settings), grids_of(study, settings)
    to_nearest = settings.to_nearest and target.side is not None
    for roi, grid in grids.items():
        check_size(roi, grid.shape)
    found = map_rois(
        study,
        lambda roi: _roi_distances(target, roi, grids[roi], to_nearest),
        "Measuring distances",
        then=lambda own: (shelved(own[0]), *own[1:]),
    )
    fields, cells_um, nearest_um = zip(*found, strict=True)
    known = with_distances(study.rois, fields)
    cells = (np.concatenate(parts).astype(float) for parts in (cells_um, nearest_um))
    return Distances(target.label, to_nearest, grids, known, *cells)


def _roi_distances(
    target: Target, roi: str, grid: Grid, to_nearest: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from scipy.spatial import KDTree

    xy = target.study.cell_xy_um(roi)
    nearest = np.full(len(xy), np.nan)
    if target.side is not None:
        own = target.side[target.study.cell_rows(roi)] == 1
        nearest = nearest_of_each(xy, own - 1, 1)[0]
    if to_nearest:
        tree, field = KDTree(xy[own]), np.full(grid.shape, np.nan, np.float32)

        def fill(rows: slice) -> None:
            kept = grid.is_kept[rows]
            field[rows][kept] = tree.query(grid.band_centres_um(rows)[kept])[0]

        map_tasks(fill, row_bands(grid.shape))
        return field, nearest, nearest
    mask = target.area(roi, grid)
    field = areas.signed_distance(mask, grid.side_um, grid.is_kept)
    return field, areas.point_distances(grid, mask, xy), nearest


def angle_shares(study: Study, boundary: Boundary, fibres: Fibres, margin_um: float) -> Features:
    """Of each marker's fibres at the boundary, the shares parallel and perpendicular to it."""
    markers = fibres.markers * (not boundary.to_nearest)

    def count(roi: str) -> np.ndarray:
        if not (markers and roi in boundary.fields and roi in fibres.fields):
            return np.zeros((3, len(markers)))
        angles = fibres.fields[roi][:, 0]

        def in_band(rows: slice) -> np.ndarray:
            turns = np.array(boundary.turns_near(roi, angles, margin_um, rows)[1], np.float32)
            tests = turns < PARALLEL_DEG, turns > PERPENDICULAR_DEG, turns >= 0
            return np.array([[np.count_nonzero(one) for one in test] for test in tests])

        counts = np.sum(map_tasks(in_band, row_bands(angles.shape)), axis=0)
        return counts * (counts[2] >= _FEWEST_PATCHES)

    parallel, perpendicular, total = np.stack(map_rois(study, count), axis=-1)
    kinds, names = np.repeat(["parallel", "perpendicular"], len(markers)), markers * 2
    keys = feature_keys(
        "fibre",
        [f"{name} {kind} to {boundary.label}" for name, kind in zip(names, kinds, strict=True)],
        measure=kinds,
        label="",
        marker=list(names),
        target=boundary.label,
        unit="share",
    )
    return Features.of_counts(keys, study.rois, np.r_[parallel, perpendicular], np.r_[total, total])


def cover_shares(study: Study, boundary: Boundary, clusters: EcmClusters | None) -> Features:
    """The share of the boundary that each other ECM cluster lies along."""
    every = clusters.labels if clusters and not boundary.to_nearest else ()
    labels = [label for label in every if label != boundary.label]

    def count(roi: str) -> np.ndarray:
        counts = np.zeros((2, len(labels)))
        if clusters and roi in boundary.fields and roi in clusters.maps:
            for place, label in enumerate(labels):
                _, covered = boundary.cover(roi, clusters.maps[roi] == every.index(label) + 1)
                counts[:, place] = covered.sum(), len(covered)
        return counts

    names = [f"{label} cover of {boundary.label}" for label in labels]
    # More of a matrix covers more of any boundary, so this is an amount and no distance.
    keys = feature_keys("matrix", names, label=labels, target=boundary.label, measure="cover")
    keys = keys.assign(marker="", scale="linear", unit="cover", shown_as="distance")
    return Features.of_counts(keys, study.rois, *np.stack(map_rois(study, count), axis=-1))
