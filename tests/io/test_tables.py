"""Tables as people save them give the same study."""

import gzip
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellecm_core.study.names import matched
from cellecm_core.study.suggestions import suggest_ecm_markers, suggest_immune_types
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import cell_table, notes, refusal, write

HEADER = ["roi", "x_um", "y_um", "cell_type", "CD3"]
ROWS = [
    ["001", "10.5", "3.25", "T cell", "1234.5"],
    ["001", "20.125", "13.5", "Stroma, µ-rich", "0.25"],
    ["côté 2", "5.75", "8", "NA", "17.75"],
]


def assert_same(study):
    cells = study.cells.drop(columns="cell_id").to_numpy().tolist()
    assert cells == [[r, float(x), float(y), kind, float(cd3)] for r, x, y, kind, cd3 in ROWS]


@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    case=st.sampled_from([str.upper, str.lower, " {} ".format]),
    newline=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], ["Lung cohort, May"], ["# export", ""], ["Cells{0}{0}{0}{0}"]]),
    gap=st.sampled_from([[], [""], ["{0}{0}{0}{0}"]]),
    row_names=st.sampled_from(["none", "write.csv", "write.table"]),
    packed=st.booleans(),
)
def test_any_dialect_gives_the_same_study(
    tmp_path_factory, separator, decimal, encoding, case, newline, title, gap, row_names, packed
):
    rows = [[*map(case, HEADER)], *([cell.replace(".", decimal) for cell in row] for row in ROWS)]
    if row_names != "none":
        rows = [[""] * (row_names == "write.csv") + rows[0]] + [
            [str(n), *rows[n]] for n in (1, 2, 3)
        ]
    lines = [separator.join(f'"{c}"' if separator in c else c for c in row) for row in rows]
    text = newline.join([*title, *lines[:2], *gap, *lines[2:], *gap, ""]).format(separator)
    data = text.encode(encoding)
    folder = tmp_path_factory.mktemp("dialect")
    write(folder / f"cells.csv{'.gz' * packed}", gzip.compress(data) if packed else data)
    assert_same(load_study(folder))


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_binary_tables(tmp_path, suffix):
    table = pd.DataFrame(ROWS, columns=HEADER).astype({"x_um": float, "y_um": float, "CD3": float})
    if suffix == "xlsx":
        table.to_excel(tmp_path / "cells.xlsx", index=False, startrow=2)
    else:
        table.to_parquet(tmp_path / "cells.parquet")
    assert_same(load_study(tmp_path))


@pytest.mark.parametrize("row", ['"1,234.5",2.5', "1.234,5;2,5", "1 234,5;2,5"])
def test_thousands_separators(tmp_path, row):
    path = write(tmp_path / "cells.csv", f"x_um{';' if ';' in row else ','}y_um\n{row}\n")
    assert load_study(path).cell_xy_um("cells").tolist() == [[1234.5, 2.5]]


def test_an_ambiguous_comma_is_not_guessed(tmp_path):
    assert "1,234 in column 'x_um'" in refusal(write(tmp_path / "c.tsv", "x_um\ty_um\n1,234\t5\n"))


def test_the_row_numbers_that_r_calls_x_are_no_position(tmp_path):
    path = write(tmp_path / "cells.csv", "X,Centroid.X.µm,Centroid.Y.µm\n1,5,6\n2,7,8\n")
    assert load_study(path).cell_xy_um("cells").tolist() == [[5, 6], [7, 8]]


def test_a_word_among_positions_is_named(tmp_path):
    path = write(tmp_path / "cells.csv", "x_um,y_um\n1,2\nabout 3,4\n")
    assert "Data row 2 of cells.csv has 'about 3'" in refusal(path)


def test_sheets_keyed_by_roi_and_by_subject_are_joined(cohort):
    write(cohort / "samples.csv", "ROI;Patient ID;Pixel size (µm)\n1;P1;0,5\n2;p2;0,5\n")
    clinical = {"patient": ["P2", "P1", "P9"], "months": ["3,5", "NA", "12"], "sex": list("fmf")}
    pd.DataFrame(clinical).to_excel(cohort / "Table S1.xlsx", index=False)
    study = load_study(cohort)
    assert study.samples[["subject", "months", "sex"]].to_numpy().tolist() == [
        ["P1", "", "m"],
        ["p2", "3.5", "f"],
    ]
    assert study.unused_samples[["subject", "months"]].to_numpy().tolist() == [["P9", "12"]]


def test_rows_that_disagree_about_a_patient_are_named(cohort):
    write(cohort / "clinical.csv", "patient,time\n007,10\n008,5\n007,10\n")
    assert list(load_study(cohort).samples["time"]) == ["10", "5"]
    write(cohort / "clinical.csv", "patient,time\n007,10\n008,5\n007,11\n")
    assert "several rows for patient 007, which disagree in 'time': 10, 11" in refusal(cohort)


def test_image_numbers_are_not_taken_for_patient_numbers(cohort):
    (cohort / "samples.csv").unlink()
    write(cohort / "clinical.csv", "patient,time\n1,10\n2,5\n3,7\n")
    study = load_study(cohort, pixel_size_um=0.5)
    assert "time" not in study.samples
    assert "clinical.csv names no ROI or subject" in notes(study)


def test_a_sheet_of_another_study_is_refused(cohort):
    write(cohort / "samples.csv", "roi,age\nA,1\nB,2\n")
    assert "No row of" in refusal(cohort, pixel_size_um=0.5)


def test_letter_case_does_not_split_a_patient_but_keeps_genotypes(cohort):
    write(cohort / "samples.csv", "roi,mouse,genotype,event\n001,m1,AA,1\n002,M1,Aa,1.0\n")
    study = load_study(cohort, pixel_size_um=0.5)
    assert study.samples[["subject", "genotype", "event"]].nunique().tolist() == [1, 2, 1]
    assert "letter case is ignored" in notes(study)


def test_an_outcome_in_the_cell_table_is_no_cell_measurement(tmp_path):
    table = pd.concat([cell_table()] * 3).drop(columns="cell_id")
    first = table["roi"] == "001"
    table = table.assign(x=range(24), patient=first.map({True: "07", False: "08"}), days=first * 5)
    study = load_study(write(tmp_path / "cells.csv", table), pixel_size_um=1)
    assert study.samples[["subject", "days"]].to_numpy().tolist() == [["07", "5"], ["08", "0"]]
    assert "days" not in study.cells


def test_names_match_only_without_doubt():
    known = ["ROI 001", "1_11", "11_1", "a1", "A1", "côté", "72"]
    names = ["roi_1", "1-11", "A 1", unicodedata.normalize("NFD", "côté.ome.tif"), "72.0"]
    assert sorted(matched(names, known).values()) == ["1_11", "72", "ROI 001", "côté"]


def test_suggestions_from_names():
    immune = ("CD8 T cell", "B cell (CD19+)", "Alveolar macrophage", "Treg", "cDC1", "Mast")
    others = ("AT1", "Tumor (CK+)", "Smooth muscle", "CD45- stroma", "Basal", "CK+ CD3-")
    assert suggest_immune_types(others + immune) == immune
    matrix = ("COLI", "CollagenI_Tm169", "Sm147_Laminin", "Col4a1", "FN1")
    assert suggest_ecm_markers(("CD3", "Colon", "IFN1", "DNA1", *matrix)) == matrix
