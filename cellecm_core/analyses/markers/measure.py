"""Each marker in each cell type: overall, on each ECM cluster and in each niche."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import cell_markers, lineage_markers, stains
from cellecm_core.analyses.features.table import Features, feature_keys
from cellecm_core.analyses.graphs.amounts import ALL_CELLS
from cellecm_core.analyses.markers.settings import MarkerSettings
from cellecm_core.analyses.niches.features import cell_niches
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.steps import Step, step
from cellecm_core.graph.build import clusters_if_any
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.graph.neighbours import nearest
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.study import ECM_LABEL, Study, reads

# In the whole cohort. A rarer kind of cell would only add to the number of tests.
FEWEST_CELLS = 30


def states(study: Study) -> list[str]:
    """The cells' yes-or-no columns, such as a gate's Ki67+."""
    return [name for name, dtype in study.cells.dtypes.items() if dtype.kind == "b"]


def measured_markers(study: Study) -> list[str]:
    """Without shape, DNA and matrix, which are no markers of a cell's state."""
    stained = set(stains(study))
    return [name for name in lineage_markers(study) if name in stained]


def cell_values(study: Study, settings: MarkerSettings) -> dict[str, tuple[np.ndarray, str]]:
    """By name, a value for each cell (NaN without one), and the scale on which means are tested."""
    found = {name: (study.cells[name].to_numpy(np.float32), "count") for name in states(study)}
    if wanted := measured_markers(study):
        markers = cell_markers(study)
        for name, values, threshold in zip(
            markers.markers, markers.values.T, markers.thresholds, strict=True
        ):
            if name in wanted and settings.marker_measure == "positive":
                calls = np.where(np.isnan(values), values, values > threshold)
                found.setdefault(f"{name}+", (calls, "count"))
            elif name in wanted:
                # Values around zero were transformed already, and have no fold change.
                found[name] = (
                    values,
                    "log" if markers.zero[markers.markers.index(name)] >= 0 else "linear",
                )
    return found


def cell_clusters(study: Study, settings: GraphSettings) -> pd.Categorical:
    """The ECM cluster that each cell sits on: that of its nearest ECM node within Dmax_CE."""
    clusters, codes = clusters_if_any(study, settings), np.full(len(study.cells), -1)
    for roi, numbers in clusters.maps.items() if clusters else ():
        assert clusters
        rows, columns = np.nonzero(numbers)
        centres = clusters.lattices[roi].centres_um(rows, columns)
        node = nearest(study.cell_xy_um(roi), centres, 1, settings.dmax_ce_um)[:, 0]
        codes[study.cell_rows(roi)] = np.r_[numbers[rows, columns].astype(int), 0][node] - 1
    return pd.Categorical.from_codes(codes, clusters.labels if clusters else ())


def cell_places(study: Study, settings: MarkerSettings) -> list[pd.Categorical]:
    """Three sortings of the cells: all together as "", by ECM cluster and by niche."""
    anywhere = pd.Categorical.from_codes(np.zeros(len(study.cells), int), [""])
    niches = cell_niches(study, fit_niches(study, settings))
    return [anywhere, cell_clusters(study, settings.niches.graphs), niches]


def cells_name(label: str, place: str) -> str:
    return f"{label} {'on' if ECM_LABEL.match(place) else 'in'} {place}" if place else label


def type_sets(study: Study) -> dict[str, tuple[str, ...]]:
    """Each type, each group and all cells, with their members."""
    types = {name: (name,) for name in study.cell_types if len(study.cell_types) > 1}
    return types | study.type_groups | {ALL_CELLS: study.cell_types}


def _needs(study: Study, settings: MarkerSettings) -> list[Step[Any, Any]]:
    return [fit_niches, ecm_clusters, *[cell_markers] * bool(measured_markers(study))]


def _state_reads(study: Study, settings: MarkerSettings) -> reads.Digests:
    return reads.cell_columns(study, states(study))


@step(version=2, reads=(reads.type_groups, _state_reads), needs=_needs, on_disk=False)
def marker_features(study: Study, settings: MarkerSettings) -> Features:
    """The family `marker`: sums over cells, out of the number of cells that have a value."""
    if not (values := cell_values(study, settings)):
        return Features.none(study.rois)
    return Features.joined([_by_place(study, values, one) for one in cell_places(study, settings)])


def _by_place(
    study: Study, values: dict[str, tuple[np.ndarray, str]], place: pd.Categorical
) -> Features:
    sets, places = type_sets(study), list(place.categories)
    members = np.array([np.isin(study.cell_types, own) for own in sets.values()], float)
    shape = len(study.cell_types), len(places) + 1, len(study.rois)
    codes: Sequence[np.ndarray] = [study.cells[name].cat.codes for name in ("cell_type", "roi")]
    slot = np.ravel_multi_index((codes[0], place.codes + 1, codes[1]), shape)

    def sums(weights: np.ndarray | None) -> np.ndarray:
        """(set x place, ROI)"""
        by_type = np.bincount(slot, weights, np.prod(shape)).reshape(shape)[:, 1:]
        return np.tensordot(members, by_type, 1).reshape(-1, len(study.rois))

    cells = sums(None)
    kinds = pd.MultiIndex.from_product([sets, places], names=["label", "place"]).to_frame(False)
    # All cells of a place are a mixture of types, whose shares are features already.
    is_mixed = (kinds["label"] == ALL_CELLS) & (kinds["place"] != "") & (len(sets) > 1)
    kept = (cells.sum(axis=1) >= FEWEST_CELLS) & ~is_mixed.to_numpy()
    kinds = kinds[kept].reset_index(drop=True)

    # Over all cells a marker also varies with the types' shares, and so far more.
    unit = np.where(kinds["label"] == ALL_CELLS, "mixed", "")

    def measure(marker: str) -> Features:
        own, scale = values[marker]
        known = ~np.isnan(own)
        total, n = (sums(own), cells) if known.all() else (sums(np.nan_to_num(own)), sums(known))
        names = [f"{marker} in {cells_name(*kind)}" for kind in kinds.itertuples(index=False)]
        keys = feature_keys("marker", names, marker=marker, scale=scale, unit=unit, **kinds)
        return Features.of_counts(keys, study.rois, total[kept], n[kept])

    return Features.joined(map_tasks(measure, values))
