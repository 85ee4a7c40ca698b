"""All the matrix measures of a cohort, as the tables that `cellecm matrix` writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import cell_markers
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.graphs.amounts import ALL_MATRIX, matrix_areas, matrix_intensities
from cellecm_core.analyses.matrix.boundaries import angle_shares, cover_shares, measure_distances
from cellecm_core.analyses.matrix.fibres import fibre_table, find_fibres
from cellecm_core.analyses.matrix.profiles import profile, profile_measures, profile_table
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.engine.steps import Step, step
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.extent import tissue_extents
from cellecm_core.study import Study, reads


@dataclass(frozen=True, eq=False)
class Matrix:
    """The tables are described in docs/matrix.md. `target` is the label that was measured to."""

    settings: MatrixSettings
    target: str
    amounts: pd.DataFrame
    intensities: pd.DataFrame
    fibres: pd.DataFrame
    distances: pd.DataFrame
    boundary: pd.DataFrame
    profiles: pd.DataFrame
    notes: tuple[str, ...] = ()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: one for name, one in vars(self).items() if isinstance(one, pd.DataFrame)}

    def summary(self) -> str:
        lines = []
        if len(self.fibres):
            shown = self.fibres["alignment"].notna().groupby(self.fibres["marker"], sort=False)
            counts = [f"{marker} in {own.sum()}" for marker, own in shown]
            rois = counted(self.fibres["roi"].nunique(), "ROI")
            lines.append(f"Of {rois}, these show fibres: {listing(counts, 12)}.")
        if self.target:
            measured = counted(int(self.distances["distance_um"].notna().sum()), "cell")
            lines.append(f"{measured} have a distance to {self.target}.")
        return "\n".join([*lines, *self.notes])


def _needs(study: Study, settings: MatrixSettings) -> list[Step[Any, Any]]:
    return [find_fibres, measure_distances, tissue_extents, cell_markers]


def _cell_ids(study: Study, settings: MatrixSettings) -> reads.Digests:
    return reads.cell_columns(study, ["cell_id"])


@step(version=1, reads=(reads.comparison, _cell_ids), needs=_needs, on_disk=False)
def measure_matrix(study: Study, settings: MatrixSettings) -> Matrix:
    """Amounts, fibres, and the boundary of `to` with the distances from it."""
    distances = measure_distances(study, settings)
    amounts, intensities = _amounts(study, settings)
    profiles = [profile(study, settings, measure) for measure in profile_measures(study)]
    if not profiles:
        raise InputError("There are neither cells nor ECM markers to measure.")
    boundary = boundary_features(study, settings)
    shares = _long(boundary, "share", "patches")
    shares["label"] = shares["label"] + shares["marker"]
    return Matrix(
        settings,
        distances.label,
        amounts,
        intensities,
        fibre_table(study, settings),
        distances.table(study),
        shares[["roi", "target", "measure", "label", "share", "patches"]],
        profile_table(study, Features.joined(profiles)),
        distances.notes(study),
    )


def boundary_features(study: Study, settings: MatrixSettings) -> Features:
    """The fibres' angles to the boundary of `to`, and each ECM cluster's cover of it."""
    distances = measure_distances(study, settings)
    clusters = clusters_if_any(study, settings.boundaries.niches.graphs)
    angles = angle_shares(study, distances, find_fibres(study, settings), settings.margin_um)
    return Features.joined([angles, cover_shares(study, distances, clusters)])


def _amounts(study: Study, settings: MatrixSettings) -> tuple[pd.DataFrame, pd.DataFrame]:
    columns = ["roi", "label", "area_um2", "share", "tissue_um2"], ["roi", "marker", "intensity"]
    if not study.has_ecm:
        return pd.DataFrame(columns=columns[0]), pd.DataFrame(columns=columns[1])
    graphs = settings.boundaries.niches.graphs
    areas = _long(matrix_areas(study, graphs), "share", "tissue_um2")
    areas = areas[areas["label"] != ALL_MATRIX].reset_index(drop=True)
    areas["area_um2"] = (areas["share"] * areas["tissue_um2"]).round(2)
    levels = _long(matrix_intensities(study, graphs), "intensity", "tissue_um2")
    return areas[columns[0]], levels[columns[1]]


def _long(features: Features, value: str, weight: str) -> pd.DataFrame:
    """A row for each ROI and feature that was measured."""
    roi, feature = np.nonzero(features.weight.T > 0)
    table = features.keys.take(feature).reset_index(drop=True)
    numbers = {value: features.value[feature, roi], weight: features.weight[feature, roi]}
    return table.assign(roi=np.array(features.rois, object)[roi], **numbers)
