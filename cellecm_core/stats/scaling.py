"""Centring and scaling features, by what was fitted on training rows."""

import numpy as np
import pandas as pd


def standardiser(values: np.ndarray, scaled: np.ndarray | bool = True) -> np.ndarray:
    """(2, feature) centres and spreads, of the `scaled` features only."""
    table = pd.DataFrame(values, copy=False)
    centre, spread = table.mean().fillna(0).to_numpy(), table.std(ddof=0).to_numpy()
    return np.array([centre * scaled, np.where(scaled & (spread > 1e-6), spread, 1)], np.float32)


def standardised(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A blank becomes the centre."""
    return np.nan_to_num((values - scale[0]) / scale[1], copy=False)
