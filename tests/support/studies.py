"""Small studies made in memory."""

import numpy as np
import pandas as pd

from cellecm_core.study import ArrayImage, Study


def study_of(images=None, cells=(), pixel_size_um=1.0):
    """`images` maps ROIs to (channel, row, column) arrays; `cells` has (roi, x, y, type) rows."""
    images = images or {}
    markers = tuple(f"M{n}" for n in range(len(next(iter(images.values()), ()))))
    return Study.assemble(
        "test",
        pd.DataFrame(list(cells), columns=["roi", "x_um", "y_um", "cell_type"]),
        pd.DataFrame({"roi": list(images), "pixel_size_um": pixel_size_um}),
        images={
            roi: ArrayImage(markers, np.shape(pixels)[1:], np.asarray(pixels))
            for roi, pixels in images.items()
        },
        ecm_markers=markers,
    )
