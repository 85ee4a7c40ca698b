"""Mistakes that silently corrupt results."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cellecm_core.cli import main
from cellecm_core.engine.errors import InputError
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import (
    CELLS,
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


def test_a_sound_cohort_has_no_notes_and_keeps_its_text(cohort):
    study = load_study(cohort)
    assert_places(study)
    assert study.notes == ()
    assert study.rois == ROIS
    assert set(study.cell_types) == {"T cell", "NA", "None"}
    assert list(study.samples["subject"]) == list(study.samples["patient"]) == ["007", "008"]
    assert study.ecm_markers == ("Collagen",)


@pytest.mark.parametrize("dropped", [[], ["cell_id"]])
def test_rows_taken_as_x_are_found_and_the_advice_mends_them(cohort, dropped):
    write(
        cohort / "cells.csv",
        cell_table().rename(columns={"x": "y", "y": "x"}).drop(columns=dropped),
    )
    assert 'swapped. Give --column "x_px=y" --column "y_px=x"' in refusal(cohort)
    study = load_study(cohort, columns={"x_px": "y", "y_px": "x"})
    assert study.cell_xy_um("001").tolist() == [[2.5, 2], [22, 5], [6, 9], [10, 12.5]]


def test_swapped_axes_are_found_without_masks(cohort):
    shutil.rmtree(cohort / "masks")
    table = cell_table().assign(x=[35, 44, 40, 12] * 2)
    write(cohort / "cells.csv", table.rename(columns={"x": "y", "y": "x"}))
    assert "swapped" in refusal(cohort)


def test_tables_join_masks_by_id_and_lone_ids_are_counted(cohort):
    table = cell_table().drop(columns=["x", "y"]).iloc[::-1]
    write(cohort / "cells.csv", table)
    study = load_study(cohort)
    assert_places(study)
    assert types_by_id(study) == {cell[0]: cell[3] for cell in CELLS}

    write(cohort / "cells.csv", cell_table().replace({"cell_id": {40: 41}}).drop(index=0))
    assert "2 cells of the table not in the masks, and 3 mask objects" in notes(load_study(cohort))


def test_repeated_cells_go_only_with_consent(cohort):
    write(cohort / "cells.csv", pd.concat([cell_table(), cell_table().head(1)]))
    assert "1 duplicate cell in cells.csv, such as 7 of 001" in refusal(cohort)
    study = load_study(cohort, accept=["duplicates"])
    assert len(study.cells) == 8
    assert "Left out: 1 duplicate" in notes(study)

    write(cohort / "cells.csv", cell_table().replace({"cell_id": {40: 7}}))
    assert "one id at different places" in refusal(cohort, accept=["duplicates"])


def test_cells_without_a_position_go_only_with_consent(cohort):
    write(cohort / "cells.csv", cell_table().replace({"x": {44: None}}))
    assert "2 rows with no position, starting at data row 2" in refusal(cohort)
    assert len(load_study(cohort, accept=["unplaced"]).cells) == 6


def test_pixels_are_never_taken_as_microns(cohort, tmp_path, capsys):
    (cohort / "samples.csv").unlink()
    assert main(["graph", str(cohort), "--out", str(tmp_path / "out")]) == 2
    assert "--pixel-size" in capsys.readouterr().err
    assert_places(load_study(cohort, pixel_size_um=0.5))


def test_positions_in_another_unit_are_found(cohort):
    write(cohort / "cells.csv", cell_table().rename(columns={"x": "x_um", "y": "y_um"}))
    assert "Check the pixel size, the unit" in refusal(cohort)
    assert "Accepted although misaligned" in notes(load_study(cohort, accept=["misaligned"]))
    assert_places(load_study(cohort, columns={"x_px": "x_um", "y_px": "y_um"}))


def test_microns_taken_as_pixels_are_found_from_the_extent(tmp_path):
    xy = np.random.default_rng(0).uniform(0, 1, (600, 2)) * (25, 15)
    write(
        tmp_path / "cells.csv", pd.DataFrame(xy, columns=["x", "y"]).assign(roi=list("abc") * 200)
    )
    for roi in "abc":
        write(tmp_path / "images" / f"{roi}.tiff", image())
    assert "probably in another unit" in refusal(tmp_path, pixel_size_um=0.5)


def test_pixel_sizes_that_disagree_are_reported(cohort):
    study = load_study(cohort, pixel_size_um=1)
    assert "0.5 µm in the sample sheet; 1 µm, from your setting, is used" in notes(study)


@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.float32, np.float64])
def test_masks_may_be_32_bit_or_whole_floats(cohort, dtype):
    (cohort / "cells.csv").unlink()
    write(cohort / "masks" / "001.tiff", mask(dtype) * 100_000)
    assert set(types_by_id(load_study(cohort))) == {200_000, 700_000, 900_000, 4_000_000}


def test_a_probability_map_is_no_mask(cohort):
    write(cohort / "masks" / "001.tiff", mask(np.float32) / 50)
    assert "001.tiff holds values that are not whole" in refusal(cohort)


def test_background_labelled_one_and_reused_ids_are_flagged(cohort):
    (cohort / "cells.csv").unlink()
    write(cohort / "masks" / "001.tiff", mask() + 1)
    write(cohort / "masks" / "002.tiff", np.where(mask() == 2, 7, mask()))
    assert "huge or scattered: 1 in 001, 7 in 002" in notes(load_study(cohort))


def test_channels_match_by_name_whatever_their_order(cohort):
    names = {"axes": "CYX", "Channel": {"Name": ["dna", "cd3", "collagen"]}}
    write(cohort / "images" / "002.tiff", image()[::-1], ome=True, metadata=names)
    for picture in load_study(cohort).images.values():
        assert picture.read(["Collagen", "DNA"])[:, 0, 1].tolist() == [1, 2001]


def test_repeated_channel_names_are_numbered_visibly(cohort):
    write(cohort / "panel.csv", "name,ecm\nCollagen,1\nDNA,0\nDNA,0\n")
    study = load_study(cohort)
    assert study.images["001"].read(["DNA (2)"])[0, 0, 0] == 2000
    assert "DNA (2)" in notes(study)


def test_keep_edited_after_export_is_refused(cohort):
    write(cohort / "panel.csv", "name,keep\nCollagen,1\nCD3,0\nDNA,1\n")
    assert "001.tiff has 3 planes, but panel.csv lists 2" in refusal(cohort)


@pytest.mark.parametrize(("role", "name"), [("cell_type", "my labels"), ("roi", "picture")])
def test_a_column_under_another_name_is_asked_about(cohort, role, name):
    path = write(
        cohort.parent / "alone" / "cells.csv",
        cell_table().rename(columns={role: name}).replace({"001": "a", "002": "b"}),
    )
    message = refusal(path, pixel_size_um=0.5)
    assert f"It could be {name}. Give --column {role}=NAME" in message
    study = load_study(path, pixel_size_um=0.5, columns={role: name.upper()})
    assert (study.rois, len(study.cell_types)) == (("a", "b"), 3)


def _truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: _truncate(folder / "images" / "002.tiff"), "002.tiff"),
        (lambda folder: _truncate(folder / "masks" / "002.tiff"), "002.tiff is truncated"),
        (lambda folder: write(folder / "images" / "002.tiff", b""), "002.tiff is truncated"),
        (lambda folder: (folder / "images" / "002.tiff").unlink(), "no image of 002"),
        (lambda folder: write(folder / "masks" / "002.tiff", mask().T), "002.tiff is 30 x 50"),
    ],
)
def test_a_broken_roi_is_named_and_left_out_only_with_consent(cohort, damage, words):
    damage(cohort)
    message = refusal(cohort)
    assert words in message
    assert '--leave-out "002"' in message
    study = load_study(cohort, leave_out=["002"])
    assert study.rois == ("001",)
    assert study.notes == ("Left out at your request: 002.",)


def test_damage_found_only_when_decoding_names_the_file(cohort):
    path = write(cohort / "images" / "002.tiff", image(), compression="zlib")
    data = path.read_bytes()
    start = data.index(b"x\x9c")
    path.write_bytes(data[:start] + b"\xff" * 8 + data[start + 8 :])
    study = load_study(cohort)
    with pytest.raises(InputError, match=r"002\.tiff is truncated, damaged.*Copy or export"):
        study.images["002"].read(["Collagen"])
    path.unlink()
    with pytest.raises(InputError, match=r"002\.tiff cannot be read.*Put the file back"):
        study.images["002"].read(["Collagen"])


def test_a_missing_cell_table_is_named(cohort):
    (cohort / "cells.csv").unlink()
    shutil.rmtree(cohort / "masks")
    assert "Add cells.csv" in refusal(cohort)


def test_case_or_control_is_no_patient(cohort):
    write(cohort / "samples.csv", "roi,case\n001,1\n002,1\n")
    assert list(load_study(cohort, pixel_size_um=0.5).samples["subject"]) == ["001", "002"]


def test_a_truncated_table_names_its_line(cohort):
    path = cohort / "cells.csv"
    path.write_bytes(path.read_bytes()[:-12])
    assert f"Line 9 of {path} has 3 values" in refusal(cohort)


def test_a_missing_channel_stops_only_what_needs_it(cohort):
    shutil.rmtree(cohort / "images")
    for roi, names in (("001", ["Collagen", "CD3"]), ("002", ["Collagen"])):
        for name in names:
            write(cohort / "images" / roi / f"{name}.tif", image()[0])
    assert "CD3 is missing from 002" in notes(load_study(cohort))
    assert "CD3 is missing from 002" in refusal(cohort, ecm=["cd3"])
    assert "No image has the ECM marker Elastin" in refusal(cohort, ecm=["Elastin"])


def test_empty_rois_and_rois_with_no_sample_row_are_listed(cohort):
    write(cohort / "images" / "003.tiff", image())
    found = notes(load_study(cohort, pixel_size_um=0.5))
    assert "1 ROI with no cells: 003" in found
    assert "samples.csv has no row for 1 ROI: 003" in found


def test_results_written_into_the_data_folder_are_not_data(cohort):
    before = load_study(cohort)
    for out in (cohort / "results", cohort):
        assert main(["graph", str(cohort), "--out", str(out), "--k-ecm", "2"]) == 0
        after = load_study(cohort)
        assert [after.digest(part) for part in ("cells", "samples")] == [
            before.digest(part) for part in ("cells", "samples")
        ]
