"""The quick analyses through page, command and Python, cold and warm, on every cohort."""

import time

import cellecm_core
from benchmarks.harness import seconds
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard

# The page, the command and the function of each feature.
FEATURES = (
    ("Data", "check", None),
    ("Graph", "graph", "build_graphs"),
    ("Niches", "niches", "find_niches"),
    ("Interactions", "interactions", "measure_interactions"),
    ("Report", "report", "build_report"),
)
HEADER = "| Seconds | Page | again | Command | again | Python | again |"


def measure(bench):
    cohorts = {"demo": bench.simulated("demo"), "paper scale": bench.paper_scale}
    for name in ("breast_mibi", "lung_mif"):
        if (bench.real_data / name).exists():
            cohorts[name] = bench.real_data / name
    cellecm_core.build_report(cellecm_core.simulate_study("demo", bench.seed + 1))
    with dashboard.chromium() as browser:
        for name, folder in cohorts.items():
            pages = _pages(bench, browser, folder)
            for page, command, function in FEATURES:
                with bench.cold():
                    commands = [bench.command(command, folder).seconds for _ in range(2)]
                with bench.cold():
                    python = [seconds(lambda f=function, d=folder: _call(f, d)) for _ in range(2)]
                times = " | ".join(f"{one:.2f}" for one in (*pages[page], *commands, *python))
                yield f"| {name}: {page} | {times} |"


def _call(function, folder):
    study = cellecm_core.load_study(folder)
    return function and getattr(cellecm_core, function)(study)


def _pages(bench, browser, folder):
    """Seconds from the click until the page and its job have finished, for two visits."""
    times = {page: [] for page, _, _ in FEATURES}
    with bench.cold() as home:
        save_study(Workspace(home), folder, ImportOptions())
        with dashboard.serving(home) as address:
            tab = dashboard.new_tab(browser)
            started = time.perf_counter()
            tab.goto(address)
            dashboard.wait_until_shown(tab)
            times["Data"].append(time.perf_counter() - started)
            for page in [*times, *times][1:]:
                times[page].append(dashboard.seconds_to_open(tab, page))
            tab.close()
    return times
