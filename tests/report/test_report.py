import io
import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pypdf
import pytest
from PIL import Image
from playwright.sync_api import expect

from cellecm_core import build_report, load_study
from cellecm_core.cli import main
from cellecm_core.io.spreadsheets import xlsx_bytes
from cellecm_core.study.codes import CODE
from cellecm_core.workspace.pins import pins_of
from tests.report.conftest import AWKWARD
from tests.support.dashboard import go_to, settle
from tests.support.pages import labelled, open_page


def test_the_command_runs_the_quick_analyses_and_states_their_settings(
    workspace, small_lung_folder, tmp_path
):
    words = ["--dmax-cc", "21", "--k", "3", "--permutations", "200", "--k-ecm", "auto"]
    assert main(["report", str(small_lung_folder), "--out", str(tmp_path), *words]) == 0
    html = (tmp_path / "report.html").read_text()
    body = html[html.index("<main>") : html.index("</main>")]
    headings = re.findall(r"<h2[^>]*>(.*?)</h2>", body)
    assert headings == [
        "Summary",
        "Cohort",
        "Graph",
        "Staining",
        "Discover",
        "Niches",
        "Interactions",
        "Input check",
        "Methods",
        "References",
    ]
    methods = body[body.index('id="methods"') :]
    for fact in (
        "within 21 µm",
        "K = 4, the best silhouette",
        "into 3 niches",
        "200",
        "numpy 2.",
        "doi:",
    ):
        assert fact in methods
    assert "synthetic" in body


def test_codes_replace_every_name_in_text_and_data(awkward_folder):
    study = load_study(awkward_folder)
    options = {"permutations": 100, "target": "condition", "folds": "2"}
    assert "Secret" in build_report(study, **options).html()
    coded = build_report(study, codes=True, **options)
    assert [section.title for section in coded.sections][-1] == "Classification"
    assert "Secret" not in coded.html()
    assert re.search(CODE, json.dumps(coded.items))


def test_the_page_reports_only_what_was_computed(save, small_lung_folder):
    saved = save(small_lung_folder)

    def sections():
        return labelled(open_page("report", saved).button_group, "Section").options

    assert sections() == ["Cohort", "Graph", "Staining"]
    open_page("niches", saved)
    assert sections() == ["Cohort", "Graph", "Staining", "Niches"]


def test_excel_cells_are_never_formulas():
    table = pd.DataFrame({"=A1": list(AWKWARD.values()), "n": [1.5, np.nan, np.inf, 2, 3]})
    sheet = openpyxl.load_workbook(io.BytesIO(xlsx_bytes(table))).active
    assert [cell.value for cell in sheet["A"]] == ["=A1", *AWKWARD.values()]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [cell.value for cell in sheet["B"]] == ["n", 1.5, None, "inf", 2, 3]


def open_menu(tab, key):
    tab.locator(f".st-key-menu-{key} button").first.click()
    settle(tab)
    return tab.get_by_test_id("stPopoverBody")


def download(tab, button):
    with tab.expect_download() as waiting:
        button.click()
    return waiting.value.suggested_filename, Path(waiting.value.path()).read_bytes()


def pin(tab, menu, caption):
    menu.get_by_label("Your caption").fill(caption)
    menu.get_by_role("button", name="Pin to the report").click()
    expect(menu).to_be_hidden()
    settle(tab)


def open_report(tab, path):
    download_button = tab.get_by_role("button", name="Download the report")
    path.write_bytes(download(tab, download_button)[1])
    tab.goto(path.as_uri())
    tab.wait_for_selector("body[data-ready]")


@pytest.mark.browser
def test_from_the_demo_to_a_report_that_opens_offline_and_prints(server, tab, tmp_path):
    tab.goto(server)
    settle(tab)
    go_to(tab, "Niches")
    go_to(tab, "Interactions")
    expect(tab.locator(".js-plotly-plot").first).to_be_visible()
    go_to(tab, "Report")
    open_report(tab, tmp_path / "report.html")
    tab.context.set_offline(True)
    tab.reload()
    tab.wait_for_selector("body[data-ready]")
    assert (tmp_path / "report.html").stat().st_size < 15e6
    assert {"Graph", "Niches", "Interactions"} <= set(tab.locator("h2").all_inner_texts())
    figures = tab.locator("figure")
    assert (
        figures.count()
        == tab.locator("figure:has(.main-svg, canvas[data-paints], table)").count()
        > 10
    )
    canvas = tab.locator("canvas[data-paints]").first
    tab.get_by_title("Zoom in").first.click()
    expect(canvas).to_have_attribute("data-view", re.compile('"zoom":2'))
    text = " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(tab.pdf())).pages)
    assert "Methods" in text
    assert "Present" not in text


@pytest.mark.browser
def test_downloads_pins_and_slides_keep_labels_as_text(save, awkward_folder, server, tab, tmp_path):
    saved = save(awkward_folder)
    tab.goto(f"{server}/graph")
    settle(tab)
    assert set(AWKWARD.values()) <= set(tab.locator(".tissue-legend span").all_inner_texts())
    tab.get_by_title("Zoom in").click()
    menu = open_menu(tab, "graph")
    name, content = download(tab, menu.get_by_role("button", name="PNG"))
    image = Image.open(io.BytesIO(content))
    assert name == "the-graph-on-the-tissue.png"
    assert (round(image.info["dpi"][0]), image.width > 2500) == (600, True)
    svg = ElementTree.fromstring(download(tab, menu.get_by_role("button", name="SVG"))[1])
    assert {*AWKWARD.values(), "20 µm"} <= set(svg.itertext())
    assert b"'=1+1" in download(tab, menu.get_by_role("button", name="CSV"))[1]
    assert zipfile.is_zipfile(
        io.BytesIO(download(tab, menu.get_by_role("button", name="Excel"))[1])
    )
    pin(tab, menu, "Airway of Secret_mouse_A1, <b>not bold</b>")

    go_to(tab, "Niches")
    menu = open_menu(tab, "niche-types")
    expect(menu.locator(".downloads:not([inert])")).to_be_visible()
    svg = ElementTree.fromstring(download(tab, menu.get_by_role("button", name="SVG"))[1])
    assert {"CD4*CD8*", "<b>x</b>"} <= set(svg.itertext())
    assert (
        Image.open(io.BytesIO(download(tab, menu.get_by_role("button", name="PNG"))[1])).width
        > 2500
    )
    pin(tab, menu, "")
    assert [len(one.methods) for one in pins_of(saved)] == [1, 2]

    go_to(tab, "Report")
    tab.get_by_role("button", name="Present").click()
    slides = tab.locator(".slides")
    expect(slides).to_contain_text("<b>not bold</b>")
    expect(slides.locator("canvas")).to_have_attribute("data-view", re.compile('"zoom":2'))
    tab.keyboard.press("ArrowRight")
    expect(slides.locator(".main-svg").first).to_be_visible()
    expect(slides).to_contain_text("2 / 2")
    tab.keyboard.press("Escape")
    expect(slides).to_have_count(0)
    settle(tab)
    tab.get_by_text("Replace names by codes").click()
    settle(tab)
    open_report(tab, tmp_path / "report.html")
    assert "Secret" not in (tmp_path / "report.html").read_text()
    expect(tab.locator("main")).to_contain_text(re.compile(f"Airway of {CODE}, <b>not bold</b>"))
    assert set(AWKWARD.values()) <= set(tab.locator(".tissue-legend span").all_inner_texts())
