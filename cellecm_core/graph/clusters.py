"""ECM clusters, fitted once for the cohort so that ECM-2 means the same in every ROI."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import stage
from cellecm_core.engine.steps import step
from cellecm_core.graph.patches import Lattice, Patches, ecm_patches
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.stats.kmeans import (
    fit_centres,
    nearest_centre,
    nearest_with_distance,
    silhouettes,
)
from cellecm_core.study import Study

AUTO_K = range(2, 11)
_FITTED_PATCHES = 30_000
_BATCH = 200_000
_PERCENTILE = 99.5
# The dimmest cluster is real matrix if it is richer in some marker than another cluster by this
# share of the marker's range, or reaches this share of the brightest raw intensity.
_OWN_MARKER_SHARE = 0.15
_BRIGHTNESS_SHARE = 1 / 3
# Clear signal rises above background by this share of what the faintest cluster does.
_CLEAR_SIGNAL_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class EcmModel:
    """All that is needed to label the patches of any cohort with the same markers.

    ceilings: (marker,) the raw intensity that percentile scaling maps to 1.
    centres: (1 + cluster, marker) in scaled units. Row 0 is background.
    """

    markers: tuple[str, ...]
    scaling: str
    ceilings: np.ndarray
    centres: np.ndarray

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"ECM-{number}" for number in range(1, len(self.centres)))

    def label_patches(self, means: np.ndarray) -> np.ndarray:
        """(row, column) cluster numbers for (marker, row, column) means; 0 is background."""
        scale, rows = _scaler(means, self.scaling, self.ceilings), means.reshape(len(means), -1).T
        batches = (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
        numbers = np.concatenate([self.label_rows(scale(batch)) for batch in batches])
        return np.where(means.any(axis=0), numbers.reshape(means.shape[1:]), np.uint8(0))

    def label_rows(self, scaled: np.ndarray) -> np.ndarray:
        """The nearest centre, except that background never takes a patch with clear signal.

        With too few clusters, k-means puts a rare kind of matrix in with the background.
        """
        numbers, distances = nearest_with_distance(scaled, self.centres)
        background, matrix = self.centres[0], self.centres[1:]
        if len(matrix):
            reach = _CLEAR_SIGNAL_SHARE * np.linalg.norm(matrix - background, axis=1).min()
            far = np.flatnonzero((numbers == 0) & (distances > reach))
            strays = far[np.linalg.norm(np.maximum(scaled[far] - background, 0), axis=1) > reach]
            numbers[strays] = 1 + nearest_centre(scaled[strays], matrix)
        return numbers.astype(np.uint8)


@dataclass(frozen=True, eq=False)
class EcmClusters:
    """A model and the patch labels it gives.

    maps: (row, column) cluster numbers for each ROI; 0 is background.
    profiles: (1 + cluster, marker) mean intensity as a share of the marker's ceiling.
    has_background: whether one of the K clusters was dropped.
    silhouettes: by K, for each K that was tried.
    """

    model: EcmModel
    lattices: dict[str, Lattice]
    maps: dict[str, np.ndarray]
    profiles: np.ndarray
    has_background: bool
    k: int
    silhouettes: dict[int, float]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def patch_counts(self) -> np.ndarray:
        """Patches in background and in each cluster, over the cohort."""
        size = len(self.model.centres)
        return np.sum([np.bincount(m.ravel(), minlength=size) for m in self.maps.values()], axis=0)

    def table(self) -> pd.DataFrame:
        """A row for background and each cluster: its patches and its marker profile."""
        head = pd.DataFrame({"label": ["Background", *self.labels], "patches": self.patch_counts()})
        profiles = pd.DataFrame(self.profiles.astype(float).round(4), columns=self.model.markers)
        return pd.concat([head, profiles], axis=1)


@step(version=1, needs=(ecm_patches,))
def ecm_clusters(study: Study, settings: ClusterSettings) -> EcmClusters:
    """Clusters of a study that `has_ecm`, numbered by their strongest marker in panel order."""
    patches = ecm_patches(study, settings)
    with stage("Clustering patches"):
        return cluster_patches(patches, settings)


def cluster_patches(patches: Patches, settings: ClusterSettings) -> EcmClusters:
    ceilings = np.array(
        map_tasks(lambda marker: _ceiling(patches, marker), range(len(patches.markers))), np.float32
    )
    raw, scaled, empty = _sample(patches, ceilings, settings)
    tried = list(AUTO_K) if settings.k_ecm == "auto" else [settings.k_ecm]
    fits = map_tasks(lambda k: fit_centres(scaled, k, settings.seed), tried)
    labelings = [nearest_centre(scaled, centres) for centres in fits]
    scores = silhouettes(scaled, labelings, settings.seed)
    best = int(np.argmax(np.nan_to_num(scores, nan=-2)))

    used = np.unique(labelings[best])
    relative = np.clip(raw / ceilings, 0, 1)
    centres, profiles = fits[best][used], _profiles(relative, labelings[best], used)
    dimmest = int(np.square(profiles).sum(axis=1).argmin())
    has_background = settings.background == "lowest" or (
        settings.background == "auto" and not _is_matrix(dimmest, profiles, ceilings)
    )
    if not has_background:
        # Patches that are closer to nothing than to any matrix still must not become nodes.
        dimmest = len(centres)
        centres, profiles = np.vstack([centres, empty]), np.vstack([profiles, 0 * empty])
    matrix = [number for number in range(len(centres)) if number != dimmest]
    order = [dimmest, *sorted(matrix, key=lambda n: (profiles[n].argmax(), -profiles[n].max()))]

    model = EcmModel(patches.markers, settings.scaling, ceilings, centres[order])
    maps = dict(
        zip(patches.means, map_tasks(model.label_patches, patches.means.values()), strict=True)
    )
    by_k = dict(zip(tried, scores, strict=True))
    profiles = _profiles(relative, model.label_rows(scaled), np.arange(len(order)))
    return EcmClusters(model, patches.lattices, maps, profiles, has_background, tried[best], by_k)


def _profiles(relative: np.ndarray, labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    members = labels == numbers[:, None]
    return np.array([relative[own].sum(axis=0, dtype=float) / max(own.sum(), 1) for own in members])


def _scaler(
    means: np.ndarray, scaling: str, ceilings: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """For one ROI's patch means, the map from raw (patch, marker) rows to scaled ones."""
    if scaling == "percentile":
        return lambda rows: np.clip(np.divide(rows, ceilings, order="C"), 0, 1)
    centre = np.array([plane.mean(dtype=np.float64) for plane in means])
    spread = np.array([plane.std(dtype=np.float64) or 1 for plane in means])
    return lambda rows: ((rows - centre) / spread).astype(np.float32, order="C")


def _ceiling(patches: Patches, marker: int) -> float:
    values = np.concatenate([means[marker].ravel() for means in patches.means.values()])
    ceiling = np.percentile(values, _PERCENTILE, overwrite_input=True)
    if ceiling <= 0 < values.max():  # A sparse channel: take the percentile of its signal.
        ceiling = np.percentile(values[values > 0], _PERCENTILE)
    return float(ceiling) if ceiling > 0 else 1.0


def _sample(
    patches: Patches, ceilings: np.ndarray, settings: ClusterSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Raw and scaled rows to fit on, and the scaled value of a patch without signal.

    Patches are taken at even steps along a seeded projection of their values. That is a stratified
    sample, and one that does not depend on where in the image a patch lies.
    """
    total = sum(means[0].size for means in patches.means.values())
    stride = math.ceil(total / _FITTED_PATCHES)
    rng = np.random.default_rng(settings.seed)
    weights = rng.uniform(0.5, 1.5, len(ceilings)) / ceilings
    phase = rng.uniform()

    def draw(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = means.reshape(len(means), -1).T
        order = np.argsort(
            sum(weight * plane.ravel() for weight, plane in zip(weights, means, strict=True))
        )
        chosen = rows[order[int(phase * min(stride, len(rows))) :: stride]]
        with_empty = np.vstack([chosen, np.zeros_like(ceilings)])
        return chosen, _scaler(means, settings.scaling, ceilings)(with_empty)

    raw, scaled = zip(*map_tasks(draw, patches.means.values()), strict=True)
    empty = np.mean([rows[-1] for rows in scaled], axis=0)
    return np.vstack(raw), np.vstack([rows[:-1] for rows in scaled]), empty


def _is_matrix(cluster: int, profiles: np.ndarray, ceilings: np.ndarray) -> bool:
    own_marker = (profiles[cluster] - profiles.min(axis=0)).max() > _OWN_MARKER_SHARE
    raw = profiles * ceilings
    return bool(own_marker or raw[cluster].max() > _BRIGHTNESS_SHARE * raw.max())
