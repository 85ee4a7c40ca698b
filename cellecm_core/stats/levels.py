"""Each sample's background and brightness in each marker, from the spread of its values."""

from collections.abc import Sequence

import numpy as np

# Values rise clearly from a floor if the lowest lie within this share of the range of all. In a
# single bell-shaped population they cover 0.18 of it.
_TIGHT_FLOOR = 0.09
_OFFSET_SPREADS = 2.5
_EMPTY = 8
# The share of values within a third of an SD of a split: 0.26 at the peak of a bell.
_CROWDED = 0.18
_SHARES = np.array([0.02, 0.1, 0.9, 0.99])


def landmarks(values: np.ndarray) -> np.ndarray:
    """(4, marker): the 2nd, 10th, 90th and 99th percentile of (marker, value); NaN is skipped."""
    if not values.size:
        return np.full((len(_SHARES), len(values)), np.nan)
    ordered = np.sort(values, axis=1)
    last = np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
    return ordered[np.arange(len(ordered)), np.rint(np.outer(_SHARES, last)).astype(int)] * 1.0


def rises_from_floor(marks: np.ndarray) -> np.ndarray:
    """For (..., 4, marker) landmarks: whether the marker stands out from a level of its own."""
    lowest, low, high, top = np.moveaxis(marks, -2, 0)
    rises = low - lowest < _TIGHT_FLOOR * (top - lowest)
    if marks.shape[-1] > 1:
        return rises
    # With no second marker to go by, a bright floor as grainy as the top is stain, not offset.
    is_grainy = (low - lowest) * top > 0.5 * (top - high) * lowest
    return rises & ~(is_grainy & (top - lowest < 0.9 * lowest))


def backgrounds(marks: np.ndarray) -> np.ndarray:
    """(sample, marker) levels without stain, from (sample, 4, marker) landmarks.

    A marker that is even across a sample may be absent there or be everywhere. Its background is
    then what the other samples and markers lead one to expect.
    """
    own, rises = marks[:, 0], rises_from_floor(marks)
    typical = masked_median(own, rises, axis=0)
    if not rises.any():
        common = own.min(axis=1, keepdims=True) * (own.shape[1] > 1)
        return np.nan_to_num(np.minimum(own, np.nan_to_num(common)))
    typical = np.where(np.isnan(typical), np.nanmedian(typical), typical)
    excess = own - typical
    shifts = masked_median(excess, rises, axis=1)
    is_even = np.isnan(shifts)
    scatter = np.sqrt(np.mean(np.square(excess - shifts[:, None])[rises]))
    least = np.where(np.isnan(excess), np.inf, excess).min(axis=1) + scatter
    shifts = np.where(is_even, np.minimum(least, 1.5 * np.nanmax(np.abs(shifts))), shifts)
    expected = typical + shifts[:, None]
    is_likely = rises | ((own <= expected + _OFFSET_SPREADS * scatter) & ~is_even[:, None])
    return np.nan_to_num(np.where(is_likely, own, np.minimum(own, expected)))


def brightness(ratios: np.ndarray) -> np.ndarray:
    """One number for each row of (sample, marker) levels, to which absent markers add little."""
    return np.square(ratios).sum(axis=1) / np.maximum(ratios.sum(axis=1), 1e-30)


def is_lit(gains: np.ndarray) -> np.ndarray:
    """Which samples hold stain to go by. The brightness of the others is that of their noise."""
    likely = gains[gains > gains.max(initial=0) / _EMPTY**2]
    return gains > (np.median(likely) / _EMPTY if len(likely) else 0)


def usual_levels(levels: np.ndarray) -> np.ndarray:
    """Each marker's level where it is present, in a sample of middling brightness."""
    usual = (levels / np.maximum(levels.sum(axis=1, keepdims=True), 1e-30)).mean(axis=0)
    for _ in range(4):
        gains = brightness(levels / np.where(usual > 0, usual, 1))
        if not (lit := is_lit(gains)).any():
            break
        usual = brightness(levels[lit].T / gains[lit]) * np.exp(np.log(gains[lit]).mean())
    return np.where(usual > 0, usual, 1)


def masked_median(values: np.ndarray, counted: np.ndarray, axis: int) -> np.ndarray:
    """NaN where nothing counts."""
    return np.ma.median(np.ma.masked_array(values, ~counted), axis=axis).filled(np.nan)


def members_of(units: Sequence[str]) -> list[np.ndarray]:
    """The positions of each distinct value, in order of first appearance."""
    names = np.array(units, object)
    return [np.flatnonzero(names == unit) for unit in dict.fromkeys(units)]


def positive_threshold(values: np.ndarray) -> float:
    """The value that parts positive from negative cells, for values of 0 and more."""
    # Square roots even out the spread of dim and bright cells.
    roots = np.sqrt(values)
    split, reach = otsu_threshold(roots), roots.std() / 3
    low, middle = np.percentile(roots, [16, 50])
    if np.mean(np.abs(roots - split) < reach) > _CROWDED and low > 0:
        # The split cuts through a single population, so only what stands out of it is positive.
        return float(max(split, middle + 3 * (middle - low)) ** 2)
    if not len(negative := values[roots <= split]):
        return split**2
    # Where negative cells have next to nothing, as in mass cytometry, far less is positive.
    middle, upper = np.percentile(negative, [50, 84])
    return float(np.clip(middle + 8 * (upper - middle), split**2 / 4, split**2))


def otsu_threshold(values: np.ndarray) -> float:
    """Otsu's split, with the brightest 1% of values clipped so that they do not decide it."""
    values = values[np.isfinite(values)]
    top = np.percentile(values, 99)
    counts, edges = np.histogram(np.minimum(values, top) if top > values.min() else values, 128)
    below, mass = np.cumsum(counts)[:-1], np.cumsum(counts * edges[:-1])
    between = (mass[-1] * below / len(values) - mass[:-1]) ** 2
    between /= np.maximum(below * (len(values) - below), 1)
    # Across a gap between two populations every split is as good: take its middle.
    return float(edges[1:-1][between >= between.max() * (1 - 1e-9)].mean())
