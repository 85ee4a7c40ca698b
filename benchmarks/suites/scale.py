"""Ten times the ROIs, and one whole slide. This needs about 15 GB of scratch space."""

import shutil
import time

from benchmarks.harness import Row
from benchmarks.slide import write_slide
from cellecm_core.io.options import ImportOptions
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import link_study
from tests.support import dashboard


def measure(bench):
    yield from _ten_times(bench)
    yield from _slide(bench)


def _ten_times(bench):
    folders = {rois: bench.scratch / f"{rois}-rois" for rois in (36, 360)}
    for rois, folder in folders.items():
        cohort = lung_cohort(bench.seed, mice=(rois // 6,) * 2, shape=(790, 760), wall_um=12.8)
        write_simulation(cohort, folder)
    for command in ("graph", "niches", "interactions"):
        usage = {}
        for rois, folder in folders.items():
            with bench.cold():
                usage[rois] = bench.command(command, folder)
        work = f"`{command}`, 36 ROIs"
        few, many = usage.values()
        yield Row(f"{work}: time", few.seconds, "360 ROIs", many.seconds, "at most 11x")
        yield Row(f"{work}: memory", few.peak_gb, "360 ROIs", many.peak_gb, "at most 2.5x", "GB")
    shutil.rmtree(folders[360])


def _slide(bench):
    write_slide(folder := bench.scratch / "slide", bench.seed)
    with bench.cold() as home:
        usage = bench.command("graph", folder)
        yield Row("Slide, `graph` with its CSV files", usage.seconds)
        yield Row("Its memory", usage.peak_gb, target="under 6 GB", unit="GB")
        link_study(Workspace(home), folder, "Slide", ImportOptions())
        with dashboard.chromium() as browser, dashboard.serving(home) as address:
            tab, started = dashboard.new_tab(browser), time.perf_counter()
            tab.goto(f"{address}/graph")
            canvas = tab.locator("canvas[data-paints]")
            canvas.wait_for()
            yield Row("Slide, Graph page to first picture", time.perf_counter() - started)
            dashboard.settle(tab)
            canvas.hover()
            started = time.perf_counter()
            tab.mouse.wheel(0, -2000)
            tab.wait_for_selector('canvas[data-paints]:not([data-nodes="0"])')
            yield Row("Slide, zoom to nodes and edges", time.perf_counter() - started)
            yield Row(
                "Slide, distance slider", dashboard.nudge_slider(tab, "Dmax_CC", "ArrowRight")
            )
    shutil.rmtree(folder)
