import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdf
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.suites.report import write_many_types
from cellecm_core import build_report, find_niches, load_study, measure_interactions
from cellecm_core.analyses.cohort.figures import cohort_figures
from cellecm_core.analyses.interactions import heatmaps
from cellecm_core.analyses.niches import figures as niche_figures
from cellecm_core.plotting.chart import Chart, new_figure, square
from cellecm_core.plotting.looks import as_seen
from cellecm_core.plotting.portable import portable
from cellecm_core.plotting.style import Style
from cellecm_core.report.document import Report, Section
from cellecm_core.workspace.pins import pinned_figure, pins_of
from tests.report.test_report import download, open_menu, pin
from tests.support.dashboard import go_to, settle

CONTRAST = ("control", "treated")


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    write_many_types(folder := tmp_path_factory.mktemp("crowded") / "data", 0, 60, 12, 400)
    return load_study(folder)


@pytest.fixture(scope="module")
def contacts(crowded):
    return measure_interactions(crowded, permutations=100)


def test_every_chart_says_its_n_and_every_q_its_contrast_and_test(crowded):
    charts = [one for one in build_report(crowded, permutations=100).items if "figure" in one]
    assert len(charts) > 10
    for chart in charts:
        header = chart["csv"].partition("\n")[0]
        assert '"value"' not in header
        assert re.search(r"n = \d|\d ROIs|permutations", chart["caption"]), chart["title"]
        if '"q"' in header or "✱" in chart["caption"]:
            assert "control n = 3, treated n = 3" in chart["caption"]
            assert re.search("Compared: .*linear model; q by Benjamini", chart["caption"])


def test_a_table_has_the_drawn_numbers_under_the_users_names_without_hidden_series(crowded):
    niches = find_niches(crowded)
    first = niches.labels[0]
    style = Style(crowded, {first: "Follicle"})
    chart = niche_figures.proportion_chart(niches, style, CONTRAST, first)
    seen = as_seen(chart, style, {"hidden": [0, 1], "ranges": {"yaxis": [0.1, 0.3]}})
    assert list(seen.table) == ["niche", "subject", "condition", "share_of_chosen_cells"]
    assert set(seen.table["condition"]) == {"treated"}
    assert f"{first} Follicle" in set(seen.table["niche"])
    assert seen.figure.data[-1].y.tolist() == seen.table["share_of_chosen_cells"].tolist()
    assert (len(seen.figure.data), seen.figure.layout.yaxis.range) == (2, (0.1, 0.3))
    assert len(chart.figure.data) == 4


def test_what_marks_the_chosen_pair_is_not_saved(crowded, contacts):
    style = Style(crowded)
    clearest = heatmaps.findings_list(contacts, style, "cell-cell", CONTRAST).table.iloc[0]
    pair = clearest["from_label"], clearest["to_label"]
    for draw in (heatmaps.difference_heatmap, heatmaps.findings_list):
        chosen = draw(contacts, style, "cell-cell", CONTRAST, pair)
        shapes = draw(contacts, style, "cell-cell", CONTRAST).figure.layout.shapes
        assert chosen.figure.layout.shapes != shapes == as_seen(chosen, style).figure.layout.shapes


def test_many_types_are_pooled_or_chosen_and_the_figure_says_so(crowded, contacts):
    style, rare = Style(crowded), ("Cell type 60", "Cell type 59")
    stack = cohort_figures(style)[1]
    assert len(stack.figure.data) == 30 and stack.figure.data[-1].name == "31 rarer types"
    assert np.allclose(stack.table.groupby("group")["share"].sum(), 1)
    chart = heatmaps.difference_heatmap(contacts, style, "cell-cell", CONTRAST, rare)
    names = chart.figure.layout.xaxis.ticktext
    assert len(names) == 40 and {*rare, "Cell type 1"} <= set(names)
    assert set(chart.table["from_label"]) == set(names) and "Of 60 labels, the 40" in chart.caption


def words_of(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


@pytest.mark.browser
def test_downloads_fit_a_journal_and_hidden_series_are_not_printed(
    crowded, contacts, tab, tmp_path
):
    curve = square(new_figure("Across", "Up", xaxis_range=[0, 1], yaxis_range=[0, 1]))
    for name in ("Kept", "Clicked"):
        curve.add_scatter(x=[0, 1], y=[0, 1], name=name, mode="lines")
    charts = [
        Chart("Curve", "Its key.", curve, pd.DataFrame({"a": [1]}), basis="n = 7."),
        heatmaps.difference_heatmap(contacts, Style(crowded), "cell-cell", CONTRAST),
    ]
    section = Section("All", [portable(chart, synthetic=False) for chart in charts])
    (path := tmp_path / "r.html").write_text(Report("R", {}, [section], *[()] * 3, 0, 0).html())
    tab.goto(path.as_uri())
    tab.wait_for_selector("body[data-ready]")
    small, wide = tab.locator("figure").all()
    small.locator(".legendtoggle").last.click()
    expect(small.locator(".scatterlayer .trace")).to_have_count(1)

    for mm in (183, 89):
        small.get_by_label("Width").select_option(str(mm))
        svg = download(tab, small.get_by_role("button", name="SVG"))[1]
        root = ElementTree.fromstring(svg)
        assert float(root.get("width").removesuffix("mm")) == pytest.approx(mm, abs=0.2)
        assert "Kept" in words_of(svg) and "Clicked" not in words_of(svg)
        assert "Its key. n = 7." in words_of(svg)
        area = root.find(".//*[@class='plotclip']/*")
        assert float(area.get("width")) == pytest.approx(float(area.get("height")), abs=1)
    image = Image.open(io.BytesIO(download(tab, small.get_by_role("button", name="PNG"))[1]))
    assert 25.4 * image.width / image.info["dpi"][0] == pytest.approx(89, abs=0.2)

    wide.get_by_label("Width").select_option("89")
    svg = download(tab, wide.get_by_role("button", name="SVG"))[1].decode()
    expect(wide).to_contain_text("so it was saved at two")
    mm_per_px = 183 / float(ElementTree.fromstring(svg).get("viewBox").split()[2])
    sizes = [float(px) for px in re.findall(r"font-size: ([\d.]+)px", svg)]
    assert len(sizes) > 80 and min(sizes) * mm_per_px * 72 / 25.4 >= 5
    printed = " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(tab.pdf())).pages)
    assert "Kept" in printed and "Clicked" not in printed


@pytest.mark.browser
def test_a_page_saves_and_pins_a_chart_as_it_was_seen(save, small_lung_folder, server, tab):
    saved = save(small_lung_folder)
    tab.goto(f"{server}/niches")
    plot = tab.locator(".st-key-shares .js-plotly-plot")
    plot.locator(".legendtoggle").first.wait_for()
    settle(tab)
    assert "\\" not in tab.locator("body").aria_snapshot().replace('\\"', "")
    plot.locator(".legendtoggle").first.click()
    expect(plot.locator(".scatterlayer .trace")).to_have_count(2)
    plot.hover()
    plot.get_by_label("Zoom in").click()
    zoomed = plot.evaluate("plot => plot.layout.yaxis.range")
    assert zoomed[0] > 0

    menu = open_menu(tab, "shares")
    expect(menu.locator(".downloads:not([inert])")).to_be_visible()
    svg = ElementTree.fromstring(download(tab, menu.get_by_role("button", name="SVG"))[1])
    assert "allergic" in set(svg.itertext()) and not {"control", "0%"} & set(svg.itertext())
    table = pd.read_csv(io.BytesIO(download(tab, menu.get_by_role("button", name="CSV"))[1]))
    assert set(table["condition"]) == {"allergic"}
    pin(tab, menu, "My words")
    for coded in (False, True):
        figure = pinned_figure(saved, pins_of(saved)[0], coded=coded)["figure"]
        assert len(figure["data"]) == 2 and figure["layout"]["yaxis"]["range"] == zoomed

    go_to(tab, "Report")
    tab.get_by_role("button", name="Present").click()
    expect(tab.locator(".slides")).to_contain_text(re.compile("My words.*✱ marks q.*n = 4"))
    tab.go_back()
    expect(tab.locator(".slides")).to_have_count(0)
    settle(tab)
    assert tab.url.split("?")[0].endswith("/report")
    go_to(tab, "Data")
    tab.get_by_role("button", name="Upload").first.click()
    for name in ("Upload files", "Upload a folder"):
        expect(tab.get_by_role("button", name=name, exact=True)).to_be_visible()
