import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks import designs
from cellecm_core.analyses.interactions import figures as interactions
from cellecm_core.analyses.interactions.heatmaps import roi_heatmaps
from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.niches import figures as niches
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.analyses.sensitivity.check import check_sensitivity
from cellecm_core.analyses.sensitivity.settings import SensitivitySettings
from cellecm_core.analyses.silhouettes import figures as silhouette_map
from cellecm_core.analyses.silhouettes.grid import map_silhouettes
from cellecm_core.analyses.tuning import figures as tuning_figures
from cellecm_core.analyses.tuning.settings import SearchSettings
from cellecm_core.analyses.tuning.tune import tune_graph
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.chart import Chart
from cellecm_core.plotting.portable import saved_table
from cellecm_core.plotting.style import Style
from cellecm_core.study.codes import CODE
from cellecm_core.workspace.stored_settings import DISPLAY, SETTINGS, stored_settings
from cellecm_core.workspace.studies import open_saved
from tests.support.dashboard import go_to, settle
from tests.support.pages import labelled, open_page, text_of


def choose(page, label, value):
    labelled(page.segmented_control, label).set_value(value).run()
    assert not page.exception, page.exception[0].stack_trace
    return text_of(page)


def test_niches_follow_k_and_keep_their_names(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("niches", saved)
    labelled(page.slider, "K").set_value(3).run()
    assert len([box for box in page.text_input if "IDIN" in box.label]) == 3
    labelled(page.text_input, "Name for IDIN-2").set_value("Airway").run()
    again = open_page("niches", saved)
    assert "IDIN-2 Airway" in set(again.dataframe[0].value["niche"])
    assert "stability" in text_of(again)


def test_every_heatmap_of_every_kind_of_pair(save, small_lung_folder):
    page = open_page("interactions", save(small_lung_folder))
    assert "allergic against control" in text_of(page)
    assert "summed over ROIs" in choose(page, "Heatmap", "sums")
    assert "ECM-" in choose(page, "Pairs", "ecm-ecm")
    assert "single ROIs" in choose(page, "Heatmap", "rois")
    choose(page, "Pairs", "all")
    labelled(page.selectbox, "From").set_value("AT1").run()
    assert "**AT1 –" in text_of(page)


def test_one_button_applies_the_best_and_the_result_stays(save, small_lung_folder):
    saved = save(small_lung_folder)
    saved.update(SETTINGS, {"tune.trials": 10, "graph.n_edge": 1})
    page = open_page("tune", saved)
    choose(page, "Tune", "tune")
    assert labelled(page.button, "Start the search")
    best = tune_graph(open_saved(saved), SearchSettings(trials=10)).best
    labelled(page.run().button, "Apply the best settings").click().run()
    assert stored_settings(saved, GraphSettings) == GraphSettings(**best)
    assert labelled(page.button, "The best settings are in use").disabled


@pytest.mark.parametrize("conditions", [True, False])
def test_cells_only_with_and_without_conditions(save, small_lung_folder, tmp_path, conditions):
    folder = tmp_path / "cells"
    folder.mkdir()
    shutil.copy(small_lung_folder / "cells.csv", folder)
    if conditions:
        samples = pd.read_csv(small_lung_folder / "samples.csv")
        samples.assign(condition=list("aaabbbcc")).to_csv(folder / "samples.csv", index=False)
    saved = save(folder)
    for name in ("niches", "interactions"):
        text = text_of(open_page(name, saved))
        assert ("b against" if conditions else "no column of conditions") in text
    check_sensitivity(open_saved(saved), SensitivitySettings())
    assert "nearby" in choose(open_page("tune", saved), "Tune", "sensitivity").split("**")[1]


@pytest.mark.parametrize("cohort", ["breast_mibi", "breast_imc"])
def test_pages_on_real_cohorts(save, real_data, cohort):
    saved = save(real_data / cohort)
    saved.update(SETTINGS, {"interactions.permutations": 100})
    assert "Niche proportions by" in text_of(open_page("niches", saved))
    assert "Change in enrichment" in text_of(open_page("interactions", saved))
    tuning = tune_graph(open_saved(saved), trials=1)
    assert tuning.scores["f1"].min() > 0.15
    page = open_page("tune", saved)
    assert ("How distinct" if cohort == "breast_mibi" else "The graph on the tissue") in text_of(
        page
    )


def test_the_validation_page_needs_no_study(workspace):
    text = text_of(open_page("validation"))
    assert "Niches found on the Cell-ECM graph" in text and "NMI" in text


def test_coded_figures_name_no_roi_or_subject(small_lung):
    style, result = Style(small_lung, coded=True), measure_interactions(small_lung)
    figures = [
        *niches.find_niches_figures(find_niches(small_lung), style),
        *interactions.measure_interactions_figures(result, style),
        *tuning_figures.tune_graph_figures(tune_graph(small_lung, trials=1), style),
        *silhouette_map.map_silhouettes_figures(map_silhouettes(small_lung), style),
        roi_heatmaps(result, style, "all", small_lung.rois[:2]),
    ]
    for figure in figures:
        text = figure.title + figure.caption + saved_table(figure, style).to_csv()
        if isinstance(figure, Chart) and figure.figure:
            text += str([trace.text for trace in figure.figure.data]) + str(
                figure.figure.layout.annotations
            )
        text = re.sub(CODE, "", text)  # A random code such as KC4TB holds the name C4.
        assert not [subject for subject in small_lung.samples["subject"] if subject in text]
    assert "shifted" in interactions.measure_interactions_methods(result)
    assert "moderated variance" in niches.find_niches_methods(find_niches(small_lung))


def click_cell(tab, column, columns, row, rows):
    """Off the cell's centre, as a person would."""
    box = tab.locator(".js-plotly-plot .nsewdrag").first.bounding_box()
    x = box["x"] + box["width"] * (column + 0.25) / columns
    y = box["y"] + box["height"] * (row + 0.7) / rows
    tab.mouse.move(x - 2, y)
    tab.wait_for_timeout(200)
    tab.mouse.click(x, y, delay=40)
    settle(tab)


@pytest.mark.browser
def test_clicking_heatmap_cells_and_thumbnails(save, small_lung_folder, server, tab):
    saved = save(small_lung_folder)
    types = open_saved(saved).cell_types
    tab.goto(f"{server}/interactions?study={saved.id}")
    tab.wait_for_selector("canvas[data-paints]")
    settle(tab)
    for name, row in (("AT2", 1), ("Fibroblast", 2), ("AT2", 1)):
        click_cell(tab, types.index(name), len(types), row, 3)
        expect(tab.get_by_text(f"{name} – ECM-{row + 1}", exact=True).first).to_be_visible()
        expect(tab.get_by_role("button", name=f"{name} – ECM-{row + 1}")).to_be_visible()
    go_to(tab, "Tune")
    expect(tab.get_by_text("In use: P_size 5 µm, K_ECM 4")).to_be_visible()
    settle(tab)
    click_cell(tab, 3, 7, 2, 4)
    expect(tab.get_by_text("In use: P_size 10 µm, K_ECM 5")).to_be_visible()
    assert stored_settings(saved, GraphSettings) == GraphSettings(patch_size_um=10, k_ecm=5)


def test_the_menu_adjusts_refuses_and_follows_a_number(save, tmp_path):
    study = designs.batched_cohort(0)
    (folder := tmp_path / "cohort").mkdir()
    study.cells.to_csv(folder / "cells.csv", index=False)
    sheet = study.samples.assign(age=range(40, 80, 2), cage=np.repeat(list("abcd"), 5))
    sheet.drop(columns="pixel_size_um").to_csv(folder / "samples.csv")
    saved = save(folder)
    page = open_page("interactions", saved)
    labelled(page.multiselect, "Covariates").set_value(["run"]).run()
    assert "adjusted for run" in text_of(page)
    labelled(page.multiselect, "Covariates").set_value(["cage"]).run()
    assert not page.exception and "cannot be told from that of 'cage'" in text_of(page)
    labelled(page.toggle, "Rank test").set_value(True).run()
    assert "not adjusted for cage" in text_of(page)
    saved.update(SETTINGS, {"design.rank_test": False, "design.covariates": []})
    labelled(page.run().selectbox, "Compare by").set_value("age").run()
    assert "age, per 10" in text_of(page) and "All (20 ROIs)" in str(
        labelled(page.segmented_control, "Heatmap")
        .set_value("sums")
        .run()
        .get("plotly_chart")[0]
        .proto
    )
    assert "Niche proportions by age" in text_of(open_page("niches", saved))

    saved.update(SETTINGS, {"design.by": "cage"})
    saved.update(DISPLAY, {"contrast_shown": "cage d against c", "tune_section": "sensitivity"})
    check_sensitivity(open_saved(saved), by="cage")
    page = open_page("tune", saved)
    assert "cage d against c: " in text_of(page)
    recipes = "".join(block.value for block in page.code)
    assert "check_sensitivity" in recipes and "tune" not in recipes.replace(str(saved.folder), "")
