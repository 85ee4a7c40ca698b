"""Each ROI's pixel size: read or asked for, never assumed."""

from pathlib import Path

import numpy as np
import pandas as pd

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.settings import limits
from cellecm_core.io.findings import Findings
from cellecm_core.io.layout import Layout
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.tables import read_table
from cellecm_core.study.names import matched

UNKNOWN = "unknown"


def pixel_sizes(
    samples: pd.DataFrame,
    layout: Layout,
    in_headers: dict[str, float],
    needed: list[str],
    options: ImportOptions,
    findings: Findings,
) -> pd.Series:
    """By ROI. Where one is `needed` and unknown there is a problem, and 1 serves the preview."""
    stated = {
        "your setting": pd.Series(options.pixel_size_um, samples.index, float),
        "the sample sheet": _in_sheet(samples),
        "steinbock's images.csv": _in_image_table(layout.image_table, list(samples.index)),
        "the image files": pd.Series(in_headers, dtype=float),
    }
    sizes = pd.Series(np.nan, samples.index)
    used: list[str] = []
    for source, values in stated.items():
        values = values.reindex(samples.index)
        if len(differs := values[(values / sizes - 1).abs() > 0.02]):
            roi = differs.index[0]
            findings.note(
                f"The pixel size of {listing(differs.index, 3)} is {differs[roi]:g} µm in "
                f"{source}; {sizes[roi]:g} µm, from {used[0]}, is used."
            )
        used += [source] * bool((sizes.isna() & values.notna()).any())
        sizes = sizes.fillna(values)
    findings.pixel_size_source = " and ".join(used)
    if unknown := list(sizes[needed].index[sizes[needed].isna()]):
        findings.pixel_size_source = UNKNOWN
        which = "" if len(unknown) == len(needed) else f" of {listing(unknown)}"
        # SpatialData's coordinate systems have no unit, though they are often in µm.
        scales = {round(scale, 6) for scale in layout.pixel_sizes_unitless.values()}
        scale = scales.pop() if len(scales) == 1 and scales != {1} else None
        findings.refuse(
            f"The pixel size{which} is not in the files, and is needed to measure distances."
            + f" If the store's coordinates are in µm, it is {scale} µm." * bool(scale)
            + " Does the sample sheet spell the ROI another way?" * bool(which),
            "Give it in µm with --pixel-size, or in a pixel_size_um column of samples.csv.",
            {"The coordinates are in µm": {"pixel_size_um": scale}} if scale else None,
        )
        sizes[unknown] = 1.0
    return sizes


def _in_sheet(samples: pd.DataFrame) -> pd.Series:
    texts = samples.get("pixel_size_um", pd.Series("", samples.index))
    bare = texts.str.replace(r"\s*(µ|\u03bc|u)m$", "", regex=True).str.replace(",", ".")
    sizes = pd.to_numeric(bare, errors="coerce")
    low, high = limits(ImportOptions.model_fields["pixel_size_um"])
    if len(odd := texts[(texts != "") & ~sizes.between(low, high)]):
        raise InputError(
            f"The sample sheet gives {odd.index[0]} the pixel size '{odd.iloc[0]}'. Write a number "
            f"of µm from {low} to {high} in its pixel_size_um column."
        )
    return sizes.astype(float)


def _in_image_table(path: Path | None, rois: list[str]) -> pd.Series:
    table = pd.DataFrame()
    if path and path.stat().st_size > 2:  # A failed steinbock run leaves the file empty.
        table = read_table(path, lambda column: column == "image")
    if not {"image", "width_px", "acquisition_width_um"} <= set(table):
        return pd.Series(dtype=float)
    width_um, width_px = (
        pd.to_numeric(table[column].astype(object), errors="coerce")
        for column in ("acquisition_width_um", "width_px")
    )
    names = matched(table["image"].dropna(), rois)
    sizes = zip(table["image"], width_um / width_px, strict=True)
    return pd.Series({names[n]: size for n, size in sizes if n in names and size > 0}, dtype=float)
