import json
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
import tifffile
from shapely.geometry import mapping

from cellecm_core.study.outline import Outline
from cellecm_core.study.regions import Region
from cellecm_core.study.subsets import without_left_out


def with_regions(study, rois=None, **shapes):
    """Each keyword is a class and its shape in µm, in all `rois`. A `Fold` is left out."""
    own = tuple(
        Region(kind, Outline.of(shape), kind, is_left_out=kind == "Fold")
        for kind, shape in shapes.items()
    )
    return without_left_out(replace(study, regions=dict.fromkeys(rois or study.rois, own)))


def feature(shape, kind=None, **properties):
    """As QuPath writes an annotation."""
    properties = {"objectType": "annotation", **properties}
    if kind:
        properties["classification"] = {"name": kind, "color": [200, 0, 0]}
    return {"type": "Feature", "geometry": mapping(shape), "properties": properties}


def write_geojson(path, *features):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def write_slides(folder, rois=("s1",), count=3000, pixel_size_um=0.5):
    """Images of 400 x 300 pixels, and the table of their cells, which is returned."""
    rng = np.random.default_rng(0)
    (folder / "images").mkdir(parents=True)
    for roi in rois:
        pixels = rng.gamma(1, 20, (2, 300, 400)).astype(np.uint16)
        names = {"axes": "CYX", "Channel": {"Name": ["Collagen I", "DNA"]}}
        size = {f"PhysicalSize{axis}": pixel_size_um for axis in "XY" if pixel_size_um}
        tifffile.imwrite(folder / "images" / f"{roi}.ome.tiff", pixels, metadata=names | size)
    cells = pd.DataFrame(
        {
            "roi": rng.choice(rois, count),
            "cell_id": np.arange(count) + 1,
            "x_px": rng.uniform(0, 399, count).round(3),
            "y_px": rng.uniform(0, 299, count).round(3),
            "cell_type": rng.choice(["T", "B"], count),
        }
    )
    cells.to_csv(folder / "cells.csv", index=False)
    return cells


def inside(cells, shape):
    """A cell's position counts from the centre of the first pixel, and QuPath's from its corner."""
    return shapely.contains_xy(shape, cells["x_px"] + 0.5, cells["y_px"] + 0.5)
