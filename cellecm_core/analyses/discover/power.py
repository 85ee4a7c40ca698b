"""How large an effect the cohort could have shown."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cellecm_core.analyses.discover.find import Discovery
from cellecm_core.stats.fdr import ALPHA

POWER = 0.8


def detectable_effects(result: Discovery) -> pd.DataFrame:
    """By family: its `tests`, and the `effect` that a lone finding needs for q < 0.05 at 80% power,
    in the feature of median precision. `is_ratio` says whether that is a fold change or hazard
    ratio; else it is in standard deviations between subjects. The rank test gives none.
    """
    tests, rows = result.findings, []
    n_families = tests["family"].nunique()
    for family, own in tests.groupby("family"):
        level = ALPHA / n_families / len(own)
        is_ratio = (own["scale"] != "linear").mean() >= 0.5
        usual = own[(own["scale"] != "linear") == is_ratio]
        df = usual["df"].to_numpy(float).clip(max=1e6)
        needed = (stdtrit(df, 1 - level / 2) + stdtrit(df, POWER)) * usual["se"].to_numpy(float)
        if not is_ratio:
            needed /= np.nanstd(result.comparison.values[usual["row"]], axis=1, ddof=1)
        effect = np.median(needed)
        base = np.e if result.settings.is_outcome else 2
        rows.append((family, len(own), base**effect if is_ratio else effect, is_ratio))
    table = pd.DataFrame(rows, columns=["family", "tests", "effect", "is_ratio"])
    return table.dropna().sort_values(["is_ratio", "effect"], ascending=[False, True])
