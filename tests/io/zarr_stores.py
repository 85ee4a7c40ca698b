"""Stores for the tests: OME-Zarr written from the specification, SpatialData by its library."""

import numpy as np
import pandas as pd
import zarr

from tests.io.cohorts import CELLS, CHANNELS, PIXEL_UM, image, mask

_TYPES = {"t": "time", "c": "channel"}


def write_pyramid(path, pixels, axes="cyx", *, version="0.5", size_um=PIXEL_UM, **facts):
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)
    datasets = []
    for level, step in enumerate((1, 2)):
        chunks = [16 if axis in "yx" else 2 for axis in axes]
        group.create_array(str(level), data=pixels[..., ::step, ::step].copy(), chunks=chunks)
        scale = {"type": "scale", "scale": [size_um * step if a in "yx" else 1 for a in axes]}
        datasets.append({"path": str(level), "coordinateTransformations": [scale]})
    space = {"type": "space", "unit": "micrometer"}
    listed = [{"name": a} | ({"type": _TYPES[a]} if a in _TYPES else space) for a in axes]
    describe(group, multiscales=[{"axes": listed, "datasets": datasets}], **facts)
    return path


def describe(group, **facts):
    is_new = group.metadata.zarr_format == 3
    group.attrs.update({"ome": {"version": "0.5", **facts}} if is_new else facts)


def write_ome_zarr(path, pixels=None, axes="cyx", *, labels=None, version="0.5", **label_form):
    omero = {"channels": [{"label": name} for name in CHANNELS]}
    write_pyramid(path, image() if pixels is None else pixels, axes, version=version, omero=omero)
    labels = {"cells": mask()} if labels is None else labels
    describe(zarr.open_group(path, mode="a").create_group("labels"), labels=list(labels))
    for name, values in labels.items():
        own = "zyx"[-values.ndim :]
        write_pyramid(path / "labels" / name, values, own, version=version, **label_form)
    return path


def annotating(*elements):
    """A table of `CELLS` for each element, in another order than theirs."""
    from anndata import AnnData
    from spatialdata.models import TableModel

    rows = [(element, identity, kind) for element in elements for identity, *_, kind in CELLS[::-1]]
    obs = pd.DataFrame(rows, map(str, range(len(rows))), ["where", "which", "cell_type"])
    table = AnnData(obs[["which"]].to_numpy(float) * 10, obs.astype({"where": "category"}))
    table.var_names = ["CD3"]
    return TableModel.parse(table, list(elements), "where", "which")


def placed(scale, shift=(0, 0), system="global"):
    from spatialdata.transformations import Scale, Sequence, Translation

    steps = [Scale([scale, scale], ("x", "y")), Translation(list(shift), ("x", "y"))]
    return {"transformations": {system: Sequence(steps)}}


def picture(shift=(100, -40), system="global"):
    from spatialdata.models import Image2DModel

    return Image2DModel.parse(image(), c_coords=CHANNELS, **placed(PIXEL_UM, shift, system))


def circles(shift=(100, -40), system="global"):
    """`CELLS` on `picture`, in units of their own that are 4 µm long and start 7 µm further on."""
    from spatialdata.models import ShapesModel

    centres_um = (np.array([cell[1:3] for cell in CELLS]) + 0.5) * PIXEL_UM
    own = {"geometry": 0, "radius": 0.2, "index": [cell[0] for cell in CELLS]}
    return ShapesModel.parse((centres_um - 7) / 4, **own, **placed(4, np.add(shift, 7), system))


def fine_labels():
    """The mask of `picture` with pixels a third as long, less its first row and two columns."""
    from spatialdata.models import Labels2DModel

    values = mask()[1:, 2:].repeat(3, axis=0).repeat(3, axis=1)
    shift = 100 + 2 * PIXEL_UM, -40 + PIXEL_UM
    return Labels2DModel.parse(values, ("y", "x"), **placed(PIXEL_UM / 3, shift))


def write_spatialdata(path, **elements):
    from spatialdata import SpatialData

    SpatialData.init_from_elements(elements).write(path)
    return path
