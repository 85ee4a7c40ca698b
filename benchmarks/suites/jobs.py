"""The slower features through the page, to their result and on a second visit, and exports."""

import time

from benchmarks.harness import Row
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard


def measure(bench):
    paper, tumours = bench.paper_scale, bench.simulated("survival")
    cases = [
        ("Tune, silhouette map, paper scale", paper, "Tune", None),
        ("Tune, 100 trials, paper scale", paper, "Tune", "Edges"),
        ("Survival, simulated cohort", tumours, "Survival", None),
        ("Validation, four regions", tumours, "Validation", None),
        ("Interactions, lung mIF", bench.real_data / "lung_mif", "Interactions", None),
    ]
    with dashboard.chromium() as browser:
        for work, folder, page, section in cases:
            if folder.exists():
                first, again = _visits(bench, browser, folder, page, section)
                yield Row(f"{work}: page to result", first)
                yield Row("The same page again", again, target="under 1 s")
    with bench.cold():
        graph = bench.command("graph", paper)
    for name in ("h5ad", "pyg", "graphml"):
        with bench.cold():
            usage = bench.command("export", paper, "--format", name)
        target = "at least 0.33x" * (name == "graphml")
        yield Row(
            f"`export` as {name}, paper scale", usage.seconds, "`graph`", graph.seconds, target
        )


def _visits(bench, browser, folder, page, section):
    with bench.cold() as home, dashboard.serving(home) as address:
        save_study(Workspace(home), folder, ImportOptions())
        tab = dashboard.new_tab(browser)
        tab.goto(address)
        dashboard.wait_until_shown(tab)
        first = dashboard.seconds_to_open(tab, page)
        if section:
            tab.get_by_test_id("stMain").get_by_text(section, exact=True).click()
            dashboard.settle(tab)
        start = tab.locator('[class*="st-key-start-"] button').first
        if start.count():
            started = time.perf_counter()
            start.click()
            tab.wait_for_selector('[class*="st-key-cancel-"]')
            dashboard.wait_until_shown(tab)
            first += time.perf_counter() - started
        dashboard.seconds_to_open(tab, "Data")
        again = dashboard.seconds_to_open(tab, page)
        tab.close()
    return first, again
