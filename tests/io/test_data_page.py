import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from cellecm_core.analyses.niches.space import immune_types
from cellecm_core.workspace.studies import load_study, open_saved
from tests.io.cohorts import assert_places, cell_table, types_by_id, write
from tests.support.dashboard import go_to, settle
from tests.support.pages import labelled, open_page, text_of


def press(page, label):
    labelled(page.button, label).click().run()
    assert not page.exception, page.exception[0].stack_trace


def open_path(page, path):
    labelled(page.text_input, "Folder or cell table").set_value(f'"{path}"')
    press(page, "Open")


def test_import_asks_for_the_pixel_size_and_mends_swapped_axes(
    save, workspace, small_lung_folder, cohort
):
    (cohort / "samples.csv").unlink()
    write(cohort / "panel.csv", "name\nCollagen\nCD3\nDNA\n")
    write(cohort / "cells.csv", cell_table().rename(columns={"x": "y", "y": "x"}))
    page = open_page("data", save(small_lung_folder))
    assert labelled(page.metric, "ROIs").value == "8"
    open_path(page, cohort)
    assert "The pixel size is not in the files" in text_of(page)
    assert labelled(page.button, "This is right: use the study").disabled
    assert labelled(page.multiselect, "ECM markers").value == ["Collagen"]
    labelled(page.number_input, "Pixel size (µm)").set_value(0.5).run()
    press(page, "Swap x and y")
    assert labelled(page.selectbox, "x (image column)").value == "y"
    press(page, "This is right: use the study")
    assert labelled(page.metric, "Cells").value == "8"
    assert_places(load_study(workspace.recent_studies()[0].folder))


def test_a_wrong_path_or_moved_files_leave_a_way_out(save, workspace, cohort, tmp_path):
    page = open_page("data", save(cohort))
    open_path(page, tmp_path / "nowhere")
    assert "nowhere does not exist" in text_of(page)
    assert len(workspace.recent_studies()) == 1
    moved = shutil.move(cohort, tmp_path / "moved")
    assert "cohort does not exist" in text_of(page.run())
    labelled(page.text_input, "Where the files are").set_value(str(moved)).run()
    assert labelled(page.metric, "Cells").value == "8"


def test_the_gallery_is_paged_and_searchable(save, tmp_path):
    rois = [f"core {n}" for n in range(1000)]
    table = pd.DataFrame({"roi": rois * 2, "x_um": range(2000), "y_um": 1})
    page = open_page("data", save(write(tmp_path / "cells.csv", table)))

    def cards():
        return [one.label for one in page.button if one.label.startswith("Show core")]

    assert len(cards()) == 12
    labelled(page.text_input, "Find ROIs").set_value("CORE 997").run()
    assert cards() == ["Show core 997"]


@pytest.mark.parametrize(
    "tab_name", ["Overview", "Cell types", "Samples", "Design", "Files and columns"]
)
def test_every_tab_copes_with_images_and_no_cells(save, cohort, tab_name):
    (cohort / "cells.csv").unlink()
    shutil.rmtree(cohort / "masks")
    page = open_page("data", saved := save(cohort, accept=["no-cells"]))
    page.session_state[f"{saved.id}-data-tab"] = tab_name
    assert not page.run().exception
    assert not page.error


@pytest.mark.browser
def test_from_masks_to_named_types_to_a_graph(
    real_data, save, workspace, cohort, server, tab, tmp_path
):
    def click(name):
        tab.get_by_role("button", name=name).click()
        settle(tab)

    save(cohort)
    tab.goto(server)
    click("Upload")
    archive = shutil.make_archive(str(tmp_path / "spleen"), "zip", real_data, "spleen_imc")
    tab.locator("input[type=file]").first.set_input_files(archive)
    click("Open 1 uploaded file")
    tab.get_by_placeholder("Needed").fill("1")
    tab.keyboard.press("Enter")
    click("This is right")
    tab.get_by_role("button", name="Show ROI004").click()
    click("Make them")

    tab.get_by_text("Markers of each type").wait_for()
    click("Use as cell types")
    tab.get_by_text("Gate", exact=True).click()
    tab.get_by_label("Name for these cells").fill("Myeloid")
    click("Label ")

    go_to(tab, "Graph")
    tab.wait_for_selector("canvas[data-paints]")
    for text in ("ROI004", "B cell", "Myeloid", "Cell-ECM edge"):
        expect(tab.get_by_text(text).filter(visible=True).first).to_be_visible()
    study = open_saved(workspace.recent_studies()[0])
    assert {"B cell", "Myeloid", "T cell"} <= set(immune_types(study))
    assert study.ecm_markers == ("CollagenI_Tm169",)
    means = study.cells.groupby("cell_type", observed=True)[
        ["CD20_Dy161", "CD3_Er170", "CD11b_Sm149"]
    ]
    assert [name.removeprefix("CD4 ").removeprefix("CD8 ") for name in means.mean().idxmax()] == [
        "B cell",
        "T cell",
        "Myeloid",
    ]


@pytest.mark.browser
def test_tables_are_edited_and_labels_imported(save, cohort, server, tab, tmp_path):
    def type_into(column_share, text):
        grid = tab.locator(".dvn-scroller").filter(visible=True).first
        place = {"x": grid.bounding_box()["width"] * column_share, "y": 50}
        grid.click(position=place)
        tab.wait_for_timeout(600)
        tab.keyboard.press("Enter")
        tab.locator(".gdg-input").fill(text)
        tab.keyboard.press("Enter")
        settle(tab)

    def click(role, name):
        tab.get_by_role(role, name=name, exact=True).click(delay=80)
        settle(tab)

    saved = save(cohort)
    tab.goto(server)
    click("tab", "Cell types")
    type_into(0.2, "None")
    assert open_saved(saved).cell_types == ("None", "T cell")
    assert immune_types(open_saved(saved)) == ("T cell",)

    click("radio", "Import")
    labels = write(tmp_path / "labels.csv", "ROI;Cell ID;Phenotype\n1;40;Mast\n")
    tab.get_by_test_id("stMain").locator("input[type=file]").set_input_files(labels)
    click("button", "Use as cell types")
    assert types_by_id(open_saved(saved))[40] == "Mast"

    click("tab", "Samples")
    type_into(0.2, "008")

    assert list(load_study(saved.folder).samples["subject"]) == ["008", "008"]
