"""ECM clusters, fitted once for the cohort so that ECM-2 means the same in every ROI."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.progress import stage
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.shelf import are_large
from cellecm_core.engine.steps import step
from cellecm_core.graph.patches import (
    FITTED_PATCHES,
    Lattice,
    Patches,
    ceiling_of,
    ecm_patches,
    even_steps,
    projection_order,
)
from cellecm_core.graph.settings import ClusterSettings
from cellecm_core.graph.staining import Staining, Survey, ceilings_of
from cellecm_core.stats.kmeans import (
    fit_centres,
    nearest_centre,
    nearest_with_distance,
    silhouettes,
)
from cellecm_core.study import Study
from cellecm_core.study.batches import read_batches, staining_units

AUTO_K = range(2, 11)
_USUAL_K = 4
_BATCH = 200_000
# The dimmest cluster is real matrix if it is richer in some marker than another cluster by this
# share of the marker's range, or reaches this share of the brightest raw intensity.
_OWN_MARKER_SHARE = 0.15
_BRIGHTNESS_SHARE = 1 / 3
# Clear signal rises above background by this share of what the faintest cluster does.
_CLEAR_SIGNAL_SHARE = 0.8
# From tangled to aligned is about 0.6, which this makes as large a step as from none of a marker
# to all of it. A marker's z-scores span about four times as much.
_FIBRE_WEIGHT = 1.6
_Z_RANGE = 4


@dataclass(frozen=True, eq=False)
class EcmModel:
    """All that is needed to label the patches of any cohort with the same markers.

    ceilings: (marker,) the intensity that is scaled to 1, after any correction for staining.
    centres: (1 + cluster, marker) in scaled units. Row 0 is background.
    fibre_centres: (cluster, marker and then fibre marker). Where there are any, `centres` only
        tell matrix from background, and these say which cluster the matrix is.
    """

    markers: tuple[str, ...]
    scaling: str
    ceilings: np.ndarray
    centres: np.ndarray
    fibre_centres: np.ndarray | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"ECM-{number}" for number in range(1, len(self.centres)))

    def label_cohort(self, patches: Patches, staining: Staining | None) -> dict[str, np.ndarray]:
        def label(roi: str) -> np.ndarray:
            numbers = by_intensity(roi)
            if self.fibre_centres is not None and numbers.any():
                rows = self.fibre_rows(patches, staining, roi, numbers > 0)
                numbers[numbers > 0] = 1 + nearest_centre(rows, self.fibre_centres)
            return numbers

        def by_intensity(roi: str) -> np.ndarray:
            means = patches.means[roi]
            if staining is None:
                return self.label_patches(means, patches.kept_means(roi))
            height = max(1, _BATCH // means.shape[2])
            bands = (slice(top, top + height) for top in range(0, means.shape[1], height))
            return np.vstack(
                map_tasks(lambda b: self.label_patches(staining.corrected(roi, means, b)), bands)
            )

        maps = map_tasks(label, patches.means, alone=are_large(patches.means))
        return dict(zip(patches.means, maps, strict=True))

    def fibre_rows(
        self, patches: Patches, staining: Staining | None, roi: str, chosen: np.ndarray
    ) -> np.ndarray:
        """The masked patches' scaled intensities, and their weighted alignments."""
        means = staining.corrected(roi, patches.means[roi]) if staining else patches.means[roi]
        scaled = _scaler(patches.kept_means(roi), self.scaling, self.ceilings)(means[:, chosen].T)
        weight = _FIBRE_WEIGHT * (_Z_RANGE if self.scaling == "zscore" else 1)
        return np.hstack([scaled, weight * patches.alignments[roi][:, chosen].T], dtype=np.float32)

    def label_patches(self, means: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        """(row, column) cluster numbers for (marker, row, column) means; 0 is background.

        kept: the means that z-scores are relative to, if not all.
        """
        scale = _scaler(means if kept is None else kept, self.scaling, self.ceilings)
        rows = means.reshape(len(means), -1).T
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
    staining: the correction, under the scaling that fits one.
    alignments: for each marker whose fibres were clustered by, (1 + cluster,) their mean alignment.
    """

    model: EcmModel
    lattices: dict[str, Lattice]
    maps: dict[str, np.ndarray]
    profiles: np.ndarray
    has_background: bool
    k: int
    silhouettes: dict[int, float]
    staining: Staining | None = None
    alignments: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def patch_counts(self) -> np.ndarray:
        """Patches in background and in each cluster, over the cohort."""
        size = len(self.model.centres)
        maps = (self.lattices[roi].only_kept(own[None]) for roi, own in self.maps.items())
        return np.sum([np.bincount(own.ravel(), minlength=size) for own in maps], axis=0)

    def traits(self) -> pd.DataFrame:
        """All that was clustered by: the `profiles`, and then any `alignments`."""
        fibres = {f"{marker} alignment": own for marker, own in self.alignments.items()}
        return pd.DataFrame(self.profiles, columns=self.model.markers).assign(**fibres)

    def table(self) -> pd.DataFrame:
        """A row for background and each cluster: its patches and its `traits`."""
        head = pd.DataFrame({"label": ["Background", *self.labels], "patches": self.patch_counts()})
        return pd.concat([head, self.traits().astype(float).round(4)], axis=1)


def _batch_reads(study: Study, settings: ClusterSettings) -> dict[str, str]:
    return read_batches(study, settings) if settings.scaling == "fitted" else {}


@step(version=1, reads=(_batch_reads,), needs=(ecm_patches,))
def ecm_clusters(study: Study, settings: ClusterSettings) -> EcmClusters:
    """Clusters of a study that `has_ecm`, numbered by their strongest marker in panel order."""
    patches = ecm_patches(study, settings)
    with stage("Clustering patches"):
        return cluster_patches(patches, settings, staining_units(study))


def corrected_means(study: Study, settings: Settings | None = None) -> Callable[..., np.ndarray]:
    """From an ROI, and any slice of rows, (marker, row, column) means without background and gain.

    Under the scalings that fit neither, they are as measured. A step needs `ecm_clusters` for this.
    """
    staining, means = ecm_clusters(study, settings).staining, ecm_patches(study, settings).means

    def corrected(roi: str, rows: slice = slice(None)) -> np.ndarray:
        return staining.corrected(roi, means[roi], rows) if staining else means[roi][:, rows]

    return corrected


def cluster_patches(
    patches: Patches, settings: ClusterSettings, units: Mapping[str, str] | None = None
) -> EcmClusters:
    """`units` names each ROI's batch, as `staining_units` does; else each ROI is its own."""
    tried = list(AUTO_K) if settings.k_ecm == "auto" else [settings.k_ecm]
    survey = Survey(patches, units or {}, settings.seed) if settings.scaling == "fitted" else None
    gain_k = _USUAL_K if settings.k_ecm == "auto" else settings.k_ecm
    if survey:
        raw = survey.evened(gain_k)
        ceilings = ceilings_of(raw)
        scaled, empty = np.minimum(raw / ceilings, 1), np.zeros_like(ceilings)
    else:
        markers = range(len(patches.markers))
        ceilings = np.array(map_tasks(partial(_ceiling, patches), markers), np.float32)
        raw, scaled, empty = _sample(patches, ceilings, settings)
    fits = map_tasks(lambda k: fit_centres(scaled, k, settings.seed), tried)
    labelings = [nearest_centre(scaled, centres) for centres in fits]
    scores = silhouettes(scaled, labelings, settings.seed)
    best, by_k = (
        int(np.argmax(np.nan_to_num(scores, nan=-2))),
        dict(zip(tried, scores, strict=True)),
    )
    if survey and tried[best] != gain_k:
        chosen = cluster_patches(patches, settings.but(k_ecm=tried[best]), units)
        return replace(chosen, silhouettes=by_k)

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

    # In single precision, as a stored model is read.
    centres = centres[order].astype(np.float32) if survey else centres[order]
    model = EcmModel(patches.markers, settings.scaling, ceilings, centres)
    staining = survey.aligned(ceilings, centres) if survey else None
    maps = model.label_cohort(patches, staining)
    profiles = _profiles(relative, model.label_rows(scaled), np.arange(len(order)))
    clusters = EcmClusters(
        model, patches.lattices, maps, profiles, has_background, tried[best], by_k, staining
    )
    return _with_fibres(clusters, patches, settings.seed) if patches.fibre_markers else clusters


def _with_fibres(clusters: EcmClusters, patches: Patches, seed: int) -> EcmClusters:
    """The matrix, sorted anew into as many clusters by intensities and alignments together.

    Alignment is no stain: it has no gain to fit, and must not decide what is background.
    """
    model, staining, k = clusters.model, clusters.staining, len(clusters.labels)
    stride = math.ceil(max(clusters.patch_counts()[1:].sum(), 1) / FITTED_PATCHES)

    def sample(roi: str) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.zeros(clusters.maps[roi].shape, bool)
        chosen.flat[np.flatnonzero(clusters.maps[roi])[::stride]] = True
        means = staining.corrected(roi, patches.means[roi]) if staining else patches.means[roi]
        relative = np.clip(means[:, chosen].T / model.ceilings, 0, 1)
        traits = np.hstack([relative, patches.alignments[roi][:, chosen].T])
        return model.fibre_rows(patches, staining, roi, chosen), traits

    samples = map_tasks(sample, clusters.maps, alone=are_large(patches.means))
    rows, traits = map(np.vstack, zip(*samples, strict=True))
    if k < 2 or len(rows) < k or len(centres := fit_centres(rows, k, seed)) < k:
        raise InputError(
            "Clustering by fibres needs matrix for at least two clusters besides the background. "
            "Raise K_ECM, or cluster without fibres."
        )
    means = _profiles(traits, nearest_centre(rows, centres), np.arange(k))
    profiles, alignments = np.hsplit(means, [len(model.markers)])
    order = np.lexsort((-alignments.max(axis=1), profiles.argmax(axis=1)))
    model = replace(model, fibre_centres=centres[order].astype(np.float32))
    columns = np.vstack([0 * alignments[0], alignments[order]]).T
    return replace(
        clusters,
        model=model,
        maps=model.label_cohort(patches, staining),
        profiles=np.vstack([clusters.profiles[0], profiles[order]]),
        alignments=dict(zip(patches.fibre_markers, columns, strict=True)),
    )


def _profiles(relative: np.ndarray, labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    members = labels == numbers[:, None]
    return np.array([relative[own].sum(axis=0, dtype=float) / max(own.sum(), 1) for own in members])


def _scaler(
    means: np.ndarray, scaling: str, ceilings: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """For one ROI's patch means, the map from raw (patch, marker) rows to scaled ones."""
    if scaling != "zscore" or not means.size:
        return lambda rows: np.clip(np.divide(rows, ceilings, order="C"), 0, 1)
    centre = np.array([plane.mean(dtype=np.float64) for plane in means])
    spread = np.array([plane.std(dtype=np.float64) or 1 for plane in means])
    return lambda rows: ((rows - centre) / spread).astype(np.float32, order="C")


def _ceiling(patches: Patches, marker: int) -> float:
    planes = (patches.lattices[r].only_kept(own[None, marker]) for r, own in patches.means.items())
    return ceiling_of(np.concatenate([plane.ravel() for plane in planes]))


def _sample(
    patches: Patches, ceilings: np.ndarray, settings: ClusterSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Raw and scaled rows to fit on, and the scaled value of a patch without signal."""
    total = sum(lattice.n_kept for lattice in patches.lattices.values())
    stride = math.ceil(total / FITTED_PATCHES)
    rng = np.random.default_rng(settings.seed)
    weights = rng.uniform(0.5, 1.5, len(ceilings)) / ceilings
    phase = rng.uniform()

    def draw(roi: str) -> tuple[np.ndarray, np.ndarray]:
        means = patches.kept_means(roi)
        rows = means.reshape(len(means), means[0].size).T
        chosen = rows[even_steps(projection_order(means, weights), stride, phase)]
        with_empty = np.vstack([chosen, np.zeros_like(ceilings)])
        return chosen, _scaler(means, settings.scaling, ceilings)(with_empty)

    raw, scaled = zip(*map_tasks(draw, patches.means, alone=are_large(patches.means)), strict=True)
    empty = np.mean([rows[-1] for rows in scaled], axis=0)
    return np.vstack(raw), np.vstack([rows[:-1] for rows in scaled]), empty


def _is_matrix(cluster: int, profiles: np.ndarray, ceilings: np.ndarray) -> bool:
    own_marker = (profiles[cluster] - profiles.min(axis=0)).max() > _OWN_MARKER_SHARE
    raw = profiles * ceilings
    return bool(own_marker or raw[cluster].max() > _BRIGHTNESS_SHARE * raw.max())
