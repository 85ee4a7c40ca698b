"""Small tissues whose matrix measures are known."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.comparison import compare_conditions, ranked
from cellecm_core.analyses.matrix.features import matrix_features
from cellecm_core.simulate.fibres import draw_fibres, photographed
from cellecm_core.simulate.lung_anatomy import smooth_noise
from cellecm_core.study import ArrayImage, Study

SHAPE = 300, 340


def fibres_at(angle_deg, seed=0, scatter_deg=0.0, counts=20, shape=SHAPE, **drawing):
    """With shot noise. An angle of None gives tangled fibres."""
    rng = np.random.default_rng(seed)

    def direction(x, y):
        if angle_deg is None:
            return rng.uniform(0, 180, len(x))
        return rng.normal(angle_deg, scatter_deg, len(x))

    return photographed(rng, draw_fibres(rng, shape, direction, **drawing), counts)


def aligned_and_tangled(seed=0, side=600):
    """An image with equal collagen throughout, and the mask of where it is aligned."""
    rng = np.random.default_rng(seed)
    shape = side, side
    y, x = np.indices(shape)
    aligned = x - side / 2 + 25 * smooth_noise(rng, shape, 200) < 0.2 * (y - side / 2)
    angle, drawing = rng.uniform(0, 180), {"cover": 0.5, "shape": shape}
    parallel, tangled = fibres_at(angle, seed, 8, **drawing), fibres_at(None, seed + 1, **drawing)
    return np.where(aligned, parallel, tangled), aligned


def matrix_cohort(seed, cover=(0.2, 0.5), liking=(1, 1), subjects=6, side=300, near_um=0):
    """Blobs of one matrix cover more of the second group's tissue, and blobs of another cover the
    same in both. A cell on the first, or within `near_um` of it, is `liking` times as likely to be
    a T cell. Fibroblasts always prefer the first, and macrophages the second.
    """
    from scipy.ndimage import distance_transform_edt

    rng = np.random.default_rng(seed)
    rows, images, cells = [], {}, []
    for group in range(2):
        for number in range(subjects):
            roi, shape = f"{'ab'[group]}{number}", (side, side)
            first, second = (smooth_noise(rng, shape, 90) for _ in range(2))
            first = first > np.quantile(first[::4, ::4], 1 - cover[group] * rng.uniform(0.8, 1.2))
            second = (second > np.quantile(second[::4, ::4], 0.75)) & ~first
            pixels = np.array([first, second]) * 30 + rng.integers(3, size=(2, *shape))
            images[roi] = ArrayImage(("Collagen", "Laminin"), shape, pixels.astype(np.uint8))
            x, y = rng.uniform(0, side - 1, (2, side**2 // 80))
            place = y.round().astype(int), x.round().astype(int)
            liked = (distance_transform_edt(~first) <= near_um if near_um else first)[place]
            odds = [1 + 3 * first[place], 1 + 3 * second[place], np.where(liked, liking[group], 1)]
            odds = np.array([*odds, 3 + 0 * x]) * rng.lognormal(0, 0.2, (4, 1))
            code = (odds.cumsum(axis=0) < rng.random(len(x)) * odds.sum(axis=0)).sum(axis=0)
            types = np.array(["Fibroblast", "Macrophage", "T cell", "Other"])[code]
            cells.append(pd.DataFrame({"roi": roi, "x_um": x, "y_um": y, "cell_type": types}))
            rows.append((roi, roi, ("control", "disease")[group], 1.0))
    samples = pd.DataFrame(rows, columns=["roi", "subject", "condition", "pixel_size_um"])
    markers = "Collagen", "Laminin"
    return Study.assemble("Blobs", pd.concat(cells), samples, images=images, ecm_markers=markers)


def distance_tests(study):
    """The family `distance` of a `matrix_cohort` alone, ranked."""
    features = matrix_features(study, k_ecm=3)
    own = features.only(features.keys["family"] == "distance")
    return ranked(compare_conditions(study, own).tests)
