"""The families `fibre` and `distance` of the feature table."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.matrix import areas
from cellecm_core.analyses.matrix.boundaries import (
    Boundary,
    angle_shares,
    cover_shares,
    grids_of,
    shelved,
    with_distances,
)
from cellecm_core.analyses.matrix.fibres import (
    NO_CHANNEL,
    TOO_COARSE,
    fibre_formers,
    fibre_table,
    find_fibres,
)
from cellecm_core.analyses.matrix.nearest import territorial_labels
from cellecm_core.analyses.matrix.placement import ZONES, nearest_ratios, preferences, zone_of
from cellecm_core.analyses.matrix.settings import MatrixSettings
from cellecm_core.analyses.matrix.targets import (
    Target,
    cluster_labels,
    target_labels,
    target_of,
    target_steps,
)
from cellecm_core.engine.steps import step
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.extent import tissue_extents
from cellecm_core.graph.tiles import map_rois
from cellecm_core.study import Study, reads
from cellecm_core.study.names import find_name

# Each measure's column of the fibre table, and the scale on which it is compared.
FIBRE_MEASURES = {
    "alignment": ("alignment", "linear"),
    "density": ("density", "linear"),
    "thickness": ("thickness_um", "log"),
    "gap": ("gap_um", "log"),
}
_KEYS = ["family", "feature", "measure", "label", "marker", "target", "scale", "unit", "shown_as"]


def fibre_features(study: Study, table: pd.DataFrame) -> Features:
    """Of each marker that shows fibres in some ROI. Where it shows none, their density is 0."""
    markers = list(table["marker"][table["patches"] > 0].drop_duplicates())
    markers = [name for name in table["marker"].unique() if name in markers]
    cells = pd.MultiIndex.from_product([markers, study.rois])
    rows = table.set_index(["marker", "roi"]).reindex(cells)
    is_readable = rows["note"].notna() & ~rows["note"].isin([NO_CHANNEL, TOO_COARSE])
    rows["density"] = rows["density"].astype(float).fillna(0).where(is_readable)
    parts = []
    for measure, (column, scale) in FIBRE_MEASURES.items():
        value, weight = (
            rows[name].to_numpy(float).reshape(len(markers), len(study.rois))
            for name in (column, "tissue_um2" if measure == "density" else "patches")
        )
        names = [f"{marker} fibre {measure}" for marker in markers]
        keys = feature_keys("fibre", names, measure=measure, marker=markers, target="")
        weight = np.where(np.isnan(value), 0, weight)
        parts.append(Features(keys.assign(scale=scale, unit=measure), study.rois, value, weight))
    return Features.joined(parts)


@step(
    version=1,
    reads=(reads.cells, reads.type_groups, reads.subjects),
    needs=lambda study, own: [find_fibres, tissue_extents, *target_steps(study, own.boundaries)],
)
def matrix_features(study: Study, settings: MatrixSettings) -> Features:
    """The targets are every ECM cluster, the types that form territories, and `to` if it exists."""
    own = settings.boundaries
    settings = settings.but(fibre_markers=settings.fibres.fibre_markers or fibre_formers(study))
    fibres, clusters = find_fibres(study, settings), clusters_if_any(study, own.niches.graphs)
    grids = {roi: grid for roi, grid in grids_of(study, own).items() if grid.fits}
    chosen = filter(None, [find_name(own.to, target_labels(study, own))] if own.to else [])
    usual = [*cluster_labels(study, own), *territorial_labels(study)]
    parts, zones = [fibre_features(study, fibre_table(study, settings))], {}
    for label in dict.fromkeys([*usual, *chosen]):
        target = target_of(study, own.but(to=label))
        # Fibres meet the edge of their own cluster mostly because they make it.
        is_edge = bool(study.images) and (target.side is not None or label == own.to)
        boundary = _boundary(target, grids, signed=is_edge)
        zones[target] = _cell_zones(study, boundary, settings.margin_um)
        if is_edge:
            parts.append(angle_shares(study, boundary, fibres, settings.margin_um))
            parts.append(cover_shares(study, boundary, clusters))
        boundary.fields.discard()
    if len(study.cell_types) > 1:
        stratum = _strata(study, zones)
        parts += [
            one for target in zones for one in preferences(study, target, zones[target], stratum)
        ]
        parts.append(nearest_ratios(study, stratum))
    joined = Features.joined(parts)
    joined = joined.only(joined.weight.any(axis=1))
    keys = joined.keys.reindex(columns=_KEYS).astype(object)
    return replace(joined, keys=keys.where(keys.notna(), "").astype(str))


def _boundary(target: Target, grids: dict[str, areas.Grid], *, signed: bool) -> Boundary:
    """Unless `signed`, all the inside is at one depth, which halves the work."""

    def field(roi: str) -> np.ndarray:
        grid, mask = grids[roi], target.area(roi, grids[roi])
        if signed:
            return areas.signed_distance(mask, grid.side_um, grid.is_kept)
        return np.where(grid.is_kept, areas.distance_from(mask, grid.side_um), np.float32(np.nan))

    fields = map_rois(target.study, field, rois=list(grids), then=shelved)
    return Boundary(target.label, False, grids, with_distances(grids, fields))


def _cell_zones(study: Study, boundary: Boundary, margin_um: float) -> np.ndarray:
    zones = np.full(len(study.cells), ZONES, np.uint8)
    for roi, field in boundary.fields.items():
        distance_um = field[boundary.grids[roi].patch_of(study.cell_xy_um(roi))]
        zones[study.cell_rows(roi)] = zone_of(distance_um, margin_um)
    return zones


def _strata(study: Study, zones: dict[Target, np.ndarray]) -> np.ndarray:
    """(cell,) a number for each combination of targets that cells are in or next to."""
    stratum = np.zeros(len(study.cells), int)
    for zone in zones.values():
        stratum = pd.factorize(3 * stratum + np.minimum(zone, 2))[0]
    return stratum
