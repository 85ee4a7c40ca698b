"""Stores that spatialdata itself wrote, in which each element has its own scale and translation."""

import sys

import numpy as np
import pytest
import shapely

from cellecm_core.report.codes import NameCoder
from cellecm_core.study.statement import reading_text
from cellecm_core.workspace.code_book import code_book
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import (
    CELLS,
    CHANNELS,
    PIXEL_UM,
    answered,
    image,
    mask,
    notes,
    refusal,
    write,
)
from tests.io.zarr_stores import (
    annotating,
    circles,
    fine_labels,
    picture,
    placed,
    write_spatialdata,
)

IN_MICRONS = "The coordinates are in µm"


def assert_cells(study, roi):
    cells = study.cells[study.cells["roi"] == roi].set_index("cell_id")
    assert len(cells) == len(CELLS)
    for identity, x, y, kind in CELLS:
        place = cells.loc[identity, ["x_um", "y_um"]].tolist()
        assert place == pytest.approx([x * PIXEL_UM, y * PIXEL_UM])
        assert cells.loc[identity, ["cell_type", "CD3"]].tolist() == [kind, 10 * identity]


@pytest.mark.parametrize("make", [circles, fine_labels])
def test_a_store_opens_with_its_cells_on_the_image(tmp_path, make):
    elements = {"scan": picture(), "cells": make(), "table": annotating("cells")}
    store = write_spatialdata(tmp_path / "lung.zarr", **elements)
    assert "If the store's coordinates are in µm, it is 0.5 µm" in refusal(store)
    study = answered(store, IN_MICRONS)
    assert_cells(study, "lung")
    assert np.array_equal(study.images["lung"].read(CHANNELS), image())
    assert study.reading["SpatialData"] == (
        "lung.zarr/cells on lung.zarr/scan in the coordinate system 'global'"
    )
    with code_book(None, study) as codes:
        coded = NameCoder(study, codes)(reading_text(study), "note")
    assert "a .zarr file on a .zarr file in" in coded
    if make is fine_labels:
        assert np.array_equal(study.masks["lung"].read(["mask"])[0], mask())


def test_turned_polygons_are_cells_if_a_table_says_so_and_else_regions(tmp_path):
    from geopandas import GeoDataFrame
    from spatialdata.models import ShapesModel
    from spatialdata.transformations import Affine

    in_system = [((x + 0.5) * PIXEL_UM + 100, (y + 0.5) * PIXEL_UM - 40) for _, x, y, _ in CELLS]
    outlines = [shapely.Point(y, -x).buffer(1) for x, y in in_system]
    turn = Affine([[0, -1, 0], [1, 0, 0], [0, 0, 1]], ("x", "y"), ("x", "y"))
    shapes = GeoDataFrame(geometry=outlines, index=[cell[0] for cell in CELLS])
    shapes = ShapesModel.parse(shapes, transformations={"global": turn})
    # Pixels 10 to 29 of rows 20 to 29, around the cell 40 alone.
    drawn = GeoDataFrame({"class": ["Tumour"]}, geometry=[shapely.box(2.5, 5, 7.5, 7.5)])
    drawn = ShapesModel.parse(drawn, **placed(2, (100, -40)))
    elements = {"cells": shapes, "drawn": drawn, "table": annotating("cells")}
    write_spatialdata(tmp_path / "a.zarr", scan=picture(), **elements)
    assert_cells(study := answered(tmp_path, IN_MICRONS), "a")
    (region,) = study.regions["a"]
    assert region.kind == "Tumour"
    assert region.outline.shape.bounds == pytest.approx((4.75, 9.75, 14.75, 14.75))


def test_each_coordinate_system_is_an_roi_that_a_sheet_can_name(tmp_path):
    elements = {"table": annotating("first", "second")}
    for roi, cells, shift in (("A1", "first", (0, 0)), ("A2", "second", (30, 900))):
        elements |= {f"{roi}_image": picture(shift, roi), cells: circles(shift, roi)}
    write_spatialdata(tmp_path / "cohort.zarr", **elements)
    write(tmp_path / "samples.csv", "roi,condition\nA1,ill\nA2,well\n")
    study = answered(tmp_path, IN_MICRONS)
    assert study.samples["condition"].to_dict() == {"A1": "ill", "A2": "well"}
    for roi in study.rois:
        assert_cells(study, roi)


def test_rival_images_and_tables_are_asked_about(tmp_path):
    elements = {"he": picture((0, 0)), "imc": picture(), "cells": circles()}
    tables = {"raw": annotating("cells"), "scaled": annotating("cells")}
    store = write_spatialdata(tmp_path / "a.zarr", **elements, **tables)
    assert "It could be he, imc" in refusal(store)
    study = answered(store, "Use raw", image="imc", pixel_size_um=PIXEL_UM)
    assert_cells(study, "a")
    assert "Unused images: a.zarr/he" in notes(study)
    assert "matches nothing" in refusal(store, image="x")


def test_without_an_image_cells_lie_in_their_coordinate_system(tmp_path):
    store = write_spatialdata(
        tmp_path / "a.zarr", cells=circles((-0.25, -0.25)), t=annotating("cells")
    )
    assert "pixel size" in refusal(store)
    assert_cells(load_study(store, columns={"x_um": "x", "y_um": "y"}), "a")


def test_without_a_table_the_labels_are_the_cells(tmp_path):
    store = write_spatialdata(tmp_path / "a.zarr", scan=picture(), cells=fine_labels())
    cells = answered(store, IN_MICRONS).cells.set_index("cell_id")
    assert cells["CD3"].to_dict() == {identity: 1000 + x for identity, x, *_ in CELLS}


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    store = write_spatialdata(tmp_path / "a.zarr", scan=picture())
    monkeypatch.setitem(sys.modules, "spatialdata", None)
    assert 'pip install "cellecm[spatialdata]"' in refusal(store)


@pytest.mark.parametrize("name", ["blobs", "blobs_v3"])
def test_sample_stores_have_their_cells_where_the_library_puts_them(real_data, name):
    import spatialdata

    path = real_data / "formats" / "spatialdata" / f"{name}.zarr"
    study = load_study(path, pixel_size_um=1)
    expected = spatialdata.get_centroids(spatialdata.read_zarr(path)["blobs_labels"]).compute()
    cells = study.cells.set_index("cell_id")
    assert len(cells) == 10
    assert np.allclose(cells[["x_um", "y_um"]] + 0.5, expected.loc[cells.index, ["x", "y"]])
    assert study.images[name].shape == (64, 64)
