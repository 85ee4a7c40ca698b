"""Cells at random, in conditions that differ only in how densely they lie."""

from typing import Literal

import numpy as np
import pandas as pd

from cellecm_core.study import Study


def scattered_cells(
    seed: int, difference: Literal["density", "holes"], subjects: int = 20, side_um: float = 400
) -> Study:
    """Types lie at random. The treated have half as many cells again, or 40% holes."""
    rng, tables = np.random.default_rng(seed), []
    for subject in range(subjects):
        treated = subject % 2
        per_mm2 = rng.normal(4500 if treated and difference == "density" else 3000, 200)
        xy_um = rng.uniform(0, side_um, (rng.poisson(per_mm2 * side_um**2 / 1e6), 2))
        if treated and difference == "holes":
            holes = rng.uniform(0, side_um, (round(0.56 * side_um**2 / (np.pi * 40**2)), 2))
            xy_um = xy_um[np.linalg.norm(xy_um[:, None] - holes, axis=2).min(axis=1) > 40]
        types = rng.choice(list("ABCDEF"), len(xy_um), p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.1])
        cells = {"x_um": xy_um[:, 0], "y_um": xy_um[:, 1], "cell_type": types}
        tables.append(pd.DataFrame({"roi": f"mouse{subject}", **cells}))
    rois = [f"mouse{subject}" for subject in range(subjects)]
    samples = pd.DataFrame({"roi": rois, "condition": ["control", "treated"] * (subjects // 2)})
    return Study.assemble("Scattered", pd.concat(tables, ignore_index=True), samples)
