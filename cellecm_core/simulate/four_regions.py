"""The Cell-ECM paper's four regions: C and D on ECM 4, B on ECM 2, A on ECM 1, and A on ECM 3.

Regions 3 and 4 hold the same cells at the same density, so only the matrix tells them apart.
"""

import numpy as np
import pandas as pd

from cellecm_core.simulate.lung_anatomy import smooth_noise
from cellecm_core.study import ArrayImage, Study

SIDE_PX = 500
N_CELLS = 4300
MARKERS = ("ECM marker 1", "ECM marker 2", "ECM marker 3", "ECM marker 4")
_BRIGHTEST = (500, 1000, 1500, 2000)
_MARKER_OF_REGION = np.array([3, 1, 0, 2])
_TYPES_OF_REGION = np.array([["C", "D"], ["B", "B"], ["A", "A"], ["A", "A"]])


def four_regions_cohort(seed: int = 0) -> Study:
    """One ROI at 1 µm per pixel. The cells' `region` column, 1 to 4, is the truth."""
    rng = np.random.default_rng(seed)
    region = _regions(rng)
    marker = _MARKER_OF_REGION[region]
    planes = [
        rng.uniform(0, brightest, region.shape) * (marker == number)
        for number, brightest in enumerate(_BRIGHTEST)
    ]
    x, y = rng.uniform(0, SIDE_PX - 1, (2, N_CELLS)).round(2)
    home = region[y.round().astype(int), x.round().astype(int)]
    cell_type = _TYPES_OF_REGION[home, rng.integers(2, size=N_CELLS)]
    return Study.assemble(
        "Four regions",
        pd.DataFrame(
            {"roi": "tissue", "x_um": x, "y_um": y, "cell_type": cell_type, "region": home + 1}
        ),
        pd.DataFrame({"roi": ["tissue"], "pixel_size_um": [1.0]}),
        images={"tissue": ArrayImage(MARKERS, region.shape, np.array(planes, np.uint16))},
        ecm_markers=MARKERS,
        synthetic=True,
    )


def _regions(rng: np.random.Generator) -> np.ndarray:
    """(row, column) of 0 to 3: a disc, the ring around it, and two sides with a wavy border."""
    shape = SIDE_PX, SIDE_PX
    y, x = (axis + 7 * smooth_noise(rng, shape, 110) for axis in np.indices(shape))
    centre_x, centre_y = rng.uniform(215, 285, 2)
    distance = np.hypot(x - centre_x, y - centre_y)
    side = np.where(x - centre_x < 0.3 * (y - centre_y), 2, 3)
    return np.select([distance < 95, distance < 170], [0, 1], side)
