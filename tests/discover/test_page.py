import json
import re
from dataclasses import replace

from playwright.sync_api import expect

from cellecm_core import build_report, load_study
from cellecm_core.plotting.portable import portable
from cellecm_core.plotting.tissue_table import tissue_table
from cellecm_core.ui import display
from cellecm_core.workspace.stored_settings import DISPLAY
from tests.support.dashboard import new_tab, settle
from tests.support.pages import labelled, open_page, text_of

KI67 = "The level of Ki67 in Fibroblast on ECM-1"


def test_a_pinned_finding_heads_the_report(save, lungs_folder):
    saved = save(lungs_folder)
    page = open_page("discover", saved)
    assert "All tests" in text_of(page) and "Subjects by all their features" in text_of(page)
    next(one for one in page.button if KI67 in one.label.replace("\\", "")).click().run()
    assert "On the tissue: the level of Ki67" in text_of(open_page("discover", saved))
    labelled(page.button, "Pin this finding").click().run()
    report = build_report(load_study(saved.folder), saved, codes=True)
    assert [item["kind"] for item in report.sections[-1].items] == ["chart", "tissue"]
    assert len(report.summary) == 1 and report.summary[0].startswith(KI67)
    assert re.findall(r"<h2[^>]*>(.*?)</h2>", report.html())[0] == "Summary"
    assert not re.search(r'"[AC]\d(-\d| ·|")', json.dumps(report.items))


def test_an_outcome_a_number_and_curves_by_any_feature(save, patients_folder):
    saved = save(patients_folder)
    page = open_page("discover", saved)
    assert "events come later" in page.button(key="finding-0").label
    assert "Survival by" in text_of(page.button(key="finding-0").click().run())
    labelled(page.radio, "Test every feature against").set_value("A number").run()
    labelled(page.sidebar.selectbox, "Compare by").set_value("age").run()
    assert "For age, nothing was found" in text_of(page) and not page.exception
    saved.update(DISPLAY, {"survival_kind": "feature"})
    assert re.search(r"among all \d+ features screened, q", text_of(open_page("survival", saved)))


def test_the_graph_is_coloured_by_a_marker_or_a_feature(save, lungs_folder, monkeypatch):
    saved, drawn = save(lungs_folder), {}

    def keep(build, shown, style, key):
        drawn[key] = shown
        portable(build(replace(style, coded=True)), synthetic=True)

    monkeypatch.setattr(display, "figure_menu", keep)
    saved.update(DISPLAY, {"colour_by": "CD3", "colour_types": ["T cell", "B cell"]})
    page = open_page("graph", saved)
    cells = load_study(saved.folder).cells.query("roi == 'A1-1'").set_index(["x_um", "y_um"])
    dots = tissue_table(drawn["graph"]).join(cells["cell_type"], on=["x_um", "y_um"], how="inner")
    dots = dots[dots["layer"].str.startswith("CD3")]
    assert set(dots["cell_type"]) == {"T cell", "B cell"}
    assert set(dots["cell_type"][dots["layer"].str.endswith("or more")]) == {"T cell"}
    labelled(page.selectbox, "Colour by").set_value("(feature)").run()
    labelled(page.selectbox, "Feature").set_value("Monocyte>ECM-1").run()
    assert drawn["graph"].title == "On the tissue: contact between Monocyte and ECM-1"


def test_in_a_browser_of_1280_px(save, lungs_folder, server, browser):
    tab = new_tab(browser, 1280, 800)
    tab.goto(f"{server}/discover?study={save(lungs_folder).id}")
    first = tab.locator(".scatterlayer .textpoint", has_text=re.compile("^1$"))
    expect(first).to_be_visible()
    settle(tab)
    assert not tab.get_by_test_id("stHeader").get_by_text(re.compile(r"\d+ more")).is_visible()
    expect(tab.get_by_test_id("stTopNavLink").filter(has_text="Report").first).to_be_visible()
    first.click(force=True)
    expect(tab.locator("canvas[data-paints]")).to_have_count(2)
    tab.get_by_role("button", name="All tests", exact=False).first.click()
    expect(first).to_be_visible()
    assert not tab.script_errors and not tab.outside_requests
    tab.context.close()
