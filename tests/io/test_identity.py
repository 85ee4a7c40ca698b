"""Which cells are one ROI, and which ROIs one subject."""

import json

import numpy as np
import pandas as pd
import pytest

from cellecm_core import build_report
from cellecm_core.cli import main
from cellecm_core.study.statement import how_read
from cellecm_core.workspace.studies import load_study, open_saved
from tests.io.cohorts import answered, notes, one_cell_each, refusal, write

ROIS = [f"r{n:02}" for n in range(16)]
CONDITION = ["control"] * 8 + ["treated"] * 8


def with_sheet(folder, **columns):
    write(one_cell_each(folder, ROIS) / "samples.csv", pd.DataFrame({"roi": ROIS} | columns))
    return folder


def numbered_fields(outer, inner):
    """Four mice with fields 1 and 2, of ten cells each."""
    rows = np.arange(80)
    return pd.DataFrame(
        {
            outer: [f"mouse{n}" for n in rows // 20],
            inner: rows // 10 % 2 + 1,
            "condition": np.where(rows < 40, "control", "treated"),
            "x_um": rows % 10,
            "y_um": rows / 80,
        }
    )


@pytest.mark.parametrize(
    ("outer", "inner"),
    [("sample_id", "ROI"), ("slide_ID", "fov"), ("patient", "roi"), ("Tier", "image")],
)
def test_fields_numbered_within_each_sample_need_both_columns(tmp_path, outer, inner):
    write(tmp_path / "cells.csv", numbered_fields(outer, inner))
    assert f'--column "roi={outer}+{inner}"' in refusal(tmp_path)
    study = answered(tmp_path, f"Use {outer} and {inner}")
    assert study.cells["roi"].value_counts().to_dict() == {
        f"mouse{mouse}_{field}": 10 for mouse in range(4) for field in (1, 2)
    }
    assert study.design.subject.tolist() == [f"mouse{n // 2}" for n in range(8)]


def test_sheets_are_keyed_by_both_columns_or_by_the_outer_one(tmp_path):
    write(
        tmp_path / "cells.csv",
        (cells := numbered_fields("sample_id", "ROI")).sample(frac=1, random_state=0),
    )
    fields = cells[["sample_id", "ROI"]].drop_duplicates().assign(depth=range(8))
    write(tmp_path / "samples.csv", fields.iloc[::-1])
    write(tmp_path / "mice.csv", fields[["sample_id"]].drop_duplicates().assign(sex=list("FMMF")))
    assert "sample_id" in refusal(tmp_path)
    samples = load_study(tmp_path, columns={"roi": "sample_id+ROI"}).samples
    assert ("".join(samples["depth"]), "".join(samples["sex"])) == ("01234567", "FFMMMMFF")


def test_tables_that_each_number_their_own_fields(tmp_path):
    for name, own in numbered_fields("mouse", "fov").groupby("mouse"):
        write(tmp_path / f"{name}.csv", own.drop(columns="mouse"))
    study = answered(tmp_path, "Each table numbers its own ROIs")
    assert (len(study.rois), study.design.subject.nunique()) == (8, 4)


def test_a_compartment_does_not_split_an_roi(tmp_path):
    cells = numbered_fields("region", "image").assign(region=["tumour"] * 40 + ["stroma"] * 40)
    write(tmp_path / "cells.csv", cells.drop(columns="condition").sample(frac=1, random_state=0))
    assert load_study(tmp_path).rois == ("1", "2")


def test_a_sheet_that_lists_another_column_of_the_cells_is_a_question(tmp_path):
    cells = (
        numbered_fields("Parent", "fov").assign(image="slide").drop(columns=["fov", "condition"])
    )
    write(tmp_path / "cells.csv", cells)
    write(tmp_path / "clinical.csv", "core,patient\nmouse0,A\nmouse1,A\nmouse2,B\nmouse3,B\n")
    assert answered(tmp_path, "Use Parent").design.subject.tolist() == list("AABB")


def test_a_rat_outranks_an_id_that_is_really_the_roi(tmp_path):
    with_sheet(tmp_path, ID=range(16), rat=[f"R{n // 2}" for n in range(16)], condition=CONDITION)
    assert load_study(tmp_path).design.subject.nunique() == 8


@pytest.mark.parametrize(
    ("first", "second"), [("ID", "Tier"), ("subject", "mouse"), ("patient", "donor")]
)
def test_two_columns_that_could_be_the_subject_are_a_question(tmp_path, first, second):
    columns = {first: range(16), second: [f"T{n // 2}" for n in range(16)]}
    with_sheet(tmp_path, **columns, condition=CONDITION)
    assert f"'{second}' (8 different) or '{first}' (16 different)" in refusal(tmp_path)
    assert answered(tmp_path, f"Use {second}").design.subject.nunique() == 8


def test_one_core_for_each_patient_is_no_question(tmp_path):
    grades = [f"G{n // 4}" for n in range(16)]
    with_sheet(tmp_path, ID=range(16), grade=grades, fold=[0, 1, 2, 3] * 4, condition=CONDITION)
    assert load_study(tmp_path).design.subject.nunique() == 16


def test_subjects_that_are_named_like_fields_are_noted(tmp_path):
    with_sheet(tmp_path, patient=[f"P{n // 2}_{'ab'[n % 2]}" for n in range(16)])
    assert "If these are fields of 8 subjects" in notes(load_study(tmp_path))


@pytest.mark.parametrize(("column", "prefix"), [("mouse", ""), ("mouse", "M"), ("patient", "")])
def test_ids_that_restart_in_each_group_are_a_question(tmp_path, column, prefix):
    ids = [f"{prefix}{n // 2 % 4 + 1}" for n in range(16)]
    with_sheet(tmp_path, **{column: ids}, condition=CONDITION)
    separate = answered(tmp_path, "Numbered anew in each condition")
    assert separate.design.subject.nunique() == 8
    assert "Pairing" not in how_read(separate)
    paired = answered(tmp_path, "The same subjects: pair them")
    assert how_read(paired)["Pairing"] == "4 subjects paired by having more than one 'condition'"


def test_mice_may_restart_under_a_condition_of_any_name_but_not_under_a_tissue(tmp_path):
    with_sheet(tmp_path, mouse=[1, 2, 3, 4] * 4, infection=["mock"] * 8 + ["flu"] * 8)
    assert answered(tmp_path, "Numbered anew in each infection").design.subject.nunique() == 8
    with_sheet(tmp_path, mouse=[1, 2, 3, 4] * 4, tissue=["lung"] * 8 + ["gut"] * 8)
    assert load_study(tmp_path).design.subject.nunique() == 4


def test_a_pairing_in_time_is_stated_and_not_asked(tmp_path):
    with_sheet(tmp_path, mouse=[*range(1, 9)] * 2, condition=["pre"] * 8 + ["post"] * 8)
    assert how_read(load_study(tmp_path))["Pairing"].startswith("8 subjects paired")


@pytest.mark.parametrize("blank", ["", "NA", "unknown"])
def test_rois_with_a_blank_subject_are_named(tmp_path, blank):
    with_sheet(tmp_path, patient=[f"P{n // 2}" for n in range(14)] + [blank] * 2, death=[1] * 16)
    assert "'patient' is blank for r14, r15" in refusal(tmp_path)
    assert answered(tmp_path, "Leave out 2 ROIs").design.subject.nunique() == 7
    assert answered(tmp_path, "Each is its own subject").design.subject.nunique() == 9


def test_two_columns_of_cell_types_are_a_question(tmp_path):
    write(tmp_path / "cells.csv", "x_um,y_um,phenotype,class\n1,2,T,immune\n3,4,Epi,tumour\n")
    assert answered(tmp_path, "Use class").cell_types == ("immune", "tumour")


def test_choices_are_printed_stored_and_in_the_methods(tmp_path, capsys):
    ages = [">89", *map(str, range(50, 57))]
    data = tmp_path / "data"
    with_sheet(data, patient=[f"P{n}" for n in range(8)] * 2, condition=CONDITION, age=ages * 2)
    assert main(["check", str(data), "--out", str(tmp_path / "out")]) == 0
    stored = json.loads((tmp_path / "out" / "run.json").read_text())["reading"]
    assert stored == {
        "Cells": "cells.csv",
        "ROI": "'roi'",
        "Positions": "'x_um' and 'y_um', in µm",
        "Sheets": "samples.csv",
        "Subject": "'patient'",
        "Pairing": "8 subjects paired by having more than one 'condition'",
        "Odd values": "a bound in 'age', '>89' (P0)",
    }
    methods = build_report(load_study(data), run_quick=False).methods
    for text in (capsys.readouterr().err, " ".join(methods)):
        assert all(f"{title}: {choice}" in text for title, choice in stored.items())


def test_the_outcome_that_was_found_is_stored(tmp_path):
    with_sheet(tmp_path / "data", fixation_time=range(16), os_months=range(1, 17), death=[0, 1] * 8)
    assert (
        main(["survival", str(tmp_path / "data"), "--no-train", "--out", str(tmp_path / "o")]) == 0
    )
    stored = json.loads((tmp_path / "o" / "run.json").read_text())["outcomes"]
    assert (stored["time"], stored["event"]) == ("os_months", "death=1")


def test_a_study_of_the_first_release_keeps_its_guesses(tmp_path, workspace):
    columns = {"ID": range(16), "rat": [n // 2 % 4 + 1 for n in range(16)], "condition": CONDITION}
    with_sheet(tmp_path / "data", **columns, spot=[f"{n + 1},{n + 2}" for n in range(16)])
    saved = workspace.new_study()
    record = {"name": "rats", "source": str(tmp_path / "data"), "options": {}}
    write(saved.folder / "study.json", json.dumps({"format": 1, "entries": record}))
    study = open_saved(saved)
    # What release 0.1.0 gives for these files, and so what its runs are known by.
    assert study.digests()["samples"] == "5081a75a8f8f12b7989c75f9e5f3f6c7"
    assert "As in release 0.1.0, 'ID' is used" in notes(study)
