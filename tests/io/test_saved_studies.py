"""Uploads, limits, and edits that outlast a restart and a change of the files."""

import io
import shutil
import zipfile

import pandas as pd
import pytest

from cellecm_core.engine import archive
from cellecm_core.engine.errors import InputError
from cellecm_core.io import limits
from cellecm_core.workspace import edits
from cellecm_core.workspace.edits import add_sheet
from cellecm_core.workspace.history import undo
from cellecm_core.workspace.overlay import added_sheets
from cellecm_core.workspace.studies import input_files, load_study, open_saved, upload_study
from tests.io.cohorts import assert_places, cell_table, image, notes, refusal, types_by_id, write


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return buffer


def label_by_id(saved):
    edits.set_types(
        saved,
        "named by id",
        lambda study: ("was " + study.cells["cell_id"].astype(str)).astype("category"),
    )


def test_an_uploaded_zip_opens_and_can_be_moved(workspace, cohort, tmp_path):
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in input_files(cohort)}
    saved = upload_study(workspace, [("x.zip", zipped(files | {"__MACOSX/._cells.csv": "junk"}))])
    study = load_study(shutil.move(saved.folder, tmp_path / "moved"))
    assert study.name == "cohort"
    assert_places(study)


@pytest.mark.parametrize(
    "name", ["../x.csv", "a/../../x.csv", "..\\x.csv", "C:\\x.csv", "{}/x.csv"]
)
@pytest.mark.parametrize("in_a_zip", [False, True])
def test_names_cannot_lead_out_of_the_study(workspace, tmp_path, name, in_a_zip):
    name = name.format(tmp_path)
    upload = ("a.zip", zipped({name: "x"})) if in_a_zip else (name, io.BytesIO(b"x"))
    with pytest.raises(InputError, match="leads outside"):
        upload_study(workspace, [upload])
    assert not list(tmp_path.rglob("*.csv"))


def test_limits_refuse_before_reading(workspace, cohort, monkeypatch):
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="11 bytes unpacked; the limit is 10"):
        upload_study(workspace, [("a.zip", zipped({"cells.csv": "x" * 11}))])
    monkeypatch.setattr(limits, "MOST_CELLS", 7)
    assert "cells.csv has 8 rows; the limit is 7" in refusal(cohort)
    (cohort / "cells.csv").unlink()
    cell_table().to_parquet(cohort / "cells.parquet")
    assert "cells.parquet has 8 rows" in refusal(cohort)


def test_a_damaged_zip_is_named(workspace):
    with pytest.raises(InputError, match=r"a\.zip is truncated"):
        upload_study(workspace, [("a.zip", io.BytesIO(b"PK"))])


def test_a_saved_study_is_read_again_only_when_a_file_changes(save, cohort):
    saved = save(cohort, pixel_size_um=0.5)
    assert open_saved(saved) is open_saved(saved)
    write(cohort / "images" / "003.tiff", image())
    assert len(open_saved(saved).rois) == 3
    write(cohort / "images" / "003.tiff", image()[:, :5])
    assert open_saved(saved).images["003"].shape == (5, 50)
    (cohort / "images" / "003.tiff").unlink()
    assert len(open_saved(saved).rois) == 2
    shutil.rmtree(cohort)
    with pytest.raises(InputError, match="does not exist"):
        open_saved(saved)


def test_edits_apply_when_the_saved_folder_is_opened(save, cohort):
    saved = save(cohort, ecm=["CD3"])
    label_by_id(saved)
    edits.mark_immune(saved, {"was 7": True})
    edits.edit_samples(saved, {"002": {"patient": "007", "weight": "1,5"}})
    add_sheet(saved, "outcomes.csv", io.BytesIO(b"patient,days\n007,3\n008,4\n"))
    study = load_study(saved.folder)
    assert types_by_id(study) == {n: f"was {n}" for n in (2, 7, 9, 40)}
    assert (study.immune_types, study.ecm_markers) == (("was 7",), ("CD3",))
    assert study.samples.loc["002", ["subject", "weight"]].tolist() == ["007", "1.5"]
    assert study.samples.at["001", "days"] == "3"
    for _ in range(4):
        undo(saved)
    assert types_by_id(open_saved(saved))[7] == "T cell"


def test_text_ids_keep_their_labels_and_digest_in_a_job(save, tmp_path):
    table = pd.DataFrame(
        {"cell_id": [f"id-{n}" for n in range(6000)], "x_um": range(6000), "y_um": 0}
    )
    saved = save(write(tmp_path / "alone" / "cells.csv", table))
    label_by_id(saved)
    study = open_saved(saved)
    assert types_by_id(study, "cells")["id-5999"] == "was id-5999"
    archive.save(tmp_path / "study.zip", study)
    assert archive.load(tmp_path / "study.zip").digest("cells") == study.digest("cells")


def test_a_sheet_that_does_not_fit_is_not_kept(save, cohort):
    saved = save(cohort)
    with pytest.raises(InputError, match=r"No row of other\.csv"):
        add_sheet(saved, "other.csv", io.BytesIO(b"patient,days\nx,3\n"))
    assert not added_sheets(saved)


def test_labels_follow_their_cells_and_no_others(save, cohort):
    shutil.rmtree(cohort / "masks")
    saved = save(cohort)
    label_by_id(saved)
    labelled = types_by_id(open_saved(saved))
    write(cohort / "cells.csv", cell_table().iloc[::-1])
    assert types_by_id(load_study(saved.folder, pixel_size_um=2)) == labelled

    # A new segmentation swaps two ids, and a new classification changes a third cell.
    changed = cell_table().replace({"cell_id": {7: 9, 9: 7}, "cell_type": {"NA": "B cell"}})
    write(cohort / "cells.csv", changed)
    study = open_saved(saved)
    assert types_by_id(study) == {7: "T cell", 9: "T cell", 2: "B cell", 40: "was 40"}
    assert "6 cells changed in the files" in notes(study)
