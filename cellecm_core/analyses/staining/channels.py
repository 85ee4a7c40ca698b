"""Channels that failed or are saturated in some ROI."""

import math

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import counted
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings
from cellecm_core.engine.steps import step
from cellecm_core.graph.patches import block_means
from cellecm_core.graph.pixels import block_sums, without_hot_pixels
from cellecm_core.study import RoiImage, Study, reads
from cellecm_core.study.image_parts import analysed_image

_MOST_VALUES = 60_000_000
_BANDS = 4
_BLOCK_PX = 8
_SATURATED_SHARE, _FEWEST_SATURATED = 0.002, 20
# A channel has failed where its signal is under this share of the cohort's upper quartile.
_FAILED_SHARE = 1 / 12


@step(version=1, reads=(lambda study, _: reads.channels(study, study.channels),))
def channel_signals(study: Study, settings: Settings) -> pd.DataFrame:
    """roi, marker, signal (bright less dark places) and saturated (a share of the pixels)."""
    rois = [roi for roi in study.rois if roi in study.images]
    found = map_tasks(
        _signals, [analysed_image(study, roi) for roi in rois], "Checking the channels"
    )
    rows = [(roi, *one) for roi, own in zip(rois, found, strict=True) for one in own]
    return pd.DataFrame(rows, columns=["roi", "marker", "signal", "saturated"])


def channel_flags(study: Study) -> list[tuple[str, str, str, str]]:
    """(roi, marker, problem, detail). The ROI is "" where it concerns all."""
    table = channel_signals(study)
    flags = [
        (roi, marker, "Saturated", f"{share:.1%} of the pixels are at the maximum")
        for roi, marker, _, share in table.itertuples(index=False)
        if share > _SATURATED_SHARE
    ]
    signals = table.pivot(index="roi", columns="marker", values="signal")
    for marker in study.channels:
        own, usual = signals[marker].dropna(), signals[marker].quantile(0.75)
        if own.max() <= 0:
            flags.append(("", marker, "No signal", "It is blank in every image"))
            continue
        dark = own.index[own <= _FAILED_SHARE * usual]
        # A cell marker that many ROIs lack marks a rare type, unless they are a whole batch.
        if marker in study.ecm_markers or len(dark) <= len(own) / 4 or _has_batch(study, dark):
            shares = own[dark] / (usual or own.max())
            detail = "of the usual signal: the stain failed, or the tissue has none"
            flags += [(r, marker, "No signal", f"{s:.0%} {detail}") for r, s in shares.items()]
        lacking = [roi for roi in signals.index if marker not in study.images[roi].channels]
        flags += [(roi, marker, "Missing", "The image has no such channel") for roi in lacking]
    return flags


def _has_batch(study: Study, rois: pd.Index) -> bool:
    if not study.choices.batch:
        return False
    batch = study.design.column(study.choices.batch).texts
    within = pd.Series(batch.index.isin(rois)).groupby(batch.to_numpy()).agg(["all", "size"])
    return bool((within["all"] & (within["size"] > 1)).any())


def sampling_note(study: Study) -> str:
    count = sum(map(_is_sampled, study.images.values()))
    note = (
        f"In {counted(count, 'large image')}, failed and saturated channels were judged on "
        f"{_BANDS} evenly spaced bands of pixels."
    )
    return note * bool(count)


def _is_sampled(image: RoiImage) -> bool:
    return len(image.channels) * math.prod(image.shape) > _MOST_VALUES


def _signals(image: RoiImage) -> list[tuple[str, float, float]]:
    """A whole slide is judged by a few bands across it."""
    names, (rows, columns) = image.channels, image.shape
    if not _is_sampled(image):
        return [(name, *_signal(own)) for name, own in zip(names, image.read(names), strict=True)]
    height = math.ceil(_MOST_VALUES / (len(names) * columns * _BANDS))
    tops = ((np.arange(_BANDS) + 0.5) / _BANDS * (rows - height)).astype(int)
    bands = np.hstack([image.read_rows(names, top, top + height).copy() for top in tops.tolist()])
    return [(name, *_signal(plane)) for name, plane in zip(names, bands, strict=True)]


def _signal(plane: np.ndarray) -> tuple[float, float]:
    plane = without_hot_pixels(plane)
    measured = block_sums(np.isfinite(plane).view(np.uint8), _BLOCK_PX)
    if not measured.any():
        return np.nan, 0.0
    dark, bright = np.percentile(block_means(plane, _BLOCK_PX)[measured > 0], [2, 99.5])
    top = np.fmax.reduce(plane, axis=None)
    at_top = np.count_nonzero(plane == top)
    # A drawn mask has few values, all of them common. A clipped stain also has values just below.
    is_clipped = at_top >= _FEWEST_SATURATED and ((plane > 0.9 * top) & (plane < top)).any()
    return float(bright - dark), at_top / measured.sum() * bool(is_clipped and bright > dark)
