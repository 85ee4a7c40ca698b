"""Fibres beside Mantpy, distances beside scimap, and the Matrix page's scale slider."""

import statistics

import numpy as np

from benchmarks.harness import Row, seconds
from cellecm_core import load_study, nearest_distances
from cellecm_core.analyses.matrix.features import matrix_features
from cellecm_core.graph.extent import tissue_extents
from cellecm_core.io.options import ImportOptions
from cellecm_core.stats.orientation import Tensor, patch_moments
from cellecm_core.workspace.store import Workspace
from cellecm_core.workspace.studies import save_study
from tests.support import dashboard


def measure(bench):
    study = load_study(bench.paper_scale)
    yield _coherence(bench, study)
    yield _distances(bench, study)
    with bench.cold():
        matrix_features(study, fibre_scale_um=2)
    with bench.cold():
        tissue_extents(study)
        took = seconds(lambda: matrix_features(study))
    yield Row("The families distance and fibre, paper scale", took, target="about 1 s")
    yield _slider(bench)


def _coherence(bench, study):
    image = study.images[study.rois[0]].read(study.ecm_markers)
    np.save(bench.scratch / "image.npy", image)

    def ours():
        tensors = (Tensor.of(patch_moments(plane, 1.5, 5), 1.5, 5) for plane in image)
        return [(tensor.angle_deg, tensor.coherence) for tensor in tensors]

    theirs = bench.peer("mantpy_coherence.py", bench.scratch / "image.npy", 5)["seconds"]
    work = "Angle and coherence of 10 channels of 760 x 790 px, on one core"
    return Row(work, seconds(ours, 7), "Mantpy, coherence only", theirs, "3x")


def _distances(bench, study):
    cells, found = bench.scratch / "cells.csv", bench.scratch / "distances.npy"
    study.cells[["roi", "x_um", "y_um", "cell_type"]].to_csv(cells, index=False)
    theirs = bench.peer("scimap_distances.py", cells, found)["seconds"]
    ours = nearest_distances(study)
    np.testing.assert_allclose(ours[sorted(ours)], np.load(found), rtol=1e-5)
    work = f"Distances from {len(ours):,} cells to each of {ours.shape[1]} types"
    return Row(work, seconds(lambda: nearest_distances(study), 5), "scimap", theirs, "10x")


def _slider(bench):
    with bench.cold() as home, dashboard.chromium() as browser:
        saved = save_study(Workspace(home), bench.paper_scale, ImportOptions())
        with dashboard.serving(home) as address:
            tab = dashboard.new_tab(browser)
            tab.goto(f"{address}/matrix?study={saved.id}")
            dashboard.wait_until_shown(tab)
            times = [dashboard.nudge_slider(tab, "Fibre scale", "ArrowRight") for _ in range(5)]
    return Row("The fibre scale slider, paper scale", statistics.median(times), target="under 1 s")
