"""Instrument and pipeline output, against values read off the files by other means."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import notes, refusal, write

SPIAT = "spiat_cell_exports"
RUN = "20210305_NE_mockData3"


@pytest.mark.parametrize(
    ("folder", "table", "rois", "cells", "a_place", "its_type"),
    [
        ("steinbock", "", 15, 404, (34.363636, 4), "Cell"),
        ("steinbock", "regionprops_deepcell/*", 15, 404, (34.363636, 4), "Cell"),
        ("steinbock", "cells.h5ad", 15, 404, (34.363636, 4), "Cell"),
        ("h5ad", "", 1, 4668, (1.709091, 15.327273), "apoptotic tumor cell"),
        ("mcmicro", "", 1, 499, (511.555556, 9.846154), "Cell"),
        ("inform", "", 2, 540, (268, 6), "B"),
        (SPIAT, "tiny_halo.csv.gz", 1, 10, (2121, 1092.5), "Dye 1+ Dye 2+"),
        (SPIAT, "tiny_inform.txt.gz", 1, 9, (171, 22), "AMACR+PD-L1-"),
        (SPIAT, "tiny_codex.csv.gz", 9, 9, (1000, 294), "CD11c(+) B cells"),
        (SPIAT, "tiny_cellprofiler.txt.gz", 1, 9, (800, 121.5), "Cell"),
    ],
)
def test_counts_and_coordinates(real_data, folder, table, rois, cells, a_place, its_type):
    study = load_study(real_data / "formats" / folder, cell_table=table, pixel_size_um=1)
    assert (len(study.rois), len(study.cells)) == (rois, cells)
    there = np.isclose(study.cells[["x_um", "y_um"]], a_place).all(axis=1)
    assert set(study.cells["cell_type"][there]) == {its_type}


def test_a_folder_of_unrelated_tables_asks_which(real_data):
    assert "--cell-table, one of tiny_cellprofiler" in refusal(real_data / "formats" / SPIAT)


def test_decimal_commas_give_the_same_inform_cells(real_data):
    study = load_study(real_data / "formats" / "inform", pixel_size_um=0.5)
    points, commas = (study.cells.iloc[study.cell_rows(roi), 1:] for roi in study.rois)
    pd.testing.assert_frame_equal(points.reset_index(drop=True), commas.reset_index(drop=True))
    assert points.loc[points["cell_id"] == 1, "DAPI"].item() == 28.499


def test_our_measurements_equal_steinbocks(real_data, tmp_path):
    folder = real_data / "formats" / "steinbock"
    tables = shutil.ignore_patterns("cells.*", "regionprops*", "intensities*")
    ours = load_study(shutil.copytree(folder, tmp_path / "copy", ignore=tables)).cells
    theirs = load_study(folder).cells
    both = ours.merge(theirs, on=["roi", "cell_id"], suffixes=("", " theirs"))
    assert len(both) == len(ours) == 404
    for column in ("x_um", "y_um", "area", "Laminin", "H3K27Ac"):
        assert np.allclose(both[column], both[f"{column} theirs"], atol=1e-6)


def test_mcd_txt_and_ome_hold_the_same_pixels(real_data, tmp_path):
    raw = real_data / "formats" / "hyperion_raw"
    texts = shutil.copytree(raw, tmp_path / "txt", ignore=shutil.ignore_patterns("*.mcd"))
    mcd = load_study(raw)
    assert mcd.pixel_size_um(mcd.rois[0]) == 1
    assert [image.shape for image in mcd.images.values()] == [(50, 64), (54, 59), (46, 79)]
    for folder in (texts, real_data / "formats" / "ome_tiff_imctools"):
        other = load_study(folder, pixel_size_um=1)
        assert other.channels == mcd.channels
        for roi, twin in zip(mcd.rois, other.rois, strict=True):
            expected = mcd.images[roi].read(mcd.channels)
            assert np.allclose(other.images[twin].read(mcd.channels), expected, atol=1e-3)


def test_a_broken_acquisition_is_named_or_recovered_from_its_text(real_data, tmp_path):
    raw = real_data / "formats" / "hyperion_raw" / RUN
    whole, short = ("<DataEndOffset>" + n for n in ("338204", "300000"))
    data = (raw / f"{RUN}.mcd").read_bytes()
    write(tmp_path / f"{RUN}.mcd", data.replace(whole.encode("utf-16le"), short.encode("utf-16le")))
    assert "Acquisition 2 (ROI_002)" in refusal(tmp_path)
    assert len(load_study(tmp_path, leave_out=[f"{RUN}_ROI_002_2"]).rois) == 2

    text = (raw / f"{RUN}_ROI_002_2.txt").read_bytes()
    path = write(tmp_path / f"{RUN}_ROI_002_2.txt", text)
    assert "is damaged in its .mcd file" in notes(load_study(tmp_path, pixel_size_um=1))
    write(path, b"".join(text.splitlines(keepends=True)[:1000]))
    assert "stops in the middle of a line" in refusal(tmp_path, pixel_size_um=1)


def test_real_cohorts_pass_the_check(real_data):
    study = load_study(real_data / "breast_mibi")
    assert (len(study.rois), study.samples["subject"].nunique(), len(study.cells)) == (
        36,
        32,
        25_953,
    )
    assert study.notes == ()


def test_higines_own_sheets_are_joined(real_data, tmp_path):
    folder = shutil.copytree(real_data / "bomi2_clinical", tmp_path / "bomi2")
    core = "BOMI2_TIL_1_Core[1,1,A]_[5091,35249]"
    folder.chmod(0o755)
    write(folder / "cells.csv", f'Sample Name,Cell X Position,Cell Y Position\n"{core}",1,2\n')
    row = load_study(folder, pixel_size_um=0.5).samples.loc[core]
    clinical = pd.read_csv(folder / "Clinical_data_with_labels.csv", dtype=str).set_index("ID")
    assert (row["subject"], row["Follow-up (days)"]) == (
        "479",
        clinical.at["479", "Follow-up (days)"],
    )
