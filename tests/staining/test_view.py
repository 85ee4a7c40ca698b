import base64
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from cellecm_core import build_report, check_staining, ecm_clusters, find_niches
from cellecm_core.cli import main
from cellecm_core.plotting.composite import composite
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.staining import restained
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.study import ArrayImage
from tests.staining.cells import stained_cells
from tests.support.dashboard import settle
from tests.support.pages import open_page, text_of
from tests.support.studies import study_of


@pytest.fixture(scope="module")
def lung():
    study = lung_cohort(3, mice=(4, 4), rois_per_mouse=1, shape=(260, 300), even_staining=True)
    return restained(study, study.rois, 1)


def in_runs(study, dim):
    runs = ["dim" if roi in dim else "bright" for roi in study.rois]
    return replace(restained(study, dim, 0.5), samples=study.samples.assign(run=runs))


def allergic(study):
    return [roi for roi in study.rois if roi.startswith("A")]


def faulty(study):
    images = {roi: image.read(study.channels).copy() for roi, image in study.images.items()}
    images["A1-1"][3] = 0
    images["A2-1"][7] = np.minimum(images["A2-1"][7], 50)
    images["C3-1"] *= 0.25
    made = {roi: ArrayImage(study.channels, own.shape[1:], own) for roi, own in images.items()}
    return replace(study, images=made)


def test_a_dim_run_is_shown_corrected_and_no_finding(lung):
    study = in_runs(lung, lung.rois[::2])
    check = check_staining(study)
    assert not check.notes and check.flags.empty
    levels = check.levels.groupby(check.levels["roi"].isin(lung.rois[::2]))[["before", "after"]]
    assert (levels.median().iloc[1] / levels.median().iloc[0]).tolist() == pytest.approx(
        [0.5, 1], abs=0.06
    )
    for roi, labels in ecm_clusters(lung).maps.items():
        assert (ecm_clusters(study).maps[roi] == labels).mean() > 0.999
    assert not (find_niches(study, by="run").comparison.tests["q"] < 0.05).any()


@pytest.mark.parametrize("batch", ["", "run"])
def test_gains_that_follow_the_condition_are_reported_everywhere(lung, batch, tmp_path, capsys):
    study = in_runs(lung, allergic(lung)).choosing(batch=batch)
    first, second = check_staining(study).notes
    assert first.startswith("Staining or biology") and "in allergic against control" in first
    assert "'run' coincides with 'condition'" in second
    report = build_report(study, run_quick=False, codes=True)
    assert first in json.dumps(report.items, ensure_ascii=False) and first in " ".join(
        report.methods
    )
    assert "A1-1" not in json.dumps(report.items)
    write_simulation(study, tmp_path / "data")
    words = ["graph", str(tmp_path / "data"), "--batch", batch, "--out", str(tmp_path / "out")]
    assert main(words) == 0 and first in capsys.readouterr().err
    assert first in json.loads((tmp_path / "out" / "run.json").read_bytes())["notes"]


def test_failed_and_saturated_channels_and_outlying_rois_are_flagged(lung):
    assert set(check_staining(faulty(lung)).flags.iloc[:, :3].itertuples(index=False)) == {
        ("A1-1", "Collagen IV", "No signal"),
        ("A2-1", "Collagen I", "Saturated"),
        ("C3-1", "", "Outlying"),
    }


def test_the_cells_are_checked_without_images():
    study = stained_cells(0)
    assert not check_staining(study).notes
    (note,) = check_staining(study, by="run").notes
    assert "the cells' brightness follows run" in note


def test_rois_share_one_brightness_scale():
    study = study_of({"a": np.full((1, 40, 40), 30.0), "b": np.full((1, 40, 40), 10.0)})
    urls = (composite(study, roi, ["M0"]).url.partition(",")[2] for roi in "ab")
    bright, dim = (np.mean(Image.open(io.BytesIO(base64.b64decode(url)))) for url in urls)
    assert bright > 2.3 * dim


def test_the_graph_page_says_when_staining_follows_the_condition(lung, save, tmp_path):
    write_simulation(in_runs(lung, allergic(lung)), tmp_path / "data")
    assert "Staining or biology" in text_of(open_page("graph", save(tmp_path / "data")))


@pytest.mark.browser
def test_a_flag_or_a_square_is_a_click_away_from_its_image(lung, save, server, tab, tmp_path):
    write_simulation(faulty(lung), tmp_path / "data")
    save(tmp_path / "data")
    tab.goto(server)
    tab.get_by_role("tab", name="Staining").click()
    expect(tab.get_by_text("Collagen I as measured")).to_be_visible()
    settle(tab)
    tab.locator(".dvn-scroller").filter(visible=True).first.click(position={"x": 60, "y": 88})
    expect(tab.get_by_text("Collagen IV as measured")).to_be_visible()
    settle(tab)
    tab.locator(".scatterlayer .point").nth(9).click(force=True)
    expect(tab.get_by_text("Elastin as measured")).to_be_visible()
