"""Making cell types by clustering marker intensities."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import (
    all_measures,
    cell_markers,
    lineage_markers,
    missing_notes,
    values_of,
)
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.engine.steps import step
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.stats.kmeans import fit_centres, largest_first, nearest_centre
from cellecm_core.study import Study, reads
from cellecm_core.study.names import relabelled

_FITTED_CELLS = 50_000
_RANGE_PERCENTILES = (1, 99)


class TypingSettings(Settings):
    section = "cell_types"

    markers: tuple[str, ...] = setting(
        (), "Markers", "What to cluster on; else all but shape, DNA and matrix.", metavar="A,B"
    )
    clusters: int = setting(
        8, "Clusters", "Take more than you expect types; equal names merge.", low=2, high=40
    )
    seed: int = setting(0, "Seed", "Fixes the random starts.", low=0, high=2**31 - 1)


@dataclass(frozen=True, eq=False)
class CellClusters:
    """cluster: each cell's index, largest first; -1 for a cell without any values.
    profiles: the (cluster, marker) means.
    """

    settings: TypingSettings
    markers: tuple[str, ...]
    cluster: np.ndarray
    profiles: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def labels(self) -> list[str]:
        return [f"Cluster {number + 1}" for number in range(len(self.profiles))]

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.cluster[self.cluster >= 0], minlength=len(self.profiles))

    def hints(self) -> list[str]:
        """The markers that stand out in each cluster."""
        excess = self.profiles - np.average(self.profiles, axis=0, weights=self.counts)
        high = ([self.markers[n] for n in np.argsort(-row)[:2] if row[n] > 0.12] for row in excess)
        return [f"high in {', '.join(names)}" if names else "nothing stands out" for names in high]

    def types(self, names: dict[str, str]) -> pd.Series:
        """Each cell's type. Clusters with one name merge; one without keeps its number."""
        known = [*self.labels, *[UNASSIGNED] * bool((self.cluster < 0).any())]
        labels = pd.Series(pd.Categorical.from_codes(self.cluster % len(known), known))
        return relabelled(labels, lambda label: names.get(label, "").strip() or label)


def _marker_reads(study: Study, settings: TypingSettings) -> reads.Digests:
    wanted = settings.markers or lineage_markers(study)
    return reads.cell_columns(study, [name for name in wanted if name in study.cells])


@step(version=2, reads=(_marker_reads,), needs=(cell_markers,))
def cluster_cells(study: Study, settings: TypingSettings) -> CellClusters:
    """k-means on corrected markers, scaled between their 1st and 99th percentiles in the cohort."""
    markers = list(settings.markers) or lineage_markers(study)
    if not markers or not set(markers) <= set(all_measures(study)) or not len(study.cells):
        raise InputError(
            f"Clustering needs marker values for each cell. The cells have: "
            f"{listing(all_measures(study), 40) or 'none'}."
        )
    values = np.column_stack([values_of(study, name) for name in markers])
    known = ~np.isnan(values)
    if empty := [name for name, has in zip(markers, known.any(axis=0), strict=True) if not has]:
        raise InputError(f"No cell has a value for {listing(empty)}. Leave it out of the markers.")
    for marker in np.flatnonzero(~known.all(axis=0)):
        values[~known[:, marker], marker] = np.nanmedian(values[:, marker])
    measured = known.any(axis=1)
    values = values if measured.all() else values[measured]
    fitted = np.random.default_rng(settings.seed).permutation(len(values))[:_FITTED_CELLS]
    low, high = np.percentile(values[fitted], _RANGE_PERCENTILES, axis=0).astype(np.float32)
    # A marker of under 1% of cells has no range between the percentiles.
    high = np.where(high > low, high, values.max(axis=0))
    scaled = np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    nearest = nearest_centre(scaled, fit_centres(scaled[fitted], settings.clusters, settings.seed))
    cluster = np.full(len(measured), -1, np.int16)
    cluster[measured] = largest_first(nearest)
    profiles = pd.DataFrame(scaled).groupby(cluster[measured]).mean().to_numpy()
    notes = tuple(missing_notes(known.sum(axis=1), len(markers)))
    return CellClusters(settings, tuple(markers), cluster, profiles, notes)
