"""Cells, markers and matrix in bands of distance, each per area or per cell of its band."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import cell_markers, stains
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.matrix.boundaries import Distances, measure_distances
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.clusters import corrected_means, ecm_clusters
from cellecm_core.graph.extent import tissue_extents
from cellecm_core.graph.tiles import map_rois, row_bands
from cellecm_core.study import Study
from cellecm_core.study.outline import UM2_PER_MM2

Measure = Literal["density", "matrix", "intensity", "marker"]
BANDS_INSIDE, BANDS_OUTSIDE = 5, 10
_BANDS = BANDS_INSIDE + BANDS_OUTSIDE
_FEWEST_CELLS, _LEAST_MM2 = 5, 0.002


def profile_measures(study: Study) -> list[Measure]:
    there: dict[Measure, object] = {
        "density": len(study.cells),
        "matrix": study.has_ecm,
        "intensity": study.has_ecm,
        "marker": stains(study),
    }
    return [measure for measure, is_there in there.items() if is_there]


def band_of(distance_um: np.ndarray, band_um: float) -> np.ndarray:
    """From 0, the innermost. Places beyond the bands, or without a distance, get one past all."""
    band = np.floor(distance_um / band_um) + BANDS_INSIDE
    return np.where((band >= 0) & (band < _BANDS), band, _BANDS).astype(int)


def profile(study: Study, settings: MatrixSettings, measure: Measure) -> Features:
    """A feature for each `label` and band, whose middle is `distance_um`.

    density: cells per mm² of tissue. matrix: each ECM cluster's share of the tissue.
    intensity: each ECM marker's mean over the tissue. marker: each marker's mean over the cells.
    """
    distances, extents = measure_distances(study, settings), tissue_extents(study, settings)
    labels, values_of, of_cells = _source(study, settings, measure)

    def sums(roi: str) -> np.ndarray:
        """(2, label, band): the amounts, and what they are out of."""
        if roi not in distances.fields or not (of_cells or roi in study.images):
            return np.zeros((2, len(labels), _BANDS))
        grid, field = distances.grids[roi], distances.fields[roi]
        tissue = extents[roi].grid(*grid.axes_um())
        tissue[cells := grid.patch_of(study.cell_xy_um(roi))] = True

        def over_patches(rows: slice) -> np.ndarray:
            band = band_of(field[rows].ravel(), settings.band_um)
            area = (grid.areas_um2(rows) * tissue[rows]).ravel() / UM2_PER_MM2
            values = np.empty(0) if of_cells else values_of(roi, rows)
            return np.array([_by_band(band, area * np.ravel(one)) for one in (1, *values)])

        area, *amounts = np.sum(map_tasks(over_patches, row_bands(grid.shape)), axis=0)
        out_of = np.tile(area, (len(labels), 1))
        if not of_cells:
            return np.array([np.reshape(amounts, out_of.shape), out_of])
        band = _cell_bands(study, distances, roi, field[cells], settings.band_um)
        values = values_of(roi)
        if measure == "marker":
            out_of = np.array([_by_band(band, np.isfinite(one)) for one in values])
        return np.array([[_by_band(band, np.nan_to_num(one)) for one in values], out_of])

    found = np.stack(map_rois(study, sums), axis=-1).reshape(2, -1, len(study.rois))
    middles = (np.arange(_BANDS) - BANDS_INSIDE + 0.5) * settings.band_um
    keys = pd.MultiIndex.from_product([labels, middles], names=["label", "distance_um"])
    return Features.of_counts(
        keys.to_frame(index=False).assign(measure=measure), study.rois, *found
    )


def profile_table(study: Study, profiles: Features) -> pd.DataFrame:
    """subject, condition, measure, label, distance_um and value, with a subject's ROIs pooled.

    A sliver of a band is left out: one cell in it would tower over the profile.
    """
    condition = study.design.condition()
    rois = pd.MultiIndex.from_arrays(
        [study.design.subject, condition.texts if condition else [""] * len(study.rois)]
    )
    unit, units = rois.factorize()
    values, weights = (one.T for one in profiles.pooled(unit, len(units)))
    least = np.where(profiles.keys["measure"] == "marker", _FEWEST_CELLS, _LEAST_MM2)
    own, feature = np.nonzero(weights >= least)
    people = units.to_frame(index=False, name=["subject", "condition"]).take(own)
    keys = profiles.keys[["measure", "label", "distance_um"]].take(feature)
    table = pd.concat([part.reset_index(drop=True) for part in (people, keys)], axis=1)
    return table.assign(value=values[own, feature])


def _by_band(band: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(band, weights, _BANDS + 1)[:_BANDS]


def _cell_bands(
    study: Study, distances: Distances, roi: str, patch_um: np.ndarray, band_um: float
) -> np.ndarray:
    """A cell is in the band of its patch, as the band's area is that of its patches. A cell that
    is itself measured to counts by the nearest other.
    """
    own_um = distances.cells_um[study.cell_rows(roi)]
    return band_of(own_um if distances.to_nearest else patch_um, band_um)


def _source(
    study: Study, settings: MatrixSettings, measure: Measure
) -> tuple[Sequence[str], Callable[..., np.ndarray], bool]:
    """The labels, a function that gives an ROI's values for each, and whether these are by cell.
    For patches it also takes a slice of rows.
    """
    if measure == "density":
        labels = [*study.cell_types, *study.type_groups]
        members = np.array([np.isin(study.cell_types, study.types_named(one)) for one in labels])
        return labels, lambda roi: members[:, study.cell_type_codes(roi)], True
    if measure == "marker":
        markers = cell_markers(study)
        return markers.markers, lambda roi: markers.values[study.cell_rows(roi)].T, True
    if measure == "intensity":
        return study.ecm_markers, corrected_means(study, settings), False
    clusters = ecm_clusters(study, settings)
    numbers = np.arange(len(clusters.labels))[:, None, None] + 1
    return clusters.labels, lambda roi, rows: clusters.maps[roi][rows] == numbers, False
