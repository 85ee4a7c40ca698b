"""What distances are measured to: an ECM cluster, a niche, or a cell type or group."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellecm_core.analyses.matrix.areas import Grid, territory
from cellecm_core.analyses.matrix.nearest import territorial_labels
from cellecm_core.analyses.matrix.settings import BoundarySettings
from cellecm_core.analyses.niches.find import fit_niches
from cellecm_core.engine.errors import InputError
from cellecm_core.engine.steps import Step
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.study import Study
from cellecm_core.study.names import find_name, known_name

_NICHE = re.compile(r"(idin|niche)\W*\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Target:
    """maps: the cohort's ECM clusters. Of one of those: its number, `cluster`.
    Of cells: `side`, which is 1 for its own, 0 for the others and -1 for those that do not count.
    """

    study: Study
    label: str
    maps: dict[str, np.ndarray]
    smooth_um: float = 0
    side: np.ndarray | None = None
    cluster: int = 0

    def area(self, roi: str, grid: Grid) -> np.ndarray:
        """(row, column) mask."""
        if self.side is not None:
            xy, side = self.study.cell_xy_um(roi), self.side[self.study.cell_rows(roi)]
            matrix = self.maps[roi] > 0 if roi in self.maps else None
            return territory(grid, xy[side == 1], xy[side == 0], self.smooth_um, matrix)
        if roi in self.maps:
            return self.maps[roi] == self.cluster
        return np.zeros(grid.shape, bool)


def is_niche(study: Study, name: str) -> bool:
    is_taken = find_name(name, [*study.cell_types, *study.type_groups])
    return bool(_NICHE.fullmatch(name.strip())) and not is_taken


def target_steps(study: Study, settings: BoundarySettings) -> Iterable[Step[Any, Any]]:
    return [territorial_labels, ecm_clusters, *[fit_niches] * is_niche(study, settings.to)]


def cluster_labels(study: Study, settings: BoundarySettings) -> tuple[str, ...]:
    return ecm_clusters(study, settings).labels if study.has_ecm else ()


def target_labels(study: Study, settings: BoundarySettings) -> list[str]:
    """Niches are listed only if `settings.to` asks for one."""
    niches = fit_niches(study, settings).labels if is_niche(study, settings.to) else ()
    return [*cluster_labels(study, settings), *study.type_groups, *study.cell_types, *niches]


def default_label(study: Study, settings: BoundarySettings) -> str:
    commonest = study.cells["cell_type"].value_counts().index[:1]
    labels = [*territorial_labels(study), *cluster_labels(study, settings), *commonest]
    if not labels:
        raise InputError("There are neither cells nor ECM clusters to measure distances to.")
    return labels[0]


def target_of(study: Study, settings: BoundarySettings) -> Target:
    typed = settings.to or default_label(study, settings)
    label = known_name(typed, target_labels(study, settings), "ECM cluster, niche or cell type")
    maps = ecm_clusters(study, settings).maps if study.has_ecm else {}
    if label in (labels := cluster_labels(study, settings)):
        return Target(study, label, maps, cluster=labels.index(label) + 1)
    if is_niche(study, label):
        cells = fit_niches(study, settings).cells
        starts = np.array([study.cell_rows(roi).start for roi in study.rois])
        side = np.full(len(study.cells), -1, np.int8)
        side[starts[cells["roi"].cat.codes] + cells["node"]] = cells["niche"] == label
    else:
        side = study.cells["cell_type"].isin(study.types_named(label)).to_numpy(np.int8)
    return Target(study, label, maps, settings.territory_um, side)
