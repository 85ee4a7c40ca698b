import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image

from cellecm_core import InputError, build_graphs, load_study
from cellecm_core.analyses.cell_types.markers import marker_values
from cellecm_core.cli import main
from cellecm_core.io.geojson import as_geojson, parse_regions
from tests.regions.shapes import feature, inside, write_geojson, write_slides

HOLED = shapely.Point(120, 150).buffer(100) - shapely.Point(120, 150).buffer(30)
TUMOUR = HOLED | shapely.box(300, 20, 380, 90)
FOLD = shapely.Polygon([(100, -5), (130, -5), (190, 310), (160, 310)])
CORES = {
    "A-1": shapely.Point(70.4, 80.2).buffer(60),
    "A-2": shapely.Point(230.7, 75).buffer(60),
    "B-1": shapely.Point(350, 250).buffer(70),
}


def ids(study):
    return set(study.cells["cell_id"])


def cores(**more):
    return [
        feature(shape, objectType="tmaCore", name=name, isMissing=False, **more.get(name[0], {}))
        for name, shape in CORES.items()
    ]


def test_classes_holes_multipolygons_and_ignored_tissue(tmp_path):
    cells = write_slides(tmp_path, ["s1", "s2"])
    derived = feature(shapely.box(300, 200, 390, 290))
    derived["properties"]["classification"] = {"names": ["Tumor", "Necrotic"]}
    write_geojson(
        tmp_path / "regions" / "S1.ome.tiff - Image0.geojson",
        feature(TUMOUR, "Tumor"),
        derived,
        feature(FOLD, "Ignore*"),
        feature(shapely.Point(3, 3), "Tumor"),
        feature(shapely.box(0, 0, 400, 300), "Tumor", objectType="cell"),
    )
    own, folded = cells["roi"] == "s1", inside(cells, FOLD)
    whole = load_study(tmp_path)
    assert ids(whole) == set(cells["cell_id"][~(own & folded)])
    assert f"{(own & folded).sum()} cells" in whole.reading["Regions left out"]
    assert "1 detection" in str(whole.notes) and "1 point or line" in str(whole.notes)
    in_tumour = inside(cells, TUMOUR | shapely.box(300, 200, 390, 290)) & own & ~folded
    assert ids(load_study(tmp_path, region="tumor")) == set(cells["cell_id"][in_tumour])
    assert len(load_study(tmp_path, region_files=False).cells) == len(cells)

    out = tmp_path / "out"
    main(["graph", str(tmp_path), "--region", "Tumor", "--ecm", "Collagen I", "--out", str(out)])
    nodes, record = pd.read_csv(out / "nodes.csv"), json.loads((out / "run.json").read_text())
    assert (nodes["kind"] == "cell").sum() == in_tumour.sum() < len(nodes)
    assert not shapely.contains_xy(FOLD, nodes["x_um"] * 2 + 0.5, nodes["y_um"] * 2 + 0.5).any()
    assert record["design"]["region"] == ["Tumor"] and "regions" in record["input_digests"]


def test_real_exports_are_read_and_written_back(real_data):
    for name, labels in (
        ("annotated_regions_Qupath", ["region2", "Region1"]),
        ("qupath05", None),
    ):
        content = (real_data / "formats" / "qupath" / f"{name}.geojson").read_bytes()
        regions, _ = parse_regions(content, name)
        drawn = [shapely.geometry.shape(f["geometry"]) for f in json.loads(content)["features"]]
        areas = [shape.area for shape in drawn if shape.area]
        assert [one.outline.area for one in regions] == pytest.approx(areas, rel=1e-3)
        assert labels in (None, [one.name for one in regions])
        again, _ = parse_regions(as_geojson(regions).encode(), name)
        for one, other in zip(regions, again, strict=True):
            assert (one.id, one.kind, one.name) == (other.id, other.kind, other.name)
            assert one.outline.shape.equals(other.outline.shape)


@pytest.mark.parametrize("suffix", ["tiff", "png"])
def test_a_smaller_label_image_is_stretched_over_its_image(tmp_path, suffix):
    cells, labels = write_slides(tmp_path), np.zeros((75, 100), np.uint8)
    labels[10:60, 5:50], labels[20:30, 20:30], labels[:, 90:] = 1, 2, 7
    (tmp_path / "regions").mkdir()
    Image.fromarray(labels).save(tmp_path / "regions" / f"s1.{suffix}")
    (tmp_path / "regions" / "classes.csv").write_text("label,class\n1,Tumor\n7,Fold*\n")
    under = labels[tuple(((cells[axis] + 0.5) // 4).astype(int) for axis in ("y_px", "x_px"))]
    study = load_study(tmp_path)
    assert ids(study) == set(cells["cell_id"][under != 7]) and "nused" not in str(study.notes)
    assert ids(study.choosing(region="Tumor")) == set(cells["cell_id"][under == 1])
    assert ids(study.choosing(region="Label 2")) == set(cells["cell_id"][under == 2])
    Image.fromarray(labels[:40]).save(tmp_path / "regions" / f"s1.{suffix}")
    with pytest.raises(InputError, match="no scaled copy"):
        load_study(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"type": "FeatureCollection", "features": [{"type": "Feature", "geom',
        "[1, 2]",
        '{"type": "Polygon", "coordinates": [[[0, 0], [1, NaN], [5, 5], [0, 0]]]}',
        '{"type": "Polygon", "coordinates": [[[0, 0]]]}',
    ],
)
def test_a_damaged_file_is_named(tmp_path, text):
    write_slides(tmp_path, count=20)
    (tmp_path / "regions").mkdir()
    (tmp_path / "regions" / "s1.geojson").write_text(text)
    with pytest.raises(InputError, match=r"s1\.geojson is damaged.*--no-region-files"):
        load_study(tmp_path)


def test_regions_that_do_not_fit_are_named(tmp_path):
    write_slides(tmp_path, ["s1", "s2"], count=200)
    write_geojson(tmp_path / "regions/s9.geojson", feature(FOLD, "Fold*"))
    write_geojson(tmp_path / "regions/s1.geojson", feature(shapely.box(900, 9, 990, 99), "Fold*"))
    notes = str(load_study(tmp_path).notes)
    assert "the regions in s9.geojson" in notes and "regions of s1 lie off the tissue" in notes
    for roi in ("s1", "s2"):
        everything = feature(shapely.box(0, 0, 400, 300), "Region*")
        write_geojson(tmp_path / f"regions/{roi}.geojson", everything)
    with pytest.raises(InputError, match="cover everything"):
        load_study(tmp_path)


def test_a_tma_is_cut_into_cores_that_find_their_rows(tmp_path):
    cells = write_slides(tmp_path, pixel_size_um=None)
    cells.assign(x_um=cells["x_px"] / 2, y_um=cells["y_px"] / 2).drop(
        columns=["x_px", "y_px"]
    ).to_csv(tmp_path / "cells.csv", index=False)
    missing = feature(shapely.box(0, 200, 90, 290), objectType="tmaCore", isMissing=True)
    write_geojson(tmp_path / "regions/s1.geojson", *cores(), missing, feature(FOLD, "Fold*"))
    (tmp_path / "samples.csv").write_text(
        "roi,patient,condition,pixel_size_um\nA-1,p1,a,0.5\nA-2,p1,a,0.5\nB-1,p2,b,0.5\n"
    )
    study = load_study(tmp_path, ecm=["Collagen I"])
    assert study.samples["subject"].to_dict() == {"A-1": "p1", "A-2": "p1", "B-1": "p2"}
    slide = tifffile.imread(tmp_path / "images/s1.ome.tiff")
    for roi, shape in CORES.items():
        truth = cells[inside(cells, shape - FOLD)].set_index("cell_id")
        own = study.cells[study.cell_rows(roi)]
        assert set(own["cell_id"]) == set(truth.index)
        (x, y), (x0, y0) = (
            np.rint(xy).astype(int).T
            for xy in (
                study.cell_xy_um(roi) * 2,
                truth.loc[own["cell_id"], ["x_px", "y_px"]].values,
            )
        )
        assert (study.images[roi].read(["DNA"])[0, y, x] == slide[1, y0, x0]).all()
        area_px = ((shape - FOLD) & shapely.box(0, 0, 400, 300)).area
        graph = build_graphs(study).rois[roi]
        assert graph.kept.holds(graph.xy_um).all()
        assert (graph.kept.shape & shapely.box(*graph.bounds_um)).area == pytest.approx(area_px / 4)
    assert load_study(tmp_path, leave_out=["a-2"]).rois == ("A-1", "B-1")
    (tmp_path / "samples.csv").unlink()
    assert load_study(tmp_path, rois_from="none", pixel_size_um=0.5).rois == ("s1",)


def test_cores_take_their_slides_row_or_their_case_id(tmp_path):
    write_slides(tmp_path, ["s1", "s2"])
    for roi in ("s1", "s2"):
        write_geojson(tmp_path / f"{roi}.geojson", *(feature(s, "Gland") for s in CORES.values()))
    (tmp_path / "samples.csv").write_text("roi,mouse,condition\ns1,m1,a\ns2,m2,b\n")
    study = load_study(tmp_path, rois_from="gland")
    assert study.rois[:4] == ("s1 Gland 1", "s1 Gland 2", "s1 Gland 3", "s2 Gland 1")
    assert study.samples["subject"].tolist() == ["m1"] * 3 + ["m2"] * 3
    with pytest.raises(InputError, match="Give --rois-from one of Gland"):
        load_study(tmp_path, rois_from="Duct")

    cases = {row: {"metadata": {"Case ID": f"case{row}"}} for row in "AB"}
    for roi in ("s1", "s2"):
        write_geojson(tmp_path / f"{roi}.geojson", *cores(**cases))
    (tmp_path / "samples.csv").write_text("Case ID,stage\ncaseA,I\ncaseB,III\n")
    sheet = load_study(tmp_path).samples
    assert sheet.loc["s2 B-1", ["subject", "stage"]].tolist() == ["caseB", "III"]


def test_qupaths_own_table_keeps_its_cells_in_their_cores(tmp_path):
    """Its centroids count from the corner, as its outlines do."""
    cells = write_slides(tmp_path)
    within = [shapely.contains_xy(shape, cells["x_px"], cells["y_px"]) for shape in CORES.values()]
    table = pd.DataFrame(
        {
            "Image": "s1.ome.tiff",
            "TMA core": np.select(within, list(CORES), ""),
            "Classification": cells["cell_type"],
            "Centroid X µm": cells["x_px"] / 2,
            "Centroid Y µm": cells["y_px"] / 2,
        }
    )
    table.to_csv(tmp_path / "cells.csv", index=False)
    write_geojson(tmp_path / "s1.geojson", *cores())
    study = load_study(tmp_path)
    assert study.cells["roi"].value_counts(sort=False).tolist() == [own.sum() for own in within]
    assert tuple(study.images) == study.rois == tuple(CORES)


def test_the_masks_of_a_tma_are_cut_with_it(tmp_path):
    write_slides(tmp_path)
    rows, columns = np.indices((300, 400))
    mask = ((rows // 10 * 40 + columns // 10 + 1) * (rows % 10 < 5) * (columns % 10 < 5)).astype(
        "u2"
    )
    (tmp_path / "masks").mkdir()
    tifffile.imwrite(tmp_path / "masks/s1.tiff", mask)
    (tmp_path / "cells.csv").unlink()
    measured = load_study(tmp_path).cells.set_index("cell_id")
    measured[["roi", "x_um", "y_um"]].to_csv(tmp_path / "cells.csv")
    write_geojson(tmp_path / "regions/s1.geojson", feature(shapely.box(96, 46, 306, 206), "Core"))
    study = load_study(tmp_path, rois_from="Core")
    assert len(study.cells) == 21 * 16 and "one side only" not in str(study.notes)
    truth = measured.loc[study.cells["cell_id"], "DNA"]
    np.testing.assert_allclose(marker_values(study)["DNA"], truth)


def test_images_in_a_folder_called_regions_stay_images(tmp_path):
    write_slides(tmp_path, count=20)
    shutil.move(tmp_path / "images", tmp_path / "regions")
    assert list(load_study(tmp_path).images) == ["s1"]
