"""Building graphs from Python and as a command, and following the sliders in a browser."""

import statistics
import time

import numpy as np
import tifffile

from benchmarks.harness import Row, seconds
from cellecm_core import GraphSettings, build_graphs, ecm_clusters, load_study
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph.build import join_nodes
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.io.options import ImportOptions
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard


def measure(bench):
    # Imports and numba's compiled code are loaded on another cohort, as the peer's imports are.
    build_graphs(load_study(bench.simulated("demo")))
    folder = bench.paper_scale
    mantpy = bench.peer("mantpy_graphs.py", folder)

    with bench.cold():
        ours = seconds(lambda: build_graphs(load_study(folder)))
        yield Row("Files to joint graphs, Python", ours, "Mantpy", mantpy["graphs"], "100x")
    with bench.cold():
        yield from _stages(folder)
    with bench.cold():
        usage = bench.command("graph", folder)
        yield Row("The same as a whole command", usage.seconds, "Mantpy", mantpy["graphs"], "8x")
        yield Row("Its memory", usage.peak_gb, "Mantpy", mantpy["graphs_gb"], "under 1 GB", "GB")
    bench.released("graph", bench.simulated("demo"))  # Compiles its kernels.
    yield Row("The command", usage.seconds, "0.1.0", bench.released("graph", folder).seconds)
    with bench.cold():
        study = load_study(folder)
        ecm_patches(study)
        ours = seconds(lambda: ecm_clusters(study, k_ecm="auto"))
        yield Row("Automatic K_ECM", ours, "Mantpy", mantpy["auto_k"], "50x")

        graph = build_graphs(study).rois[study.rois[0]]
        cells, ecm = np.split(graph.xy_um, [graph.n_cells])
        ours = seconds(lambda: join_nodes(cells, ecm, graph.patch_um, GraphSettings()), repeats=15)
        np.save(bench.scratch / "xy.npy", graph.xy_um)
        theirs = bench.peer("squidpy_neighbours.py", bench.scratch / "xy.npy")["seconds"]
        yield Row(f"Three edge sets, {graph.n_nodes:,} nodes", ours, "squidpy", theirs, "2x")

    with dashboard.chromium() as browser:
        yield from _sliders(bench, browser, folder, "paper scale", mantpy["drawing"])
        if (bench.real_data / "breast_mibi").exists():
            yield from _sliders(bench, browser, bench.real_data / "breast_mibi", "breast MIBI")
        for page, picture in (("", "img"), ("graph", "canvas[data-paints]")):
            with bench.cold() as home:
                started = time.perf_counter()
                with dashboard.serving(home) as address:
                    tab = dashboard.new_tab(browser)
                    tab.goto(f"{address}/{page}")
                    tab.get_by_test_id("stMain").locator(picture).first.wait_for()
                    ours = time.perf_counter() - started
                    tab.close()
            yield Row(f"Launch to first picture, {page or 'data'} page", ours, target="under 10 s")


def _stages(folder):
    """Where the time goes, and what it takes merely to read each pixel once."""
    files = sorted((folder / "images").iterdir())
    for path in files:
        path.touch()  # So that its digest and header are no longer known.
    opened = []
    stages = {
        "reading and checking the tables": lambda: opened.append(load_study(folder)),
        "digests of the images": lambda: opened[0].digest("images"),
        "hot pixels and patch means": lambda: ecm_patches(opened[0]),
        "staining and clusters": lambda: ecm_clusters(opened[0]),
        "edges": lambda: build_graphs(opened[0]),
    }
    for name, work in stages.items():
        yield Row(f"Of that, {name}", seconds(work))
    bare = seconds(lambda: map_tasks(lambda path: tifffile.imread(path).max(), files))
    yield Row("Bare tifffile, and one pass over the pixels", bare)


def _sliders(bench, browser, folder, name, theirs=None):
    with bench.cold() as home:
        save_study(Workspace(home), folder, ImportOptions())
        with dashboard.serving(home) as address:
            tab = dashboard.new_tab(browser)
            tab.goto(f"{address}/graph")
            tab.wait_for_selector("canvas[data-paints]")
            for label, target in (("Dmax_CC", 0.5), ("Dmax_CE", 0.5), ("K_ECM", 1), ("P_size", 1)):
                # Every move reaches a new value: one step of P_size may round to the same pixels.
                key = "PageUp" if label == "P_size" else "ArrowRight"
                times = [dashboard.nudge_slider(tab, label, key) for _ in range(3)]
                work = f"{label} slider to picture, {name}"
                yield Row(work, statistics.median(times), "Mantpy", theirs, f"under {target} s")
            tab.close()
