"""A tiny cohort whose every value is known. Images are not square, and ids have gaps."""

import numpy as np
import pandas as pd
import pytest
import tifffile

from cellecm_core.engine.errors import InputError
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.reader import read_source
from cellecm_core.workspace.studies import load_study

SHAPE = (30, 50)
ROIS = ("001", "002")
CHANNELS = ("Collagen", "CD3", "DNA")
# id, x, y, type. Each cell is a square of 3 x 3 pixels.
CELLS = [(7, 5, 4, "T cell"), (2, 44, 10, "NA"), (40, 20, 25, "None"), (9, 12, 18, "T cell")]
PIXEL_UM = 0.5


def mask(dtype=np.uint16):
    labels = np.zeros(SHAPE, dtype)
    for identity, x, y, _ in CELLS:
        labels[y - 1 : y + 2, x - 1 : x + 2] = identity
    return labels


def image():
    """Channel n holds 1000 n plus the column, so a cell's mean tells its channel and its x."""
    columns = np.broadcast_to(np.arange(SHAPE[1]), SHAPE)
    return np.stack([1000 * n + columns for n in range(len(CHANNELS))]).astype(np.float32)


def cell_table():
    rows = [(roi, *cell) for roi in ROIS for cell in CELLS]
    return pd.DataFrame(rows, columns=["roi", "cell_id", "x", "y", "cell_type"])


def write(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        tifffile.imwrite(path, content, **{"photometric": "minisblack"} | options)
    elif isinstance(content, pd.DataFrame):
        content.to_csv(path, index=False, **options)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plain_cohort(folder):
    write(folder / "cells.csv", cell_table())
    sheet = "roi,patient,condition,pixel_size_um\n001,007,ill,0.5\n002,008,well,0.5\n"
    write(folder / "samples.csv", sheet)
    write(folder / "panel.csv", "name,ecm\nCollagen,1\nCD3,0\nDNA,0\n")
    for roi in ROIS:
        write(folder / "images" / f"{roi}.tiff", image())
        write(folder / "masks" / f"{roi}.tiff", mask())
    return folder


def assert_places(study, roi="001"):
    cells = study.cells[study.cells["roi"] == roi]
    found = {row.cell_id: (row.x_um, row.y_um) for row in cells.itertuples()}
    assert found == {identity: (x * PIXEL_UM, y * PIXEL_UM) for identity, x, y, _ in CELLS}


def types_by_id(study, roi="001"):
    cells = study.cells[study.cells["roi"] == roi]
    return dict(zip(cells["cell_id"], cells["cell_type"], strict=True))


def refusal(source, **options):
    with pytest.raises(InputError) as raised:
        load_study(source, **options)
    return str(raised.value)


def notes(study):
    return "\n".join(study.notes)


def answered(source, label, **options):
    """The study after a click on the button of that name, as the page offers it."""
    given = ImportOptions(**options)
    problems = read_source(source, given).findings.problems
    offered = {name: fix for one in problems for name, fix in getattr(one, "fixes", {}).items()}
    assert label in offered, problems
    return load_study(source, **given.fixed(offered[label]).changed())


def one_cell_each(folder, rois):
    write(folder / "cells.csv", pd.DataFrame({"roi": rois, "x_um": 1, "y_um": 2}))
    return folder
