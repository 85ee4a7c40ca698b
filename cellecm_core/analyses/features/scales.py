"""The scale on which each feature is compared, and how much each subject's value rests on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellecm_core.stats.enrichment import enrichment

# count: value x weight is a number of things. ratio: the same, where the weight is the number
# expected. log: a positive amount. log ratio: a ratio without counts. linear: anything else.
FAMILY_SCALES = {
    **dict.fromkeys(["share", "density", "matrix", "niche", "type_in_niche"], "count"),
    **dict.fromkeys(["contact", "mixing"], "ratio"),
    "marker": "log",
}
# Of the cohort's mean. Without a floor, "none" would score by the size of the sample.
FLOOR = 1 / 16
FEWEST_COUNTS = 1


@dataclass(frozen=True, eq=False)
class Scaled:
    """values: (feature, unit), NaN where they say nothing. is_log: (feature,) whether in log2.
    sizes: (feature, unit) what a value rests on. It never depends on the unit's own value.
    """

    values: np.ndarray
    sizes: np.ndarray
    is_log: np.ndarray


def scales_of(keys: pd.DataFrame) -> np.ndarray:
    """Each feature's own `scale`, or else its family's."""
    usual = keys["family"].astype(str).map(FAMILY_SCALES).fillna("linear").to_numpy(str)
    own = key_texts(keys, "scale")
    return np.where(own == "", usual, own)


def key_texts(keys: pd.DataFrame, name: str) -> np.ndarray:
    """An optional column of the keys; "" where it was not given."""
    if name not in keys:
        return np.full(len(keys), "")
    return keys[name].astype(object).where(keys[name].notna(), "").to_numpy(str)


def for_model(value: np.ndarray, weight: np.ndarray, scales: np.ndarray) -> Scaled:
    """Half a count is added, which makes the log of a count unbiased. A unit that would not have
    one count even at the cohort's rate is left out: a zero there is no evidence.
    """
    is_count = np.isin(scales, ("count", "ratio"))
    is_log = is_count | (np.isin(scales, ("log", "log ratio")) & ~(value < 0).any(axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = (np.nan_to_num(value) * weight).sum(axis=1, keepdims=True) / weight.sum(1)[:, None]
        sizes = weight * np.where(is_count[:, None], rate, 1)
        logs = np.log2(np.maximum(value + 0.5 * is_count[:, None] / weight, FLOOR * rate))
    values = np.where(is_log[:, None], np.where(rate > 0, logs, 0 * value), value)
    values[is_count[:, None] & ~(sizes >= FEWEST_COUNTS)] = np.nan
    return Scaled(values, sizes, is_log)


def for_ranks(value: np.ndarray, weight: np.ndarray, scales: np.ndarray) -> Scaled:
    """As measured, but a ratio as its `enrichment`."""
    is_log = np.isin(scales, ("ratio", "log ratio"))
    return Scaled(np.where(is_log[:, None], enrichment(value), value), weight, is_log)
