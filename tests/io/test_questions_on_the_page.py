"""Each question of the readers can be answered with a click."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.edits import add_sheet
from cellecm_core.workspace.studies import link_study, open_saved
from tests.io.cohorts import one_cell_each, write
from tests.io.test_identity import numbered_fields
from tests.support.pages import labelled, open_page, text_of


@pytest.fixture
def link(workspace):
    return lambda folder: link_study(workspace, folder, "Cohort", ImportOptions())


def click(page, label):
    labelled(page.button, label).click().run()
    assert not page.exception
    return text_of(page)


def test_one_question_follows_another_until_the_study_opens(tmp_path, link):
    cells = numbered_fields("mouse", "fov").replace({"mouse2": "mouse0", "mouse3": "mouse1"})
    write(tmp_path / "data" / "cells.csv", cells.assign(fov=cells["fov"] + 2 * (cells.index // 40)))
    page = open_page("data", saved := link(tmp_path / "data"))
    assert "--column" not in "".join(warning.value for warning in page.warning)
    assert "numbered anew" in click(page, "Use mouse and fov")
    click(page, "Numbered anew in each condition")
    assert not page.warning
    study = open_saved(saved)
    assert (len(study.rois), study.design.subject.nunique()) == (8, 4)


def test_an_added_workbook_whose_tabs_disagree_asks_which(tmp_path, link):
    saved = link(one_cell_each(tmp_path / "data", ["a", "b"]))
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        for tab, ages in (("new", [50, 60]), ("old", [40, 60])):
            pd.DataFrame({"roi": ["a", "b"], "age": ages}).to_excel(
                book, sheet_name=tab, index=False
            )
    add_sheet(saved, "ages.xlsx", io.BytesIO(content.getvalue()))
    click(open_page("data", saved), "Use new")
    assert open_saved(saved).samples["age"].tolist() == ["50", "60"]


def test_the_endpoint_and_a_bound_are_settled_on_the_survival_page(tmp_path, link):
    columns = {
        "roi": list("abcdef"),
        "pfs_months": [1, 2, 3, 4, 5, 6],
        "progression": [1, 1, 1, 1, 1, 0],
        "os_months": [2, 4, 6, 8, 10, ">60"],
        "death": [1, 1, 1, 0, 0, 0],
    }
    folder = one_cell_each(tmp_path / "data", columns["roi"])
    write(folder / "samples.csv", pd.DataFrame(columns))
    page = open_page("survival", link(folder))
    assert "'>60' (f)" in click(page, "os_months with death=1")
    assert "3 events (death=1)" in click(page, "Censor them at the bound")
    labelled(page.selectbox, "Follow-up time").select("pfs_months").run()
    assert "5 events (progression=1)" in text_of(page)


def test_gaps_among_the_censored_get_no_button_but_can_be_overruled(tmp_path, link):
    rois = list("abcdefghij")
    columns = {"roi": rois, "months": [*range(1, 8), "", "", ""], "death": [1] * 5 + [0] * 5}
    write(one_cell_each(tmp_path / "data", rois) / "samples.csv", pd.DataFrame(columns))
    page = open_page("survival", link(tmp_path / "data"))
    assert "3 of the 5 censored patients" in text_of(page)
    assert "Leave these patients out" not in [button.label for button in page.button]
    labelled(page.toggle, "Leave out incomplete patients").set_value(True).run()
    assert "7 patients: 5 events" in text_of(page)


@pytest.mark.browser
def test_crc_codex_from_its_untouched_sheet_to_its_log_rank_test(real_data, link, server, tab):
    tab.goto(f"{server}/survival?study={link(real_data / 'crc_codex').id}")
    tab.get_by_role("button", name="OS with OS_Censor").click()
    tab.get_by_role("button", name="1 (17 patients)").click()
    expect(tab.get_by_text("35 patients: 17 events")).to_be_visible()
    expect(tab.get_by_role("button", name="immune_pattern, against CLR")).to_be_visible()
    expect(tab.get_by_text("0.00203").first).to_be_visible()
