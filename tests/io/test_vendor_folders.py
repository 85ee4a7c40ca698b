"""Folders with the names and by-products that each tool's source or manual gives them."""

import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
import tifffile

from cellecm_core import build_report
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import (
    CELLS,
    CHANNELS,
    ROIS,
    answered,
    assert_places,
    cell_table,
    image,
    mask,
    notes,
    refusal,
    types_by_id,
    write,
)

TYPES = {cell[0]: cell[3] for cell in CELLS}
OME = {"axes": "CYX", "PhysicalSizeX": 0.5, "Channel": {"Name": list(CHANNELS)}}
FIELD = "S1_[1216,3416]"


def one_roi(*names):
    return cell_table().iloc[: len(CELLS), 1:].set_axis(names, axis=1)


def assert_paired(study, rois=ROIS):
    assert study.rois == tuple(study.images) == rois
    assert_places(study, rois[0])
    assert study.images[rois[0]].read(["CD3"])[0, 0, 4] == 1004


def component_data(path, origin_um):
    """inForm's unmixed image: a page for each component, then a thumbnail. Tags are in cm."""
    about = "<PerkinElmer-QPI-ImageDescription><ImageType>{}</ImageType><Name>{}</Name></PerkinElmer-QPI-ImageDescription>"  # noqa: E501
    place = [(tag, "2I", 1, (um, 10_000)) for tag, um in zip((286, 287), origin_um, strict=True)]
    common = {"software": "PerkinElmer-QPI", "metadata": None, "extratags": place}
    common |= {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(path) as tiff:
        for name, plane in zip(CHANNELS, image(), strict=True):
            tiff.write(plane, description=about.format("FullResolution", name), **common)
        tiff.write(
            np.zeros((6, 8, 3), np.uint8), description=about.format("Thumbnail", ""), **common
        )


@pytest.mark.parametrize("unit", ["pixels", "square microns"])
def test_an_inform_export(tmp_path, unit):
    table = one_roi("Cell ID", "Cell X Position", "Cell Y Position", "Phenotype")
    if unit != "pixels":
        table[["Cell X Position", "Cell Y Position"]] = table.iloc[:, 1:3] / 2 + (1200, 3400)
    table = table.assign(**{"Sample Name": f"{FIELD}.im3", f"Nucleus Area ({unit})": 9})
    for name in (FIELD, "Merge"):
        path = write(tmp_path / f"{name}_cell_seg_data.txt", table, sep="\t")
    component_data(tmp_path / f"{FIELD}_component_data.tif", (1200, 3400))
    write(tmp_path / f"{FIELD}_binary_seg_maps.tif", np.stack([mask()] * 4))
    for picture in ("composite_image", "image_with_tissue_seg"):
        write(
            tmp_path / f"{FIELD}_{picture}.tif", np.zeros((30, 50, 3), np.uint8), photometric="rgb"
        )
    for source in (tmp_path, path, tmp_path / f"{FIELD}_cell_seg_data.txt"):
        assert_paired(load_study(source), (FIELD,))
    coded = build_report(load_study(tmp_path), codes=True, run_quick=False)
    assert "1216" not in " ".join([*coded.methods, *coded.notes])


def test_the_real_inform_export_has_its_cells_on_its_nuclei(real_data):
    study = load_study(real_data / "formats" / "inform_export")
    (roi,) = study.rois
    assert study.pixel_size_um(roi) == pytest.approx(0.497, abs=0.001)
    x, y = (study.cell_xy_um(roi) / study.pixel_size_um(roi)).round().astype(int).T
    under_cells = study.images[roi].read(["DAPI"])[0][y, x]
    in_table = pd.read_csv(next(real_data.glob("formats/inform_export/*_data.txt")), sep="\t")
    nuclei = in_table.set_index("Cell ID").filter(like="Nucleus DAPI Mean").iloc[:, 0]
    assert np.corrcoef(under_cells, nuclei[study.cells["cell_id"]])[0, 1] > 0.6


def test_an_inform_phenotype_may_end_in_a_minus(tmp_path):
    table = one_roi("Cell ID", "Cell X Position", "Cell Y Position", "Phenotype-T")
    table["Phenotype-T"] = ["CD3+/CD8+", "CD3+/CD8-", "CD3-", "Other"]
    table["Phenotype-CK"] = ["Other", "CK-", "CK+", "Other"]
    study = load_study(write(tmp_path / "a_cell_seg_data.txt", table, sep="\t"), pixel_size_um=1)
    assert types_by_id(study, "a") == {7: "CD3+/CD8+", 2: "CD3+/CD8-", 40: "CK+", 9: "Other"}


def test_arks_working_folder_and_its_anndata(tmp_path):
    table = cell_table().set_axis(["fov", "label", "centroid_x", "centroid_y", "phenotype"], axis=1)
    table = table.rename(index=str)
    positions = {"spatial": table[["centroid_y", "centroid_x"]]}
    cells = anndata.AnnData(obs=table[["fov", "label", "phenotype"]], obsm=positions)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for roi in ROIS:
        for name, plane in zip(CHANNELS, image(), strict=True):
            write(tmp_path / "image_data" / roi / f"{name}.tiff", plane)
        for name, pixels in {
            f"deepcell_input/{roi}": image()[:2],
            f"deepcell_output/{roi}_whole_cell": mask(),
            f"deepcell_output/{roi}_nuclear": mask() * 0,
            f"deepcell_visualization/{roi}_segmentation_borders": (mask() > 0).astype(np.uint8),
        }.items():
            write(tmp_path / "segmentation" / f"{name}.tiff", pixels)
    assert_paired(study := load_study(tmp_path, pixel_size_um=0.5))
    assert study.reading["Masks"] == "deepcell_output/*_whole_cell"


def test_histocat_names_rois_after_its_tables_and_not_its_hashes(tmp_path):
    for roi, code in zip(ROIS, (1183724590, 374920113), strict=True):
        table = one_roi("CellId", "X_position", "Y_position", "type").assign(ImageId=code)
        write(tmp_path / "custom_gates_0" / f"{roi}.csv", table)
        write(tmp_path / roi / f"{roi}_mask.tiff", mask())
        for name, plane in zip(CHANNELS, image(), strict=True):
            write(tmp_path / roi / f"{name}.tiff", plane)
    assert_paired(load_study(tmp_path, pixel_size_um=0.5))


@pytest.mark.parametrize(
    ("table", "labels", "picture"),
    [
        ("{0}--cellpose_{0}", "cellpose-{0}/{0}.ome_cp_masks", "registration/{0}"),
        ("unmicst-{0}_cell", "unmicst-{0}/cell.ome", "registration/{0}"),
        ("unmicst-{0}", "unmicst-{0}/cellMask", "registration/{0}"),
        ("{0}--unmicst_cell", "unmicst-{0}/cell.ome", "dearray/{0}"),
    ],
)
def test_mcmicros_folders(tmp_path, table, labels, picture):
    rois = ("s-001", "s-002")
    for roi in rois:
        cells = one_roi("CellID", "X_centroid", "Y_centroid", "type")
        write(tmp_path / "quantification" / f"{table.format(roi)}.csv", cells)
        write(tmp_path / "segmentation" / f"{labels.format(roi)}.tif", mask())
        write(tmp_path / f"{picture.format(roi)}.ome.tif", image(), metadata=OME)
        write(tmp_path / "dearray" / "masks" / f"{roi}_mask.tif", np.ones((3, 5), np.uint8))
        write(tmp_path / "probability-maps" / "unmicst" / f"{roi}_Probabilities_0.tif", image())
    assert_paired(study := load_study(tmp_path), rois)
    assert study.masks["s-002"].read(["mask"]).max() == 40


def qupath_cells():
    table = cell_table().set_axis(
        ["Image", "id", "Centroid X µm", "Centroid Y µm", "Class"], axis=1
    )
    table[["Centroid X µm", "Centroid Y µm"]] /= 2
    return table.assign(ROI="Polygon")


def test_qupath_names_an_image_after_its_file_and_series(tmp_path):
    table = qupath_cells()
    table["Image"] += ".ome.tif - Image0"
    write(tmp_path / "measurements.tsv", table, sep="\t")
    write(tmp_path / "samples.csv", "Image,mouse\n001.ome.tif - Image0,a\n002,b\n")
    for roi in ROIS:
        write(tmp_path / "images" / f"{roi}.ome.tif", image(), metadata=OME)
    assert_paired(study := load_study(tmp_path))
    assert study.design.subject.tolist() == ["a", "b"]


@pytest.mark.parametrize("kinds", [{}, {"Object type": ["Cell"] * 8 + ["Detection"] * 8}])
def test_qupaths_subcellular_spots_are_no_cells(tmp_path, kinds):
    spots = qupath_cells().assign(Class="Subcellular spot: Channel 2 object", id=range(100, 108))
    write(tmp_path / "measurements.csv", pd.concat([qupath_cells(), spots]).assign(**kinds))
    assert types_by_id(study := load_study(tmp_path)) == TYPES
    assert "8 subcellular spots" in notes(study)


def test_qupaths_cores_may_be_named_only_as_parents(tmp_path):
    table = qupath_cells().assign(Image="TMA1.qptiff - resolution #1")
    write(tmp_path / "measurements.csv", table.assign(Parent=["A-1"] * 4 + ["B-2"] * 4))
    assert_places(load_study(tmp_path), "B-2")


def test_qupath_mixes_calibrated_and_uncalibrated_images(tmp_path):
    table = qupath_cells()
    in_pixels = table.iloc[4:].rename(columns=lambda name: name.replace("µm", "px"))
    in_pixels[["Centroid X px", "Centroid Y px"]] *= 2
    write(tmp_path / "measurements.csv", pd.concat([table.iloc[:4], in_pixels]))
    assert "pixel size is not in the files" in refusal(tmp_path)
    for roi in ROIS:
        assert_places(load_study(tmp_path, pixel_size_um=0.5), roi)


@pytest.mark.parametrize(
    ("extra", "about", "rois"),
    [
        (np.zeros((3, 8, 9), np.uint8), {"axes": "SYX", "Name": "label image"}, ("A",)),
        (np.zeros((8, 9), np.uint8), {"axes": "YX", "Name": "macro image"}, ("A",)),
        (image()[:, ::2, ::2], OME | {"PhysicalSizeX": 1}, ("A",)),
        (image()[:, ::4, ::4], {"axes": "CYX"}, ("A",)),
        (image()[:, :15, :25], OME, ("A_1", "A_2")),
    ],
)
def test_labels_and_pyramid_levels_are_no_rois(tmp_path, extra, about, rois):
    with tifffile.TiffWriter(tmp_path / "A.ome.tif") as tiff:
        tiff.write(image(), photometric="minisblack", metadata=OME)
        colour = {"photometric": "rgb", "planarconfig": "separate"}
        tiff.write(extra, metadata=about, **colour if "S" in about["axes"] else {"photometric": 1})
    study = load_study(tmp_path)
    assert (study.rois, study.images[rois[0]].shape) == (rois, (30, 50))


def hyperion_text(path, channels):
    header = "Start_push\tEnd_push\tPushes_duration\tX\tY\tZ\t" + "\t".join(channels)
    values = "\t".join(map(str, channels.values()))
    rows = [f"0\t0\t0\t{x}\t{y}\t0\t{values}" for y in range(2) for x in range(3)]
    write(path, "\n".join([header, *rows, ""]))


def test_a_marker_that_moved_to_another_metal_keeps_its_name(tmp_path):
    write(tmp_path / "panel.csv", "channel,name,ecm\nPr141,aSMA,1\nTm169,Col I,1\n")
    hyperion_text(tmp_path / "a.txt", {"aSMA_174(Pr141Di)": 7, "169Tm(Tm169Di)": 3})
    hyperion_text(tmp_path / "b.txt", {"CD99(Pr141Di)": 1, "ColI(Tm169Di)": 3, "aSMA(Bi209Di)": 7})
    assert "b.txt has CD99 where the panel has aSMA" in refusal(tmp_path, pixel_size_um=1)
    study = answered(tmp_path, "The images", pixel_size_um=1)
    for picture in study.images.values():
        assert picture.read(["aSMA", "Col I"])[:, 0, 0].tolist() == [7, 3]
    assert answered(tmp_path, "The panel", pixel_size_um=1).images["b"].read(["aSMA"]).max() == 1


def test_the_panel_names_dyes_but_does_not_rename_markers(cohort):
    def name_planes(*names):
        about = {"axes": "CYX", "Channel": {"Name": list(names)}}
        write(cohort / "images" / "002.tiff", image(), ome=True, metadata=about)

    name_planes("Opal 520", "Cy5", "DAPI")
    assert load_study(cohort).images["002"].channels == CHANNELS
    name_planes("Collagen", "CD31", "DNA")
    assert "002.tiff has CD31 where the panel has CD3" in refusal(cohort)


@pytest.mark.parametrize("label", [1, 255])
def test_a_binary_mask_is_a_problem(cohort, label):
    (cohort / "cells.csv").unlink()
    write(cohort / "masks" / "002.tiff", np.uint8(label) * (mask() > 0))
    assert "The mask of 002 is binary" in refusal(cohort)
    assert answered(cohort, "Leave out 1 ROI").rois == ("001",)


@pytest.mark.parametrize(
    ("overflow", "last"), [(np.minimum, 65_535), (np.minimum, 255), (None, 255)]
)
def test_a_mask_that_ran_out_of_labels_is_a_problem(tmp_path, overflow, last):
    labels = np.kron(np.arange(1, 401).reshape(20, 20) + last - 255, np.ones((3, 3), np.uint32))
    write(tmp_path / "masks" / "A.tiff", labels.astype(np.uint32))
    assert len(load_study(tmp_path, pixel_size_um=1).cells) == 400
    merged = overflow(labels, last) if overflow else labels % (last + 1)
    write(tmp_path / "masks" / "A.tiff", merged.astype(np.uint16))
    assert f"ran out of labels at {last:,}" in refusal(tmp_path, pixel_size_um=1)


@pytest.mark.parametrize("shift", [-1, 1])
@pytest.mark.parametrize(
    ("name", "dropped"), [("cells", []), ("cells", ["x", "y"]), ("labels", ["x", "y"])]
)
def test_ids_that_are_one_off_the_mask_are_caught(cohort, shift, name, dropped):
    (cohort / "cells.csv").unlink()
    order = {cell[0]: number for number, cell in enumerate(CELLS, 1)}
    for roi in ROIS:
        write(cohort / "masks" / f"{roi}.tiff", np.vectorize(order.get)(mask(), 0).astype("u2"))
    table = cell_table().assign(cell_id=lambda own: own["cell_id"].map(order) + shift)
    write(cohort / f"{name}.csv", table.drop(columns=dropped))
    assert f"--id-offset={-shift}" in refusal(cohort, accept=["unplaced"])
    study = answered(cohort, "Add 1" if shift < 0 else "Subtract 1")
    assert types_by_id(study) == {order[identity]: kind for identity, kind in TYPES.items()}


def test_two_sets_of_masks_with_no_table_are_a_question(cohort):
    (cohort / "cells.csv").unlink()
    shutil.copytree(cohort / "masks", cohort / "masks_cellpose")
    assert answered(cohort, "Use masks_cellpose").reading["Masks"] == "masks_cellpose"
