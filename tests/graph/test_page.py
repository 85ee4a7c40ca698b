import io
import json

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

from cellecm_core.plotting.style import CELL_COLOURS, ECM_COLOURS, nth_colour
from cellecm_core.ui.text import plain
from tests.support.dashboard import nudge_slider, settle
from tests.support.pages import labelled, open_page, text_of


def metric(page, label):
    return labelled(page.metric, label).value


def test_a_slider_changes_the_graph_and_is_remembered(save, small_lung_folder):
    saved = save(small_lung_folder)
    page = open_page("graph", saved)
    edges = int(metric(page, "Edges").replace(",", ""))
    labelled(page.slider, "Dmax_CC").set_value(8.0).run()
    assert int(metric(page, "Edges").replace(",", "")) < edges
    assert labelled(open_page("graph", saved).slider, "Dmax_CC").value == 8.0


def test_views_choose_layers_and_reset_restores_the_defaults(save, small_lung_folder):
    page = open_page("graph", save(small_lung_folder))
    labelled(page.button_group, "View").set_value("ECM").run()
    assert labelled(page.button_group, "Layers").value == ["ecm", "ecm-ecm"]
    labelled(page.select_slider, "K_ECM").set_value("auto").run()
    assert "Automatic K_ECM is 4" in text_of(page)
    labelled(page.button, "Reset to defaults").click().run()
    assert labelled(page.select_slider, "K_ECM").value == 4


def test_a_cluster_keeps_its_name_only_under_the_same_clustering(save, small_lung_folder):
    saved = save(small_lung_folder)
    labelled(open_page("graph", saved).text_input, "Name for ECM-1").set_value("Airway").run()
    page = open_page("graph", saved)
    assert "ECM-1 Airway" in page.get("plotly_chart")[0].proto.spec
    labelled(page.select_slider, "K_ECM").set_value(6).run()
    assert "Airway" not in page.get("plotly_chart")[0].proto.spec


def test_a_cells_only_study_has_no_ecm_controls(save, real_data):
    page = open_page("graph", save(real_data / "breast_imc"))
    assert metric(page, "Nodes") == "285,851"
    assert [slider.label for slider in page.slider] == [
        plain("N_edge · neighbours"),
        plain("Dmax_CC · cell to cell"),
    ]


def test_thirty_cell_types_and_the_clusters_can_be_told_apart():
    colours = np.array([ImageColor.getrgb(colour) for colour in CELL_COLOURS + ECM_COLOURS[:6]])
    assert len(CELL_COLOURS) >= 30
    assert pdist(colours).min() > 35
    assert len({nth_colour(index, CELL_COLOURS) for index in range(200)}) == 200


def picture(canvas):
    return np.asarray(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB")).astype(int)


@pytest.mark.browser
def test_a_slider_changes_the_picture_and_keeps_the_zoom(save, real_data, server, tab):
    save(real_data / "breast_mibi")
    tab.goto(f"{server}/graph")
    canvas = tab.locator("canvas[data-paints]")
    canvas.hover()
    tab.mouse.wheel(0, -600)
    settle(tab)
    view = canvas.get_attribute("data-view")
    assert json.loads(view)["zoom"] > 3
    for label, key in (("Dmax_CC", "Home"), ("P_size", "ArrowRight")):
        before = picture(canvas)
        nudge_slider(tab, label, key)
        settle(tab)
        assert (np.abs(picture(canvas) - before).sum(axis=2) > 40).mean() > 0.003
        assert canvas.get_attribute("data-view") == view
    tab.reload()
    expect(tab.get_by_test_id("stSlider").filter(has_text="P_size")).to_contain_text("5.5 µm")


@pytest.mark.browser
def test_y_runs_downward_and_hover_names_the_cell(save, tmp_path, server, tab):
    (tmp_path / "one").mkdir()
    rows = "roi,x_um,y_um,cell_type\nr,0,0,edge\nr,100,100,edge\nr,50,25,<b>x</b>\n"
    (tmp_path / "one" / "cells.csv").write_text(rows)
    save(tmp_path / "one")
    tab.goto(f"{server}/graph")
    canvas = tab.locator("canvas[data-paints]")
    settle(tab)
    box = canvas.bounding_box()
    canvas.hover(position={"x": box["width"] / 2, "y": box["height"] / 4})
    expect(tab.locator(".tissue-tip")).to_contain_text("<b>x</b>x 50.0 µm, y 25.0 µm")
    pixel = picture(canvas)[round(box["height"] * 25.5 / 101), round(box["width"] / 2)]
    assert tuple(pixel) == ImageColor.getrgb(CELL_COLOURS[0])
