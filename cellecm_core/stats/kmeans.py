"""Seeded k-means with restarts, and the silhouette of its clusters.

Built on SciPy rather than scikit-learn, which takes longer to import than a cohort takes to
cluster, and whose threaded sums vary with the number of cores.
"""

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.spatial.distance import cdist

_RESTARTS = 12
_SCOUTING_POINTS = 3000
SILHOUETTE_POINTS = 2000


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return nearest_with_distance(points, centres)[0]


def nearest_with_distance(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(points):
        return np.empty(0, np.int32), np.empty(0)
    return vq(points, centres.astype(points.dtype), check_finite=False)


def fit_centres(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """At most `k` centres for (point, feature) rows; fewer where the points have fewer values.

    Restarts compete on a subsample, and the winner is refined on all points.
    """
    rng = np.random.default_rng(seed)
    points = np.ascontiguousarray(points, dtype=np.float64)
    scouts = points[rng.permutation(len(points))[:_SCOUTING_POINTS]]
    tolerance = 1e-5 * float(points.std()) + 1e-12
    starts = [_spread_centres(scouts, k, rng) for _ in range(_RESTARTS)]
    if len(starts[0]) == 1:  # SciPy would read a single value as the number of clusters.
        return points.mean(axis=0, keepdims=True)
    candidates = [kmeans(scouts, start, thresh=10 * tolerance)[0] for start in starts]
    best = min(candidates, key=lambda centres: np.square(vq(points, centres, False)[1]).sum())
    return kmeans(points, best, thresh=tolerance, check_finite=False)[0]


def largest_first(labels: np.ndarray) -> np.ndarray:
    """The same clusters, numbered from the largest."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def silhouettes(points: np.ndarray, labelings: list[np.ndarray], seed: int) -> list[float]:
    """Mean silhouette of each labeling on one seeded sample; NaN where it has a single cluster."""
    chosen = np.random.default_rng(seed).permutation(len(points))[:SILHOUETTE_POINTS]
    distances = cdist(points[chosen], points[chosen])
    return [_mean_silhouette(distances, labels[chosen]) for labels in labelings]


def _mean_silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    member = labels[:, None] == np.unique(labels)
    if member.shape[1] < 2:
        return float("nan")
    sums, sizes = distances @ member.astype(float), member.sum(axis=0)
    companions = member @ sizes - 1
    within = sums[member] / np.maximum(companions, 1)
    between = np.where(member, np.inf, sums / sizes).min(axis=1)
    scores = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
    return float(np.where(companions > 0, scores, 0).mean())


def _spread_centres(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few far points, keep the one that lowers the error most."""
    centres = [points[rng.integers(len(points))]]
    errors = cdist(centres, points, "sqeuclidean")[0]
    while len(centres) < k and errors.sum() > 0:
        far = points[rng.choice(len(points), size=4, p=errors / errors.sum())]
        outcomes = np.minimum(errors, cdist(far, points, "sqeuclidean"))
        best = outcomes.sum(axis=1).argmin()
        centres.append(far[best])
        errors = outcomes[best]
    return np.array(centres)
