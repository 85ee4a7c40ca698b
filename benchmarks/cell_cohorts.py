"""Cohorts of cells alone, in any number and size, with a planted class and a planted risk."""

from itertools import islice

import numpy as np
import pandas as pd

_TYPES = np.array([f"Type {letter}" for letter in "ABCDEFGHIJKL"])
_CELLS_PER_UM2 = 0.005
SURVIVAL_FLAGS = ["--time", "time_months", "--event", "event=1", "--stage", "stage=I"]


def write_cells(folder, seed, n_rois, cells, n_classes=2):
    """One ROI per subject. In class k, some cells of the last type have one of type k beside them.
    The hazard rises with the share of the last type but one.
    """
    rng, side_um, tables = np.random.default_rng(seed), np.sqrt(cells / _CELLS_PER_UM2), []
    rois, risk = [f"roi{number:04}" for number in range(n_rois)], rng.standard_normal(n_rois)
    for number in range(n_rois):
        shares = np.r_[np.ones(len(_TYPES) - 2), np.exp(0.4 * risk[number]), 1]
        kind = rng.choice(len(_TYPES), cells, p=shares / shares.sum())
        xy_um = rng.uniform(0, side_um, (cells, 2))
        paired = (np.flatnonzero(kind == one) for one in (len(_TYPES) - 1, number % n_classes))
        for host, guest in islice(zip(*paired, strict=False), cells // 40):
            xy_um[guest] = np.abs(xy_um[host] + rng.normal(0, 4, 2))
        columns = {
            "roi": pd.Categorical.from_codes(np.full(cells, number), rois),
            "cell_type": pd.Categorical.from_codes(kind, _TYPES),
        }
        tables.append(pd.DataFrame(columns).assign(x_um=xy_um[:, 0], y_um=xy_um[:, 1]))
    death, last_seen = rng.exponential(40 * np.exp(-risk)), rng.uniform(60, 120, n_rois)
    samples = {
        "roi": rois,
        "subject": [f"patient{number:04}" for number in range(n_rois)],
        "condition": [f"class {number % n_classes}" for number in range(n_rois)],
        "time_months": np.minimum(death, last_seen).round(1) + 0.1,
        "event": (death < last_seen).astype(int),
        "stage": rng.choice(["I", "III"], n_rois),
    }
    folder.mkdir(parents=True)
    pd.concat(tables).to_parquet(folder / "cells.parquet", index=False)
    pd.DataFrame(samples).to_csv(folder / "samples.csv", index=False)
    return folder
