import shutil

from playwright.sync_api import expect

from tests.support import dashboard
from tests.support.pages import labelled, open_page, text_of


def shown(page, view):
    labelled(page.button_group, "matrix_view").set_value(view).run()
    assert not page.exception and not page.error
    return text_of(page)


def test_each_view_shows_its_measures_and_follows_its_controls(edge_folder, save):
    page = open_page("matrix", save(edge_folder))
    assert "Collagen I shows fibres in 8 of 8 ROIs" in text_of(page)
    labelled(page.slider, "Fibre scale").set_value(0.5).run()
    assert "too coarse for this scale. Raise the Fibre scale" in text_of(page)
    assert "--fibre-scale 0.5" in page.code[0].value
    labelled(page.slider, "Fibre scale").set_value(1.5).run()

    assert "Area of each ECM cluster" in shown(page, "Amount")
    text = shown(page, "Boundaries")
    assert "fibres that run across the edge of Tumour" in text and "ECM-1 covers" in text

    assert "Density of Fibroblast by distance" in shown(page, "Distances")
    labelled(page.selectbox, "Measure to").set_value("T cell").run()
    assert "Scattered cells form no territory" in text_of(page)
    labelled(page.toggle, "Nearest cell").set_value(True).run()
    assert "of Tumour from the nearest T cell" in text_of(page)
    labelled(page.selectbox, "Measure to").set_value("IDIN-1").run()
    labelled(page.selectbox, "Profile of").set_value("intensity").run()
    assert "Intensity of Collagen I by distance" in text_of(page)
    assert not page.exception and not page.error


def test_without_images_the_page_opens_on_distances(edge_folder, tmp_path, save):
    (folder := tmp_path / "cells").mkdir()
    for name in ("cells.csv", "samples.csv"):
        shutil.copy(edge_folder / name, folder)
    text = text_of(open_page("matrix", save(folder)))
    assert "Distance to Tumour" in text and "need images" in text


def test_the_scale_slider_repaints_the_fibres_and_survives_a_reload(edge_folder, save, server, tab):
    tab.goto(f"{server}/matrix?study={save(edge_folder).id}")
    expect(tab.get_by_text("Directions of Collagen I fibres")).to_be_visible()
    dashboard.nudge_slider(tab, "Fibre scale", "ArrowRight")
    dashboard.settle(tab)
    tab.reload()
    expect(tab.get_by_test_id("stSlider").filter(has_text="Fibre scale")).to_contain_text("1.75")
    expect(tab.locator("canvas[data-paints]").first).to_be_visible()


def test_fibres_join_the_clusters_from_the_graph_page(edge_folder, save):
    page = open_page("graph", save(edge_folder))
    labelled(page.multiselect, "Cluster by fibres").set_value(["Collagen I"]).run()
    assert not page.exception and not page.error
    assert "Alignment runs from 0" in text_of(page)
    assert "--cluster-fibres 'Collagen I'" in page.code[0].value
