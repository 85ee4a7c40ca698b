"""The Graph page on a whole slide without a pyramid, in Chromium. It needs 8 GB of disk."""

import shutil
import statistics
import time
from functools import partial

from benchmarks.harness import Row
from benchmarks.slide import write_slide
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import link_study
from tests.support import dashboard

TARGET = "under 0.5 s"
_CANVAS = "canvas[data-paints]"


def measure(bench):
    write_slide(folder := bench.scratch / "viewed-slide", bench.seed)
    with bench.cold() as home:
        link_study(Workspace(home), folder, "Slide", ImportOptions())
        with dashboard.chromium() as browser, dashboard.serving(home) as address:
            yield from slide_rows(dashboard.new_tab(browser), f"{address}/graph")
    shutil.rmtree(folder)


def slide_rows(tab, address):
    tab.set_default_timeout(600_000)
    started = time.perf_counter()
    tab.goto(address)
    dashboard.wait_until_sharp(tab)
    yield Row("Graph page to first picture, cold", time.perf_counter() - started)
    dashboard.settle(tab)
    tab.get_by_role("button", name="Image").click()
    show_image = _until_sharp(tab, tab.get_by_text("Show the image").click)
    yield Row("Three channels shown, with their pyramid to build", show_image)
    tab.keyboard.press("Escape")
    dashboard.settle(tab)

    # From the whole slide to 64x, where a pixel of the image is two of the screen.
    tab.locator(_CANVAS).hover()
    zooms, pans = [], []
    for _ in range(6):
        zooms.append(_until_sharp(tab, partial(tab.mouse.wheel, 0, -347)))
        pans.append(_pan(tab))
    for work, times in (("Zoom", zooms), ("Pan", pans)):
        yield Row(f"{work} to sharp channels, median of 6", statistics.median(times), target=TARGET)
        yield Row(f"{work} to sharp channels, slowest", max(times), target=TARGET)

    _until_sharp(tab, partial(tab.mouse.wheel, 0, 347))
    nodes = int(tab.locator(_CANVAS).get_attribute("data-nodes"))
    times = [dashboard.nudge_slider(tab, "Dmax_CC", "ArrowRight") for _ in range(3)]
    yield Row(f"Distance slider, {nodes:,} nodes drawn", statistics.median(times), target=TARGET)
    tab.wait_for_timeout(2500)
    busy = _until_sharp(tab, partial(tab.keyboard.press, "ArrowRight"))
    yield Row("The same, while the whole slide is being measured", busy, target=TARGET)


def _until_sharp(tab, action):
    """Seconds until the tissue has been drawn anew, and waits for nothing more."""
    canvas = tab.locator(_CANVAS).element_handle()
    painted, started = canvas.get_attribute("data-paints"), time.perf_counter()
    action()
    done = "([one, before]) => one.dataset.paints !== before && one.ariaBusy === 'false'"
    tab.wait_for_function(done, arg=[canvas, painted])
    return time.perf_counter() - started


def _pan(tab):
    """By a third of the picture's width, in one stroke."""
    box = tab.locator(_CANVAS).bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    tab.mouse.move(x, y)
    tab.mouse.down()
    seconds = _until_sharp(tab, partial(tab.mouse.move, x + box["width"] / 3, y + 100))
    tab.mouse.up()
    return seconds
