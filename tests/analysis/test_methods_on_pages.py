"""The methods that are not the default, chosen on their pages."""

import pytest

from cellecm_core import find_niches, measure_interactions
from cellecm_core.analyses.interactions.figures import measure_interactions_methods
from cellecm_core.ui.session import ON_SCREEN
from cellecm_core.workspace.stored_settings import DISPLAY, SETTINGS
from tests.support.pages import labelled, open_page, text_of


def after(page, kind, label, value):
    labelled(getattr(page, kind), label).set_value(value).run()
    assert not page.exception and not page.error
    return page


def test_each_way_to_find_niches_gives_its_own(save, small_lung_folder, small_lung):
    page, found = open_page("niches", save(small_lung_folder)), set()
    for kind, label, value, flag in (
        ("selectbox", "Neighbours", "graph", "--neighbours graph"),
        ("selectbox", "Graph", "cell", "--graph cell"),
        ("selectbox", "Clustering", "lisa", "--clustering lisa"),
        ("multiselect", "Radii", [15.0], "--radii 15"),
        ("selectbox", "Clustering", "spectral", "--clustering spectral"),
        ("selectbox", "Clustering", "leiden", "--clustering leiden"),
        ("slider", "Resolution", 3.0, "--resolution 3"),
    ):
        assert flag in after(page, kind, label, value).code[0].value
        niches = find_niches(small_lung, page.session_state[ON_SCREEN]["niches"])
        (listed,) = [table.value for table in page.dataframe if "niche" in table.value]
        assert sorted(listed["p"]) == pytest.approx(sorted(niches.comparison.tests["p"]), rel=0.05)
        found.add(tuple(niches.cells["niche"]))
    assert len(found) == 7


def test_each_way_to_count_contacts_is_drawn_in_every_view(save, small_lung_folder, small_lung):
    saved = save(small_lung_folder)
    saved.update(SETTINGS, {"interactions.permutations": 100})
    page, methods = open_page("interactions", saved), set()
    for kind, label, value, view, title in (
        ("selectbox", "Counting method", "histocat", "sums", "summed over ROIs"),
        ("selectbox", "Counting method", "patch", "rois", "single ROIs"),
        ("slider", "Enough neighbours", 2, "sums", "summed over ROIs"),
        ("selectbox", "Null for cell-ECM pairs", "shuffle", "rois", "shuffling calls many pairs"),
        ("selectbox", "Chance between conditions", "roi", "difference", "allergic against"),
        ("selectbox", "Chance between conditions", "roi-mean", "difference", "allergic against"),
    ):
        saved.update(DISPLAY, {"Heatmap": view})
        assert title in text_of(after(page, kind, label, value))
        settings = page.session_state[ON_SCREEN]["interactions"]
        methods.add(measure_interactions_methods(measure_interactions(small_lung, settings)))
    assert len(methods) == 6
