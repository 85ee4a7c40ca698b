"""`python -m docs.take_pictures [NAME ...]` takes the manual's pictures anew, from the demo.

It needs Chromium and the test tools, and follows the tutorial's steps.
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.scratch import scratch_home
from tests.support import dashboard

FOLDER = Path(__file__).parent / "pictures"
_WIDTH, _HEIGHT = 1440, 880


def press(tab, name, role="button"):
    tab.get_by_role(role, name=name).first.click()
    dashboard.settle(tab)


def choose(tab, label, text):
    tab.get_by_role("combobox", name=label).fill(text)
    tab.get_by_role("option", name=text).first.click()
    dashboard.settle(tab)


def data(tab):
    dashboard.go_to(tab, "Data")


def regions(tab):
    press(tab, "Regions", "tab")
    choose(tab, "Class to draw", "Airway")
    press(tab, "Draw Airway")
    box = tab.locator("svg.regions").bounding_box()
    for angle in np.linspace(0, 2 * np.pi, 13):
        x, y = 0.355 + 0.21 * np.cos(angle), 0.48 + 0.24 * np.sin(angle)
        tab.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])


def graph(tab):
    dashboard.go_to(tab, "Graph")
    choose(tab, "Second ROI", "C1-1")


def graph_zoomed(tab):
    dashboard.go_to(tab, "Graph")
    choose(tab, "Second ROI", "Compare with")
    box = tab.locator("canvas[data-paints]").first.bounding_box()
    tab.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 0.4 * box["height"])
    for _ in range(6):
        tab.mouse.wheel(0, -120)


def discover(tab):
    dashboard.go_to(tab, "Discover")


def discover_finding(tab):
    discover(tab)
    press(tab, "Ki67")
    return 1320


def matrix(tab):
    dashboard.go_to(tab, "Matrix")


def niches(tab):
    dashboard.go_to(tab, "Niches")


def interactions(tab):
    dashboard.go_to(tab, "Interactions")
    return 1180


def classify(tab):
    dashboard.go_to(tab, "Classify")
    press(tab, "Train")


def report(tab):
    discover_finding(tab)
    press(tab, "Pin this finding")
    dashboard.go_to(tab, "Report")


def survival(tab):
    dashboard.go_to(tab, "Survival")
    press(tab, "Open the survival demo")


STEPS = (
    *(data, regions, graph, graph_zoomed, discover, discover_finding, matrix, niches),
    *(interactions, classify, report, survival),
)


def take(tab, step):
    """A step may return the height that its picture needs."""
    tab.set_viewport_size({"width": _WIDTH, "height": step(tab) or _HEIGHT})
    dashboard.settle(tab)
    dashboard.wait_until_shown(tab)
    tab.mouse.move(_WIDTH - 200, 20)
    tab.wait_for_timeout(2500)  # Charts and sharp tiles follow the page.
    picture = Image.open(io.BytesIO(tab.screenshot())).convert("RGB")
    small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    small.save(FOLDER / f"{step.__name__.replace('_', '-')}.png", optimize=True)


def main(names):
    with (
        scratch_home() as home,
        dashboard.serving(home) as address,
        dashboard.chromium() as browser,
    ):
        tab = dashboard.new_tab(browser, _WIDTH, _HEIGHT)
        tab.goto(address)
        dashboard.wait_until_shown(tab)
        for step in STEPS:
            if not names or step.__name__ in names:
                take(tab, step)


if __name__ == "__main__":
    main(sys.argv[1:])
