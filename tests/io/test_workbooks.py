"""Clinical sheets and workbooks as people keep them."""

import csv
import datetime
import io
import warnings

import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.styles import PatternFill

from cellecm_core.analyses.survival.outcomes import read_outcomes
from cellecm_core.workspace.studies import load_study
from tests.io.cohorts import answered, notes, one_cell_each, refusal, write

HEADER = ["patient", "months", "vital_status", "age"]
ROWS = [
    ["P1", 35.5, "Alive", 61],
    ["P2", 13.25, "Dead", 70],
    ["P3", 2, "Dead", 58],
    ["P4", 104.75, "Alive", 66],
]
OUTDATED = [[row[0], 12, "Alive", row[3], "checked"] for row in ROWS]
ANTIBODIES = [["name", "clone", "lot"], *([f"CD{n}", f"c{n}", n] for n in range(30))]


@pytest.fixture
def folder(tmp_path):
    return one_cell_each(tmp_path, [row[0] for row in ROWS])


def workbook(path, tabs, hidden=(), merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in tabs.items():
        tab = book.create_sheet(name)
        for row in rows:
            tab.append(row)
        tab.sheet_state = "hidden" if name in hidden else "visible"
        for cells in merged:
            tab.merge_cells(cells)
    book.save(path)
    return book


def assert_read(study):
    outcomes = read_outcomes(study, covariates=["age"])
    assert outcomes.patients["time"].to_dict() == {row[0]: row[1] for row in ROWS}
    assert outcomes.event.tolist() == [row[2] == "Dead" for row in ROWS]
    assert outcomes.covariates["age"].tolist() == [row[3] for row in ROWS]


@given(
    above=st.sampled_from(
        [
            [],
            [["Follow-up, as of May"], []],
            [["#Patient Identifier", "Survival", "Status", "Age"], ["#1", 1, 1, 1]],
            [["# exported by the registry"], ["# 4 patients; 2 deaths"]],
            [["", "Outcome", "", "Demographics"]],
        ]
    ),
    units=st.sampled_from([[], [["", "(months)", "", "years"]]]),
    between=st.sampled_from([[], [[]], [["# second batch"]]]),
    below=st.sampled_from([[], [["Mean", 38.9, "", 63.75]], [[], ["* as told by the family"]]]),
    indent=st.integers(0, 1),
    form=st.sampled_from(["xlsx", ",.", ";,", "\t.", "\t,", ",,"]),
)
def test_a_sheet_saved_in_any_ordinary_way_is_read_alike(
    tmp_path_factory, above, units, between, below, indent, form
):
    folder = one_cell_each(tmp_path_factory.mktemp("sheet"), [row[0] for row in ROWS])
    rows = [*above, HEADER, *units, *ROWS[:2], *between, *ROWS[2:], *below]
    rows = [[""] * indent + row + [""] * (4 - len(row)) for row in rows]
    if form == "xlsx":
        workbook(folder / "clinical.xlsx", {"Sheet": rows})
    else:
        text = io.StringIO()
        spelled = ([str(value).replace(".", form[1]) for value in row] for row in rows)
        csv.writer(text, delimiter=form[0]).writerows(spelled)
        write(folder / "clinical.csv", text.getvalue())
    assert_read(load_study(folder))


def test_a_hidden_tab_is_named_and_read_only_on_request(folder):
    tabs = {"2024": [HEADER, *ROWS], "old 2019": [[*HEADER, "comment"], *OUTDATED]}
    workbook(folder / "clinical.xlsx", tabs, hidden=["old 2019"])
    assert_read(study := load_study(folder))
    assert "Hidden tabs of clinical.xlsx are not read: old 2019" in notes(study)
    assert study.reading["Sheets"] == "clinical.xlsx (tab 2024)"
    assert set(load_study(folder, sheets=["old 2019"]).samples["months"]) == {"12"}


def test_two_tabs_that_disagree_are_a_question(folder):
    tabs = {"old": [[*HEADER, "comment"], *OUTDATED], "new": [HEADER, *ROWS]}
    workbook(folder / "clinical.xlsx", tabs)
    assert '--sheet "old" or --sheet "new"' in refusal(folder)
    assert_read(answered(folder, "Use new"))


def test_a_mistyped_tab_is_not_passed_over(folder):
    workbook(folder / "clinical.xlsx", {"new": [HEADER, *ROWS], "drugs": ANTIBODIES})
    assert "nwe is none of the tabs and sheets to choose from: new" in refusal(
        folder, sheets=["nwe"]
    )


def test_two_files_that_disagree_are_a_question(folder):
    write(folder / "clinical_2019.csv", pd.DataFrame(OUTDATED, columns=[*HEADER, "comment"]))
    write(folder / "clinical_2024.csv", pd.DataFrame(ROWS, columns=HEADER))
    assert_read(study := answered(folder, "Use clinical_2024.csv"))
    assert "comment" not in study.samples


def test_every_tab_that_fits_is_joined_and_the_longest_need_not(tmp_path):
    one_cell_each(tmp_path, ["a", "b", "c", "d"])
    tabs = {
        "Antibodies": ANTIBODIES,
        "Site 1": [HEADER, *ROWS[:2]],
        "Site 2": [HEADER, *ROWS[2:]],
        "Cores": [["roi", "patient"], *zip("abcd", ["P1", "P2", "P3", "P4"], strict=True)],
    }
    workbook(tmp_path / "samples.xlsx", tabs)
    assert_read(study := load_study(tmp_path))
    assert "(tab Antibodies) names no ROI" in notes(study)
    assert "has no row for" not in notes(study)


def test_a_tab_for_each_roi_beside_a_tab_of_samples(tmp_path):
    cells = [["x_um", "y_um", "cell_type"], [1, 2, "T"], [3, 4, "B"]]
    samples = [["roi", "mouse"], ["left", "m1"], ["right", "m2"]]
    workbook(tmp_path / "cells.xlsx", {"left": cells, "right": [*cells, [5, 6, "B"]], "s": samples})
    study = load_study(tmp_path / "cells.xlsx")
    assert study.cells["roi"].value_counts().to_dict() == {"left": 2, "right": 3}
    assert study.design.subject.tolist() == ["m1", "m2"]


def test_merged_cells_give_every_row_their_value(tmp_path):
    rois = [f"core{n}" for n in range(6)]
    rows = [["Cohort of May"], ["patient", "condition", "roi"]]
    rows += [[f"P{n // 2}", "ill" if n < 4 else "well", roi] for n, roi in enumerate(rois)]
    merged = ["A1:C1", "A3:A4", "A5:A6", "A7:A8", "B3:B6", "B7:B8"]
    workbook(one_cell_each(tmp_path, rois) / "samples.xlsx", {"Sheet": rows}, merged=merged)
    samples = load_study(tmp_path).samples
    assert samples[["subject", "condition"]].to_numpy().tolist() == [row[:2] for row in rows[2:]]


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
def test_a_header_of_two_rows_names_repeated_columns_by_their_group(folder, suffix):
    rows = [["patient", "OS", "", "PFS", "", "age"], ["", "months", "event", "months", "event", ""]]
    rows += [
        [name, time, int(status == "Dead"), time / 2, 1, age] for name, time, status, age in ROWS
    ]
    if suffix == "csv":
        write(folder / "clinical.csv", pd.DataFrame(rows), header=False)
    else:
        merged = ["A1:A2", "B1:C1", "D1:E1", "F1:F2"]
        workbook(folder / "clinical.xlsx", {"Sheet": rows}, merged=merged)
    outcomes = read_outcomes(load_study(folder), time="OS months", covariates=["age"])
    assert (outcomes.settings.event, outcomes.time.tolist()) == ("OS event=1", [r[1] for r in ROWS])


def test_a_first_patient_with_words_for_numbers_is_no_header(folder):
    write(folder / "clinical.csv", "patient,months,age\nP1,lost,old\nP2,1,2\nP3,3,4\nP4,5,6\n")
    assert load_study(folder).samples["months"].tolist() == ["lost", "1", "3", "5"]


def test_excel_97_files_and_text_that_is_only_called_xls(folder):
    book = xlwt.Workbook()
    tab = book.add_sheet("Sheet")
    for number, row in enumerate([HEADER, *ROWS]):
        for column, value in enumerate(row):
            tab.write(number, column, value)
    book.save(folder / "clinical.xls")
    assert_read(load_study(folder))
    write(folder / "clinical.xls", pd.DataFrame(ROWS, columns=HEADER), sep="\t")
    assert_read(load_study(folder))


def test_excel_dates_give_follow_up(folder):
    start = datetime.datetime(2020, 2, 1)
    rows = [[r[0], start, start + datetime.timedelta(10 * n + 5), r[2]] for n, r in enumerate(ROWS)]
    header = ["patient", "date_of_surgery", "date_of_last_followup", "vital_status"]
    workbook(folder / "clinical.xlsx", {"Sheet": [header, *rows]})
    assert read_outcomes(load_study(folder)).time.tolist() == [5, 15, 25, 35]


def test_a_far_cell_is_ignored_if_only_formatted_and_named_if_filled(folder):
    book = workbook(path := folder / "clinical.xlsx", {"Sheet": [HEADER, *ROWS]})
    far = book["Sheet"].cell(1_048_576, 200)
    far.fill = PatternFill("solid", fgColor="FF0000")
    book.save(path)
    assert_read(load_study(folder))
    far.value = " "
    book.save(path)
    assert "Delete the stray value" in refusal(folder)


def test_a_damaged_workbook_is_named(folder):
    workbook(path := folder / "clinical.xlsx", {"Sheet": [HEADER, *ROWS]})
    write(path, path.read_bytes()[:2000])
    assert "clinical.xlsx is truncated" in refusal(folder)


def test_a_list_of_spots_is_no_decimal(folder):
    sheet = pd.DataFrame(ROWS, columns=HEADER).assign(spot=["1,2", "3,4", "9,10", "11,12"])
    write(folder / "clinical.csv", sheet)
    spots = load_study(folder).design.column("spot")
    assert (spots.kind, spots.texts.tolist()) == ("category", sheet["spot"].tolist())


def test_a_wide_sheet_is_read_quietly(folder):
    wide = {"patient": [row[0] for row in ROWS]} | {f"gene {n}": range(4) for n in range(150)}
    write(folder / "clinical.csv", pd.DataFrame(wide))
    with warnings.catch_warnings(action="error"):
        assert len(load_study(folder).design.subject_columns) == 150


def test_further_values_can_be_marked_as_missing(folder):
    write(folder / "clinical.csv", "patient,age,days\nP1,999,999\nP2,-1,5\nP3,50,-1\nP4,60,7\n")
    samples = load_study(folder, missing=["age=999", "-1"]).samples
    assert samples[["age", "days"]].T.to_numpy().tolist() == [
        ["", "", "50", "60"],
        ["999", "5", "", "7"],
    ]


@pytest.mark.parametrize("name", ["patient letters.csv", "sample budget.xlsx", "markers.txt"])
def test_a_lone_table_opens_beside_a_file_that_is_only_named_like_a_sheet(folder, name):
    write(folder / name, "Dear all,\nthe,samples,of,May\nare,late\n" * 3)
    assert len(load_study(folder / "cells.csv").cells) == 4


def test_crc_codex_from_its_untouched_sheet(real_data):
    study = load_study(real_data / "crc_codex")
    assert study.samples.at["reg001_A", "TMA spot"] == "1,2"
    assert read_outcomes(study, time="OS", event="OS_Censor=1").event.sum() == 17
