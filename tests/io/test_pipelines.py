"""Each pipeline's output, written here in miniature."""

import shutil

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cellecm_core.cli import main
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import (
    CELLS,
    CHANNELS,
    ROIS,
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


def renamed(*names):
    return cell_table().set_axis(names, axis=1)


def test_masks_alone_are_measured(cohort):
    (cohort / "cells.csv").unlink()
    study = load_study(cohort)
    assert_places(study)
    assert set(study.cells["area"]) == {9}
    assert (study.cells["CD3"] == 1000 + 2 * study.cells["x_um"]).all()


def test_labels_beside_masks_are_joined_by_id(cohort):
    (cohort / "cells.csv").unlink()
    write(cohort / "labels.csv", cell_table().drop(columns=["x", "y"]).iloc[:0:-1])
    assert types_by_id(load_study(cohort)) == TYPES | {7: "Unassigned"}


def test_ark(tmp_path):
    table = renamed("fov", "label", "centroid-1", "centroid-0", "cell_meta_cluster").assign(
        CD3=range(8)
    )
    tables = tmp_path / "segmentation" / "cell_table"
    write(tables / "cell_table_size_normalized.csv", table)
    write(tables / "cell_table_arcsinh_transformed.csv", table.assign(CD3=-1))
    for roi in ROIS:
        for kind, labels in (("whole_cell", mask()), ("nuclear", mask() * 0)):
            write(
                tmp_path / "segmentation" / "deepcell_output" / f"{roi}_{kind}.tiff", labels[None]
            )
        for name, plane in zip(CHANNELS, image(), strict=True):
            write(tmp_path / "image_data" / roi / "TIFs" / f"{name}.tiff", plane)
        write(tmp_path / "image_data" / roi / "TIFs" / "._CD3.tiff", b"resource fork")
    study = load_study(tmp_path, pixel_size_um=0.5)
    assert_places(study)
    assert types_by_id(study) == TYPES
    assert study.cells["CD3"].min() == 0
    assert study.images["002"].read(["DNA"])[0, 0, 3] == 2003
    assert study.masks["002"].read(["mask"]).max() == 40


def test_histocat_keeps_its_mask_among_the_channels(tmp_path):
    write(tmp_path / "panel.csv", "channel,name,ecm \nTm169,Collagen I,1\nEr170,CD3,0\n")
    write(tmp_path / "001" / "001_mask.tiff", mask())
    write(tmp_path / "001" / "Er170_CD3.tiff", image()[1])
    write(tmp_path / "001" / "Tm169_Collagen_I.tiff", image()[0])
    study = load_study(tmp_path, pixel_size_um=0.5)
    assert_places(study)
    assert (study.channels, study.ecm_markers) == (("Collagen I", "CD3"), ("Collagen I",))


def test_mcmicro_counts_each_cell_once(tmp_path):
    table = renamed("roi", "CellID", "X_centroid", "Y_centroid", "type").iloc[:4, 1:4]
    write(tmp_path / "markers.csv", "channel_number,marker_name\n2,CD3\n1,Collagen\n3,DNA\n")
    for roi in ROIS:
        size = {"axes": "CYX", "PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm"}
        write(tmp_path / "registration" / f"{roi}.ome.tif", image(), metadata=size)
        for part in ("cell", "nuclei"):
            write(tmp_path / "quantification" / f"{roi}--unmicst_{part}.csv", table)
            write(tmp_path / "segmentation" / f"unmicst-{roi}" / f"{part}.ome.tif", mask())
    study = load_study(tmp_path)
    assert_places(study)
    assert (len(study.cells), study.channels, tuple(study.masks)) == (8, CHANNELS, ROIS)


@pytest.mark.parametrize("marker", ["{}: CD3: Mean", "{}: CD3 mean", "CD3: {}: Mean"])
def test_qupath(tmp_path, marker):
    table = renamed("Image", "Object ID", "Centroid X µm", "Centroid Y µm", "Classification")
    table = table.assign(
        **{"Image": table["Image"] + ".ome.tif", "Object ID": [f"a-{n}" for n in range(8)]},
        **{"Object type": ["Annotation"] + ["Cell"] * 7, "ROI": "Polygon"},
        **{marker.format("Nucleus"): -np.arange(8), marker.format("Cell"): np.arange(8)},
    )
    path = write(tmp_path / "measurements.csv", table, sep="\t")
    study = load_study(path)
    assert study.rois == ROIS
    assert study.cells.iloc[0][["x_um", "y_um", "cell_type", "CD3"]].tolist() == [44, 10, "NA", 1]
    assert "Annotation" in notes(study)
    assert load_study(path, compartment="nucleus").cells["CD3"].iloc[0] == -1


def test_each_core_of_a_qupath_tma_is_an_roi(tmp_path):
    table = renamed("TMA core", "Object ID", "Centroid X px", "Centroid Y px", "Class")
    path = write(tmp_path / "tma.csv", table.assign(Image="slide.qptiff", ROI="Polygon"))
    assert_places(load_study(path, pixel_size_um=0.5))


def test_halo(tmp_path):
    cells = cell_table()
    table = {
        "Image Location": "C:\\scans\\" + cells["roi"] + ".qptiff",
        "Object Id": cells["cell_id"],
        **{
            "XMin": cells["x"] - 2,
            "XMax": cells["x"] + 2,
            "YMin": cells["y"] - 1,
            "YMax": cells["y"] + 1,
        },
        **{"T cell": [1, 1, 0, 0] * 2, "Tumour": [0, 1, 1, 0] * 2, "Classifier Label": "Stroma"},
    }
    study = load_study(write(tmp_path / "objects.csv", pd.DataFrame(table)), pixel_size_um=0.5)
    assert_places(study)
    assert types_by_id(study) == {7: "T cell", 2: "T cell & Tumour", 40: "Tumour", 9: "Other"}
    summary = write(tmp_path / "summary.csv", "Image Location,Total Cells\na.tif,12\n")
    assert "one row per cell" in refusal(summary)


def test_inform_in_microns_with_several_phenotype_columns(tmp_path):
    table = renamed("Sample Name", "Cell ID", "Cell X Position", "Cell Y Position", "Phenotype-CD3")
    table["Phenotype-CD3"], table["Phenotype-CK"] = (
        ["CD3+", "CD3-"] * 4,
        ["CK+", "CK+", "CK-", "other"] * 2,
    )
    table["Nucleus Area (square microns)"] = range(8)
    study = load_study(write(tmp_path / "a_cell_seg_data.txt", table, sep="\t"))
    assert study.cell_xy_um("001")[0].tolist() == [5, 4]
    assert types_by_id(study) == {7: "CD3+ CK+", 2: "CK+", 40: "CD3+", 9: "Other"}


def test_cellprofiler(tmp_path):
    table = renamed("ImageNumber", "ObjectNumber", "Location_Center_X", "Location_Center_Y", "n")
    table = table.drop(columns="n").assign(ImageNumber=[2] * 4 + [1] * 4)
    for channel in (10, *range(1, 10)):
        table[f"Intensity_MeanIntensity_FullStack_c{channel}"] = (channel + np.arange(8)) / 64
    write(tmp_path / "cell.csv", table)
    images = "ImageNumber,FileName_FullStack,Scaling_FullStack\n1,002.tiff,64\n2,001.tiff,64\n"
    write(tmp_path / "Image.csv", images)
    rows = "".join(f"Sm{140 + n},M{n},{int(n > 0)}\n" for n in range(11))
    write(tmp_path / "panel.csv", f"Metal Tag,Target,full\n{rows}")
    study = load_study(tmp_path, pixel_size_um=0.5)
    assert_places(study)
    assert study.cells.loc[0, ["M2", "M10"]].tolist() == [2, 10]


@pytest.mark.parametrize("pattern", ["{}.csv", "tables/{}_cells.csv", "{}/cells.csv"])
def test_one_table_per_roi_as_the_cell_ecm_authors_write_them(cohort, pattern):
    (cohort / "cells.csv").unlink()
    table = renamed("roi", "label", "centroid-1", "centroid-0", "celltype").iloc[:4, 1:]
    write(cohort / pattern.format("001"), table)
    write(cohort / pattern.format("002"), table.iloc[:, ::-1])
    study = load_study(cohort)
    assert_places(study, "002")
    assert types_by_id(study) == TYPES


def test_higine_tables_have_features_and_no_types(tmp_path):
    table = renamed("sample_name", "ID", "Cell X Position", "Cell Y Position", "CD4")
    write(tmp_path / "cells.csv", table.assign(ID=[400] * 4 + [401] * 4, CD4=range(8)))
    write(tmp_path / "samples_labels.csv", "ID,sample_name\n400,001\n401,002\n")
    write(tmp_path / "Clinical.csv", "ID,Dead/Alive\n401,Dead\n400,Alive\n")
    study = load_study(tmp_path, pixel_size_um=0.5)
    assert (study.cell_types, list(study.cells)[5:]) == (("Cell",), ["CD4"])
    assert study.samples[["subject", "Dead/Alive"]].to_numpy().tolist() == [
        ["400", "Alive"],
        ["401", "Dead"],
    ]


@pytest.mark.parametrize("stored_as_rows_first", [False, True])
def test_h5ad(tmp_path, stored_as_rows_first):
    table = renamed("library_id", "CellID", "centroid-1", "centroid-0", "phenotype").rename(
        index=str
    )
    xy = table[["centroid-1", "centroid-0"]].to_numpy()
    data = anndata.AnnData(
        sparse.csr_matrix(np.eye(8)[:, :2]),
        table if stored_as_rows_first else table.drop(columns=["centroid-0", "centroid-1"]),
        pd.DataFrame(index=["CD3", "CD20"]),
        obsm={"spatial": xy[:, ::-1] if stored_as_rows_first else xy},
    )
    data.write_h5ad(tmp_path / "data.h5ad")
    study = load_study(tmp_path, pixel_size_um=0.5)
    assert_places(study)
    assert study.cells.loc[study.cells["CD20"] == 1, "cell_id"].tolist() == [2]


def test_a_lone_table_takes_only_what_belongs_to_it(cohort):
    shutil.copy(cohort / "images" / "001.tiff", cohort / "images" / "another study.tiff")
    write(cohort / "holiday" / "cells.csv", "x,y\n1,2\n")
    study = load_study(cohort / "cells.csv")
    assert (study.rois, study.ecm_markers) == (ROIS, ("Collagen",))


def test_our_own_export_opens_again(small_lung_folder, tmp_path):
    assert main(["export", str(small_lung_folder), "--format", "h5ad", "--out", str(tmp_path)]) == 0
    original, again = load_study(small_lung_folder), load_study(next(tmp_path.glob("*.h5ad")))
    pd.testing.assert_frame_equal(again.cells[list(original.cells)], original.cells)
    assert again.samples["condition"].equals(original.samples["condition"])
    assert again.synthetic
