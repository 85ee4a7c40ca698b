"""Edits in a real browser, from two tabs and in a hurry."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.portable import portable
from cellecm_core.workspace.pins import add_pin, pins_of
from cellecm_core.workspace.stored_settings import NAMES
from cellecm_core.workspace.studies import open_saved, saved_options
from tests.io.cohorts import plain_cohort
from tests.support.dashboard import PATIENCE_MS, settle

pytestmark = pytest.mark.browser


def opened(tab, address):
    tab.goto(address)
    tab.wait_for_selector("h3")
    settle(tab)
    return tab


def beside(tab, address):
    other = tab.context.new_page()
    other.set_default_timeout(PATIENCE_MS)
    return opened(other, address)


def enter(tab, label, text):
    tab.get_by_role("textbox", name=label).fill(text)
    tab.keyboard.press("Enter")
    settle(tab)


def click(tab, role, name):
    tab.get_by_role(role, name=name).first.click(delay=60)
    settle(tab)


def test_names_typed_in_two_tabs_add_up(save, small_lung_folder, server, tab):
    saved = save(small_lung_folder)
    other = beside(opened(tab, address := f"{server}/graph?study={saved.id}"), address)
    for page, number in ((tab, 1), (tab, 2), (other, 3)):
        page.get_by_placeholder("rich in").nth(number - 1).fill(f"name {number}")
        page.keyboard.press("Enter")
        settle(page)
    assert list(saved.read(NAMES).values()) == [{f"ECM-{n}": f"name {n}" for n in (1, 2, 3)}]
    expect(other.get_by_placeholder("rich in").first).to_have_value("name 1")


def test_an_edit_of_a_removed_study_changes_no_other(save, cohort, tmp_path, server, tab):
    earlier, saved = save(plain_cohort(tmp_path / "earlier")), save(cohort)
    other = beside(opened(tab, address := f"{server}/?study={saved.id}"), address)
    for page in (tab, other):
        click(page, "tab", "Files and columns")
    tab.get_by_text("More", exact=True).click()
    click(tab, "button", "Remove the study")
    click(tab, "button", "Remove for good")
    other.get_by_role("spinbutton").fill("2")
    other.keyboard.press("Enter")
    expect(other.get_by_text("It was removed, perhaps in another tab")).to_be_visible()
    assert saved_options(earlier).changed() == {} and not saved.folder.exists()


@pytest.mark.parametrize("button", ["Later", "Download the report"])
def test_a_caption_survives_a_click_right_after_typing(save, cohort, server, tab, button):
    saved = save(cohort)
    for title in "AB":
        figure = portable(Chart(title, "", None, pd.DataFrame({"a": [1]})), synthetic=False)
        add_pin(saved, figure, figure, "old words", [])
    opened(tab, f"{server}/report?study={saved.id}").get_by_label("Caption").first.fill("new words")
    if button == "Later":
        click(tab, "button", button)
        assert [(pin.title, pin.caption) for pin in pins_of(saved)] == [
            ("B", "old words"),
            ("A", "new words"),
        ]
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download the report").click()
    assert "new words" in download.value.path().read_text()


def test_what_is_typed_is_kept_without_a_save_button(save, cohort, server, tab):
    saved = save(cohort)
    click(opened(tab, f"{server}/?study={saved.id}"), "tab", "Samples")
    grid = tab.locator(".dvn-scroller").filter(visible=True).first
    grid.click(position={"x": grid.bounding_box()["width"] * 0.65, "y": 50})
    for text in ("first", "second"):  # Enter moves down a row, and the table keeps the focus.
        tab.wait_for_timeout(600)
        tab.keyboard.press("Enter")
        tab.locator(".gdg-input").fill(text)
        tab.keyboard.press("Enter")
        settle(tab)
    click(tab, "button", "Add a column")
    enter(tab, "Column name", "cage")
    samples = open_saved(saved).samples
    assert samples["condition"].tolist() == ["first", "second"] and "cage" in samples

    tab.keyboard.press("Escape")
    click(tab, "tab", "Cell types")
    click(tab, "radio", "Cluster")
    tab.get_by_label("Name for Cluster 1").fill("Typed")
    click(tab, "radio", "Gate")
    click(tab, "radio", "Cluster")
    expect(tab.get_by_label("Name for Cluster 1")).to_have_value("Typed")
