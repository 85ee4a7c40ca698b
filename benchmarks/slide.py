"""Synthetic whole slides, made by repeating one block of lung, with a planted contact."""

import os
import zlib

import numpy as np
import pandas as pd
import tifffile
from scipy.spatial import KDTree

from benchmarks.harness import Row
from cellecm_core.simulate.lung import lung_cohort

SIDE_PX = int(os.environ.get("CELLECM_SLIDE_PX", 20_000))
PLANTED = ("Plasma cell", "Regulatory T cell")
_BLOCK_PX, _TILE_PX = 2048, 512
_CELLS_PER_PX = 1 / 400
_PLANTED_SHARE, _PAIRED_SHARE = 0.03, 0.5


def write_slide(folder, seed, side_px=20_000):
    """A tiled, compressed, 16-bit OME-TIFF with 10 ECM channels, and its cell table: a million
    cells at the full size. The two `PLANTED` types attract each other.
    """
    write_slides(folder, seed, {"slide": (side_px, True)})


def write_slides(folder, seed, slides):
    """slides: by ROI, its side in pixels and whether it has the contact, which is its condition.

    Each has cells of its own. Those of one size are links to one image file.
    """
    block = lung_cohort(seed, mice=(0, 1), rois_per_mouse=1, shape=(_BLOCK_PX,) * 2, dtype="uint16")
    (folder / "images").mkdir(parents=True)
    rng, written, tables = np.random.default_rng(seed), {}, []
    for roi, (side_px, is_paired) in slides.items():
        path = folder / "images" / f"{roi}.ome.tiff"
        if side_px in written:
            path.hardlink_to(written[side_px])
        else:
            _write_image(written.setdefault(side_px, path), block, side_px)
        tables.append(_cells(block, side_px, is_paired, rng).assign(roi=roi))
    pd.concat(tables).to_parquet(folder / "cells.parquet", index=False)
    pd.DataFrame({"name": block.channels, "ecm": 1}).to_csv(folder / "panel.csv", index=False)
    if len(slides) > 1:
        conditions = ["treated" if is_paired else "control" for _, is_paired in slides.values()]
        sheet = pd.DataFrame(
            {"roi": list(slides), "subject": list(slides), "condition": conditions}
        )
        sheet.to_csv(folder / "samples.csv", index=False)


def planted_p(out):
    """From the results of `interactions`: the contact's largest p in an ROI that was given it."""
    table = pd.read_csv(out / "interactions.csv")
    is_planted = (table["from_label"] == PLANTED[0]) & (table["to_label"] == PLANTED[1])
    p = table["p_gt"][is_planted & (table["condition"] != "control")].max()
    return Row("The planted contact's p", p, target="under 0.05", unit="")


def planted_q(out):
    """From the results of `discover`. It counts as 1 if the direction is wrong."""
    planted = pd.read_csv(out / "findings.csv", index_col="feature").loc[">".join(PLANTED)]
    q = planted["q"] if planted["effect"] > 0 else 1
    return Row("The planted contact's q", q, target="under 0.05", unit="")


def _write_image(path, block, side_px):
    def tiles():
        for plane in block.images[block.rois[0]].read(block.channels):
            starts = range(0, _BLOCK_PX, _TILE_PX)
            packed = {
                (y, x): zlib.compress(plane[y : y + _TILE_PX, x : x + _TILE_PX].tobytes(), 1)
                for y in starts
                for x in starts
            }
            for y in range(0, side_px, _TILE_PX):
                for x in range(0, side_px, _TILE_PX):
                    yield packed[y % _BLOCK_PX, x % _BLOCK_PX]

    tifffile.imwrite(
        path,
        tiles(),
        shape=(len(block.channels), side_px, side_px),
        dtype="uint16",
        tile=(_TILE_PX, _TILE_PX),
        compression="zlib",
        bigtiff=True,
        metadata={
            "axes": "CYX",
            "Channel": {"Name": list(block.channels)},
            "PhysicalSizeX": 1.0,
            "PhysicalSizeY": 1.0,
        },
    )


def _cells(block, side_px, is_paired, rng):
    one = block.cells[["x_um", "y_um", "cell_type"]]
    shifts = np.arange(0, side_px, _BLOCK_PX)
    table = pd.concat(
        one.assign(x_um=one["x_um"] + x, y_um=one["y_um"] + y) for x in shifts for y in shifts
    )
    table = table[table[["x_um", "y_um"]].max(axis=1) < side_px - 1]
    table = table.sample(round(_CELLS_PER_PX * side_px**2), random_state=rng)
    xy, types = table[["x_um", "y_um"]].to_numpy(), table["cell_type"].array
    # The rows are in random order.
    count = round(_PLANTED_SHARE * len(table))
    first, second = np.arange(count), np.arange(count, 2 * count)
    paired = round(_PAIRED_SHARE * count * is_paired)
    second[:paired] = KDTree(xy).query(xy[:paired], 2)[1][:, 1]
    types = types.add_categories(PLANTED)
    types[first], types[second] = PLANTED
    return table.assign(cell_type=types)
