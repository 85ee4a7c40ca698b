"""Making cell types from marker intensities: by clustering, or by a gate on one marker."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.analyses.cell_types.markers import lineage_markers, measurements
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.settings import Settings, setting
from cellecm_core.engine.steps import step
from cellecm_core.io.cells import UNASSIGNED
from cellecm_core.stats.kmeans import fit_centres, largest_first, nearest_centre
from cellecm_core.study import UNTYPED, Study, reads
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
    """`cluster` is each cell's index, largest first; `profiles` the (cluster, marker) means."""

    settings: TypingSettings
    markers: tuple[str, ...]
    cluster: np.ndarray
    profiles: np.ndarray

    @property
    def labels(self) -> list[str]:
        return [f"Cluster {number + 1}" for number in range(len(self.profiles))]

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.cluster, minlength=len(self.profiles))

    def hints(self) -> list[str]:
        """The markers that stand out in each cluster."""
        excess = self.profiles - np.average(self.profiles, axis=0, weights=self.counts)
        high = ([self.markers[n] for n in np.argsort(-row)[:2] if row[n] > 0.12] for row in excess)
        return [f"high in {', '.join(names)}" if names else "nothing stands out" for names in high]

    def types(self, names: dict[str, str]) -> pd.Series:
        """Each cell's type. Clusters with one name merge; one without keeps its number."""
        labels = pd.Series(pd.Categorical.from_codes(self.cluster, self.labels))
        return relabelled(labels, lambda label: names.get(label, "").strip() or label)


def _marker_reads(study: Study, settings: TypingSettings) -> reads.Digests:
    wanted = settings.markers or lineage_markers(study)
    return reads.cell_columns(study, [name for name in wanted if name in study.cells])


@step(version=1, reads=(_marker_reads,))
def cluster_cells(study: Study, settings: TypingSettings) -> CellClusters:
    """k-means on markers scaled between their 1st and 99th percentiles in the cohort."""
    markers = list(settings.markers) or lineage_markers(study)
    if not markers or not set(markers) <= set(measurements(study)) or not len(study.cells):
        raise InputError(
            f"Clustering needs marker values for each cell. The cells have: "
            f"{listing(measurements(study), 40) or 'none'}."
        )
    values = study.cells[markers].to_numpy(np.float32, copy=True)
    for marker, column in zip(markers, values.T, strict=True):
        if not np.isfinite(column).all():
            known = column[np.isfinite(column)]
            if not len(known):
                raise InputError(f"No cell has a value for {marker}. Leave it out of the markers.")
            column[~np.isfinite(column)] = np.median(known)
    fitted = np.random.default_rng(settings.seed).permutation(len(values))[:_FITTED_CELLS]
    low, high = np.percentile(values[fitted], _RANGE_PERCENTILES, axis=0).astype(np.float32)
    # A marker of under 1% of cells has no range between the percentiles.
    high = np.where(high > low, high, values.max(axis=0))
    scaled = np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    nearest = nearest_centre(scaled, fit_centres(scaled[fitted], settings.clusters, settings.seed))
    cluster = largest_first(nearest).astype(np.int16)
    profiles = pd.DataFrame(scaled).groupby(cluster).mean().to_numpy()
    return CellClusters(settings, tuple(markers), cluster, profiles)


def passes_gate(
    study: Study, marker: str, threshold: float, among: Collection[str], *, above: bool = True
) -> np.ndarray:
    """Which cells of the types `among` lie at or above the threshold, or else below it."""
    values = study.cells[marker].to_numpy()
    passing = values >= threshold if above else values < threshold
    return (
        passing
        & study.cells["cell_type"]
        .isin([t for name in among for t in study.types_named(name)])
        .to_numpy()
    )


def gated_types(study: Study, passing: np.ndarray, name: str) -> pd.Series:
    """The study's types, with `name` for the cells that pass."""
    types = relabelled(study.cells["cell_type"], lambda old: UNASSIGNED if old == UNTYPED else old)
    if name not in types.cat.categories:
        types = types.cat.add_categories(name)
    return types.mask(passing, name)


def suggest_threshold(values: np.ndarray) -> float:
    """Otsu's split, with the brightest 1% of cells clipped so that they do not decide it."""
    values = values[np.isfinite(values)]
    counts, edges = np.histogram(np.minimum(values, np.percentile(values, 99)), 128)
    below, mass = np.cumsum(counts)[:-1], np.cumsum(counts * edges[:-1])
    between = (mass[-1] * below / len(values) - mass[:-1]) ** 2
    return float(edges[1 + np.argmax(between / np.maximum(below * (len(values) - below), 1))])
