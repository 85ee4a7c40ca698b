"""The effect of one contrast on every feature: by the linear model, or by ranks."""

import numpy as np
import pandas as pd

from cellecm_core.analyses.features.scales import Scaled
from cellecm_core.analyses.features.units import Contrast, Stratum, Units
from cellecm_core.stats.fdr import ALPHA
from cellecm_core.stats.linear import Estimate, fit_linear
from cellecm_core.stats.precision import precision_weights
from cellecm_core.stats.rank_test import rank_shift, rank_test

FEWEST_A_SIDE = 2
_ESTIMATES = ["effect", "low", "high", "p", "se", "df", "smallest_p"]


def model_estimates(
    scaled: Scaled, pools: list[np.ndarray], units: Units, contrast: Contrast
) -> tuple[pd.DataFrame, np.ndarray]:
    """`_ESTIMATES` by feature, and the (feature, unit) values that they rest on.

    pools: the rows of features whose variances are moderated together.
    """
    parts, used = [], np.zeros(scaled.values.shape, bool)
    for stratum in units.strata(contrast):
        parts.append(_fitted(scaled, pools, stratum))
        measured = np.isfinite(scaled.values[:, stratum.units])
        if stratum.blocks is not None:
            together = stratum.blocks[:, None] == stratum.blocks
            measured &= measured.astype(np.float32) @ together > 1
        used[:, stratum.units] = measured & np.isfinite(parts[-1].se)[:, None]
    table = pd.DataFrame(np.nan, range(len(used)), _ESTIMATES)
    if parts:
        found = Estimate.combined(parts)
        margin = found.margin(ALPHA)
        ends = {"low": found.effect - margin, "high": found.effect + margin}
        table = table.assign(**vars(found), **ends, p=found.p)
    return table, used


def _fitted(scaled: Scaled, pools: list[np.ndarray], stratum: Stratum) -> Estimate:
    found = np.full((3, len(scaled.values)), np.nan)
    for rows in pools:
        values = scaled.values[rows][:, stratum.units]
        # A constant has no variance to lend, and nothing to test.
        varies = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1) > 1e-12
        if varies.any():
            rows, values = rows[varies], values[varies]
            sizes = scaled.sizes[rows][:, stratum.units]
            weights = precision_weights(
                values, sizes, stratum.terms, stratum.blocks, is_log=scaled.is_log[rows[0]]
            )
            own = fit_linear(values, stratum.terms, weights, stratum.blocks).moderated(guarded=True)
            found[:, rows] = own.effect, own.se, own.df
    return Estimate(*found)


def rank_estimates(
    scaled: Scaled, pools: list[np.ndarray], units: Units, contrast: Contrast
) -> tuple[pd.DataFrame, np.ndarray]:
    """As `model_estimates`. A matched set has one value a side: the mean of its subjects."""
    x, matched = units.exposure(contrast), units.table["matched"].to_numpy()
    sides = [
        pd.DataFrame(scaled.values.T[x == side]).groupby(matched[x == side]).mean()
        for side in (0, 1)
    ]
    reference, other = (one.reindex(np.unique(matched)).to_numpy().T for one in sides)
    table = np.full((len(reference), len(_ESTIMATES)), np.nan)
    for row in np.concatenate([np.empty(0, int), *pools]):
        a, b = reference[row], other[row]
        in_a, in_b = np.isfinite(a), np.isfinite(b)
        if min(in_a.sum(), in_b.sum()) >= FEWEST_A_SIDE:
            given = (b - a)[in_a & in_b], a[in_a & ~in_b], b[in_b & ~in_a]
            p, smallest = rank_test(*given)
            table[row] = *rank_shift(*given, ALPHA), p, np.nan, np.nan, smallest
    return pd.DataFrame(table, columns=_ESTIMATES), np.isfinite(scaled.values) & np.isfinite(x)
