"""A synthetic whole slide, made by repeating one block of lung."""

import zlib

import numpy as np
import pandas as pd
import tifffile

from cellecm_core.simulate.lung import lung_cohort

_BLOCK_PX, _TILE_PX = 2048, 512


def write_slide(folder, seed, side_px=20_000, cells=1_000_000):
    """A tiled, compressed, 16-bit OME-TIFF with 10 ECM channels, and its cell table."""
    block = lung_cohort(seed, mice=(0, 1), rois_per_mouse=1, shape=(_BLOCK_PX,) * 2, dtype="uint16")
    (folder / "images").mkdir(parents=True)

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
        folder / "images" / "slide.ome.tiff",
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
    one = block.cells[["x_um", "y_um", "cell_type"]]
    shifts = np.arange(0, side_px, _BLOCK_PX)
    table = pd.concat(
        one.assign(x_um=one["x_um"] + x, y_um=one["y_um"] + y) for x in shifts for y in shifts
    )
    table = table[table[["x_um", "y_um"]].max(axis=1) < side_px - 1].sample(
        cells, random_state=seed
    )
    table.assign(roi="slide").to_parquet(folder / "cells.parquet", index=False)
    pd.DataFrame({"name": block.channels, "ecm": 1}).to_csv(folder / "panel.csv", index=False)
