"""The viewer in real browsers, on an image whose stripes only its full resolution shows."""

import base64
import io
import json

import numpy as np
import pandas as pd
import pypdf
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect

from cellecm_core import build_report, load_study
from cellecm_core.workspace.stored_settings import DISPLAY
from tests.report.test_report import download, open_menu, pin
from tests.support.dashboard import go_to, settle, shared_secret, wait_until_sharp
from tests.support.firefox import firefox, firefox_path, until, value_of

pytestmark = pytest.mark.browser
SIDE_PX = 1700


@pytest.fixture
def striped(save, tmp_path):
    """Two ROIs with the image on. Their cells lie 40 µm apart, in the middle."""
    folder = tmp_path / "striped"
    image, mask = np.zeros((2, SIDE_PX, SIDE_PX), np.uint8)
    image[:, ::2] = 200
    xy = (np.indices((5, 5)).reshape(2, -1).T - 2) * 40 + SIDE_PX // 2
    for number, (x, y) in enumerate(xy, start=1):
        mask[y - 4 : y + 5, x - 4 : x + 5] = number
    for kind, pixels in (("images", image), ("masks", mask)):
        (folder / kind).mkdir(parents=True)
        for roi in "ab":
            tifffile.imwrite(folder / kind / f"{roi}.tiff", pixels, compression="zlib")
    cells = pd.DataFrame(xy, columns=["x", "y"]).assign(cell_id=range(1, 26))
    cells["cell_type"] = np.where(cells["cell_id"] % 2, "Kept", "Unwanted")
    pd.concat(cells.assign(roi=roi) for roi in "ab").to_csv(folder / "cells.csv", index=False)
    (folder / "samples.csv").write_text("roi,pixel_size_um\na,1\nb,1\n")
    (folder / "panel.csv").write_text("name,ecm\nStripes,0\n")
    saved = save(folder)
    saved.update(DISPLAY, {"image": True, "channels": ["Stripes"], "second_roi": "b"})
    return saved


def stripes_in(png, panels=1):
    """The changes from dark to bright along a typical row of the first panel."""
    red = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))[..., 0] > 128
    red = red[:, : red.shape[1] // panels]
    return int(np.median((red[:, 1:] & ~red[:, :-1]).sum(axis=1)))


def view_of(canvas):
    return json.loads(canvas.get_attribute("data-view"))


def test_what_was_seen_is_downloaded_pinned_restored_and_printed(striped, server, tab, tmp_path):
    tab.goto(f"{server}/graph")
    canvas = tab.locator("canvas[data-paints]").first
    wait_until_sharp(tab)
    settle(tab)
    assert stripes_in(canvas.screenshot()) < 5
    for _ in range(4):
        tab.get_by_title("Zoom in").first.click()
    tab.get_by_role("button", name="Unwanted").click()
    wait_until_sharp(tab)
    seen = view_of(canvas)
    # 1700 / 16 pixels are in view.
    assert seen["zoom"] == 16 and 45 < stripes_in(canvas.screenshot()) < 60
    expect(tab.get_by_role("button", name="Cell outlines")).to_be_visible()

    menu = open_menu(tab, "graph")
    menu.get_by_role("button", name="PNG").wait_for()
    settle(tab)
    assert 45 < stripes_in(download(tab, menu.get_by_role("button", name="PNG"))[1], 2) < 65
    table = pd.read_csv(io.BytesIO(download(tab, menu.get_by_role("button", name="CSV"))[1]))
    assert table.groupby("panel")["cell_id"].agg(sorted).to_dict() == {
        "a": [7, 9, 13, 17, 19],
        "b": list(range(1, 26, 2)),
    }
    pin(tab, menu, "")
    tab.get_by_role("button", name="Views").click()
    tab.get_by_label("Name the current settings").fill("Close")
    settle(tab)
    tab.get_by_role("button", name="Save view").click()

    tab.goto(tab.get_by_test_id("stPopoverBody").locator("code").inner_text())
    wait_until_sharp(tab)
    assert view_of(canvas) == seen
    expect(tab.get_by_role("button", name="Unwanted")).to_have_attribute("aria-pressed", "false")
    go_to(tab, "Report")
    tab.get_by_text("Compare views").click()
    expect(tab.locator("canvas[data-paints]")).to_have_count(4)
    expect(tab.get_by_role("button", name="Stripes")).to_have_count(2)
    assert view_of(canvas) == seen

    report = build_report(load_study(striped.folder), striped)
    (tmp_path / "report.html").write_text(report.html())
    tab.context.set_offline(True)
    tab.goto((tmp_path / "report.html").as_uri())
    tab.wait_for_selector("body[data-ready]")
    pinned = tab.locator("figure").filter(has=tab.locator(".legend-entries .off"))
    assert 45 < stripes_in(pinned.locator("canvas").first.screenshot()) < 60
    pinned.evaluate("one => document.querySelector('main').replaceChildren(one)")
    printed = pypdf.PdfReader(io.BytesIO(tab.pdf())).pages[0].extract_text()
    assert "Kept" in printed and "Unwanted" not in printed


def test_firefox_shows_saves_and_reports_the_same(striped, server, tmp_path):
    if not firefox_path():
        pytest.skip("no Firefox on PATH")
    viewer = "window.cellecmViewers?.get('graph')"
    canvas = f"{viewer}?.canvases[0]?.canvas"

    def picture(element):
        return base64.b64decode(value_of(browser, f"{element}.toDataURL()").partition(",")[2])

    def click(text):
        found = (
            f"[...document.querySelectorAll('button')].find((b) => b.innerText.includes('{text}'))"
        )
        until(browser, f"Boolean({found})")
        value_of(browser, f"{found}.click()")

    def downloaded(suffix):
        def whole():
            return not any(tmp_path.glob("*.part")) and next(tmp_path.glob(f"*.{suffix}"), None)

        until(browser, lambda: whole() and whole().stat().st_size)
        return whole().read_bytes()

    with firefox(tmp_path) as browser:
        browser.navigate(f"{server}/graph?secret={shared_secret()}")
        until(browser, f"{canvas}?.ariaBusy === 'false'")
        frame = value_of(browser, canvas)
        wheel = browser.actions.sequence("wheel", "wheel")
        wheel.scroll(0, 0, 0, -1386, origin=frame).perform()
        until(
            browser, f"JSON.parse({canvas}.dataset.view).zoom > 15 && {canvas}.ariaBusy === 'false'"
        )
        assert 45 < stripes_in(picture(canvas)) < 60
        click("Save")
        click("PNG")
        assert 45 < stripes_in(downloaded("png"), 2) < 65
        click("Pin to the report")
        until(browser, lambda: striped.read("pins"))

        report = build_report(load_study(striped.folder), striped)
        (tmp_path / "report.html").write_text(report.html())
        browser.navigate((tmp_path / "report.html").as_uri())
        until(browser, "document.body.dataset.ready")
        drawn = "figure:has(.main-svg, canvas[data-paints], table)"
        assert value_of(browser, f"document.querySelectorAll('{drawn}').length") == len(
            report.items
        )
        zoomed = "document.querySelector('figure:has(.outline) canvas')"
        assert 45 < stripes_in(picture(zoomed)) < 60
        value_of(browser, "document.querySelector('.chart-figure .downloads button').click()")
        assert b"<text" in downloaded("svg")
