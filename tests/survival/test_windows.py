import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cellecm_core import InputError, Study, load_study
from cellecm_core.analyses.survival.settings import WindowSettings
from cellecm_core.analyses.survival.subgraphs import Edges, Subgraphs
from cellecm_core.analyses.survival.windows import (
    build_windows,
    check_density,
    flat_graphs,
    window_clusters,
)
from tests.survival.cohorts import matrix_cohort

PAPER, DEFAULT = WindowSettings(preset="paper"), WindowSettings()


def study_of(*rois):
    tables = [
        pd.DataFrame(xy, columns=["x_um", "y_um"]).assign(roi=f"r{n}") for n, xy in enumerate(rois)
    ]
    return Study.assemble("points", pd.concat(tables, ignore_index=True))


def assert_brute_force(graphs, xy_um, radius_um, which=None):
    for graph in range(len(graphs)) if which is None else which:
        batch = graphs.batch([graph])
        distance = cdist(xy_um[batch.nodes], xy_um[batch.nodes])
        expected = np.argwhere(np.triu(distance <= radius_um + 1e-9, 1))
        order = np.lexsort(batch.pairs.T[::-1])
        np.testing.assert_array_equal(batch.pairs[order], expected)
        lengths = np.maximum(distance[tuple(expected.T)], radius_um / 20)
        np.testing.assert_allclose(batch.weight[order], radius_um / lengths, rtol=1e-6)


def assert_both_levels(windows, which=None):
    assert_brute_force(windows.graphs, windows.xy_um, 20, which)
    assert_brute_force(windows.cores, windows.table[["x_um", "y_um"]].to_numpy(), 330)


def test_paper_windows_equal_a_plain_reading_of_the_method():
    xy = np.random.default_rng(0).uniform(0, [600, 900], (4000, 2))
    xy[:2, 0] = 0, 600
    study = study_of(xy)
    xy, expected = study.cell_xy_um("r0"), set()
    for column, left in enumerate(range(0, 301, 75)):
        inside = [n for n in range(len(xy)) if left <= xy[n, 0] <= left + 300]
        inside.sort(key=lambda n: xy[n, 1])
        for row, top in enumerate(range(0, len(inside), 250)):
            if len(cells := inside[top : top + 1000]) > 200:
                expected.add((2 * (column % 2) + row % 2, tuple(cells)))
            if top + 1000 >= len(inside):
                break
    windows = build_windows(study, PAPER, ["r0"])
    assert {
        (n, tuple(windows.graphs.nodes(w))) for w, n in windows.table["set"].items()
    } == expected
    assert len(windows.cores) == 4
    assert_both_levels(windows)


# Whole multiples of 4 give coincident cells, and 12-16-20 triangles at exactly the radius.
points = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1, max_size=30)


@given(st.lists(points, min_size=1, max_size=3), st.sampled_from([PAPER, DEFAULT]))
def test_small_rois_yield_a_window_and_never_share_an_edge(rois, settings):
    study = study_of(*(4.0 * np.array(own) for own in rois))
    windows = build_windows(study, settings, list(study.rois))
    assert windows.table["cells"].tolist() == [len(own) for own in rois]
    assert_both_levels(windows)
    batch = windows.graphs.batch(range(len(rois)))
    ends = np.searchsorted(batch.starts, batch.pairs, side="right")
    assert (ends[:, 0] == ends[:, 1]).all()


def test_default_windows_hold_every_cell_once():
    study = study_of(np.random.default_rng(1).uniform(0, 700, (2500, 2)))
    windows = build_windows(study, DEFAULT, ["r0"])
    assert sorted(windows.graphs.members) == list(range(2500))
    assert_both_levels(windows)


def test_ecm_nodes_join_the_windows_except_in_the_paper_preset():
    study = matrix_cohort(0, patients=3)
    assert window_clusters(study, PAPER) is None
    windows = build_windows(study, DEFAULT, ["r1"], window_clusters(study, DEFAULT))
    is_ecm = (windows.cell < 0)[windows.graphs.members]
    assert is_ecm[windows.graphs.batch([0]).pairs].sum(axis=1).tolist().count(1) > 50
    assert windows.table["cells"].sum() == 60
    assert_both_levels(windows)


def test_real_windows_equal_brute_force(real_data):
    study = load_study(real_data / "lung_mif")
    windows = build_windows(study, PAPER, list(study.rois))
    assert set(windows.table["roi"]) == set(study.rois)
    assert_both_levels(windows, range(0, len(windows.graphs), 200))


def test_the_flat_graph_joins_three_nearest_neighbours():
    study = study_of(np.random.default_rng(2).uniform(0, 100, (50, 2)))
    nearest = cdist(*[study.cell_xy_um("r0")] * 2).argsort(axis=1)[:, 1:4]
    expected = {tuple(sorted((node, other))) for node in range(50) for other in nearest[node]}
    assert set(map(tuple, flat_graphs(study, DEFAULT, ["r0"])[0].batch([0]).pairs)) == expected


def test_tissue_so_dense_that_it_would_exhaust_the_memory_is_refused():
    with pytest.raises(InputError, match="pixel size"):
        check_density(study_of(np.random.default_rng(3).uniform(0, 1, (3000, 2))), DEFAULT)


def test_a_stray_cell_far_away_changes_no_edge():
    xy = np.random.default_rng(4).uniform(0, 100, (80, 2))
    xy = xy[xy[:, 1].argsort()]
    xy[40, 0] = 1e12
    assert_brute_force(Subgraphs.join([(Edges.within(xy, 20), [np.arange(80)])]), xy, 20)
