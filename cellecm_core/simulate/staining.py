"""The simulated lung under the faults of staining and imaging, with its true matrix."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cellecm_core.graph.patches import block_means
from cellecm_core.simulate.lung import MARKER_COUNTS, LungImage, lung_cohort
from cellecm_core.simulate.lung_anatomy import smooth_noise
from cellecm_core.study import ArrayImage, Study

FAULTS = ("gain", "offset", "hot pixels", "uneven tissue")
VIGNETTING = "vignetting"
# What each kind of matrix, background first, becomes in the ROIs of uneven tissue.
_UNEVEN = ((0, 1, 2, 3), (0, 2, 2, 2), (0, 1, 1, 3), (3, 3, 3, 3), (0, 1, 2, 3), (1, 1, 2, 2))


def faulty_lung(
    seed: int, faults: Collection[str] = (), shape: tuple[int, int] = (420, 520)
) -> tuple[Study, dict[str, np.ndarray]]:
    """Eight ROIs, and the true matrix of each 5 µm patch: 0 for none.

    gain: from 0.5 to 2 by ROI, times 0.7 to 1.4 by marker.
    offset: up to 60 by ROI, which is about the signal, and up to 10 more by marker.
    hot pixels: one in 500, at 10 to 50 times the signal.
    uneven tissue: most ROIs lack some kinds of matrix, and two have no background.
    vignetting: the corners get half the light.
    """
    study = lung_cohort(seed, mice=(4, 4), rois_per_mouse=1, shape=shape, even_staining=True)
    counts = np.array([(0.8, *own) for own in MARKER_COUNTS.values()], np.float32)
    each = (len(counts), 1, 1)
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij", sparse=True)
    images, truth = dict(study.images), {}
    for number, (roi, image) in enumerate(study.images.items()):
        assert isinstance(image, LungImage)
        rng, matrix = np.random.default_rng([seed, number]), image.true_matrix()
        if "uneven tissue" in faults:
            matrix = np.array(_UNEVEN[number % len(_UNEVEN)])[matrix]
        gain = 2 ** rng.uniform(-1, 1) * 2 ** rng.uniform(-0.5, 0.5, each)
        offset = rng.uniform(0, 60) + rng.uniform(0, 10, each)
        pixels = counts[:, matrix] * np.exp(0.14 * smooth_noise(rng, shape, 2.5))
        pixels *= 1 + np.float32(1.15) * (rng.random(pixels.shape, np.float32) - np.float32(0.5))
        if "gain" in faults:
            pixels *= gain
        if VIGNETTING in faults:
            pixels *= 1 - (x * x + y * y) / 4
        if "offset" in faults:
            pixels += offset
        if "hot pixels" in faults:
            places = rng.integers(pixels.size, size=pixels.size // 500)
            pixels.flat[places] = rng.uniform(600, 3000, len(places))
        images[roi] = ArrayImage(image.channels, shape, pixels.astype(np.float32))
        truth[roi] = np.argmax([block_means(matrix == kind, 5) for kind in range(4)], axis=0)
    return replace(study, images=images), truth


def restained(study: Study, rois: Collection[str], gain: float) -> Study:
    """Any study, with the images of those ROIs multiplied by `gain` and held in memory."""
    images = dict(study.images)
    for roi in rois:
        image = images[roi]
        pixels = image.read(image.channels) * np.float32(gain)
        images[roi] = ArrayImage(image.channels, image.shape, pixels)
    return replace(study, images=images)
