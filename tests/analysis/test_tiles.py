import os
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import distance_transform_edt

import cellecm_core as ecm
from cellecm_core import GraphSettings
from cellecm_core.analyses.interactions import bands
from cellecm_core.analyses.niches import communities
from cellecm_core.analyses.niches.declaration import NICHES
from cellecm_core.analyses.silhouettes import grid
from cellecm_core.analyses.silhouettes.figures import map_silhouettes_methods
from cellecm_core.engine import cache, shelf
from cellecm_core.engine.cluster import dask_cluster
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph import fibres, neighbours, tiles
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.simulate.lung import lung_cohort
from cellecm_core.stats.distance_transform import distances_to
from cellecm_core.study.images import ArrayImage

pytestmark = pytest.mark.usefixtures("workspace")


def edges_at(graph, chosen):
    """By the positions of their ends, as a tile numbers its nodes afresh."""
    pairs = graph.pairs()
    return set(map(tuple, graph.xy_um[pairs[chosen[pairs].any(axis=1)]].reshape(-1, 4)))


@pytest.mark.parametrize("changes", [{}, {"dmax_ee_um": "none"}, {"n_edge": 2, "dmax_cc_um": 40}])
def test_a_tile_has_exactly_the_edges_of_the_whole_graph(small_lung, changes):
    cohort, roi = RoiGraphs.of(small_lung, GraphSettings(**changes)), small_lung.rois[0]
    whole, owned = cohort.graph(roi), 0
    for tile in tiles.tiles_of(whole.bounds_um, 90):
        part, own = cohort.tile(roi, tile, hops=2), tile.holds(whole.xy_um)
        near = [
            mask | (graph.adjacency() @ mask > 0)
            for graph, mask in ((part.graph, part.own), (whole, own))
        ]
        assert edges_at(part.graph, near[0]) == edges_at(whole, near[1])
        assert np.array_equal(part.graph.label[part.own], whole.label[own])
        assert np.array_equal(part.graph.xy_um[: part.graph.n_cells], whole.xy_um[part.cells])
        owned += part.own.sum()
    assert owned == whole.n_nodes


@pytest.mark.parametrize("seed", range(3))
def test_a_search_in_bands_equals_the_whole_search(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(0, 40, (size, 2)).astype(float) for size in (500, 900))
    a, b = (xy[np.argsort(xy[:, 1])] for xy in (a, b))
    searches = [(a, None, 4, 3.0), (a, b, 6, 2.0), (b, a, 1, 0.0), (a[:0], b, 2, 5.0)]
    whole = [neighbours.nearest(*search) for search in searches]
    monkeypatch.setattr(neighbours, "BAND_POINTS", 37)
    for search, expected in zip(searches, whole, strict=True):
        assert np.array_equal(neighbours.nearest(*search), expected)


def test_sampled_tiles_are_spread_and_seeded():
    every = tiles.tiles_of((0, 0, 1000, 1000), 100)
    chosen = tiles.sampled_tiles(every, 10, 0, "r")
    assert [every.index(tile) // 10 for tile in chosen] == list(range(10))
    assert (
        chosen == tiles.sampled_tiles(every, 10, 0, "r") != tiles.sampled_tiles(every, 10, 1, "r")
    )


def test_a_task_that_runs_alone_has_the_threads_for_its_own_map(monkeypatch):
    monkeypatch.setenv("CELLECM_WORKERS", "2")
    meeting = threading.Barrier(2, timeout=10)

    def task(number):
        return sorted(map_tasks(lambda _: meeting.wait(), "ab")) if number == 1 else number

    assert map_tasks(task, range(4), alone=[False, True, False, False]) == [0, [0, 1], 2, 3]


def test_shelved_patches_outlast_a_full_cache_and_are_made_again_once_gone(small_lung, monkeypatch):
    roi = small_lung.rois[0]
    expected = ecm_patches.function(small_lung, GraphSettings()).means[roi]
    monkeypatch.setattr(shelf, "LARGE_BYTES", 1)
    monkeypatch.setenv("CELLECM_CACHE_GB", "0")
    file = (means := ecm_patches(small_lung).means).held[roi].path
    assert np.array_equal(means[roi], expected)
    os.utime(file, (0, 0))
    cache.store(cache.entry_path("other"), np.zeros(1))
    assert not file.exists()
    assert np.array_equal(ecm_patches(small_lung).means[roi], expected)


@pytest.fixture
def as_slides(monkeypatch, tmp_path):
    """From when it is called, every ROI is a slide, its tiles are tiny, and nothing is cached."""

    def shrink():
        monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "tiled"))
        for module, name, value in (
            (tiles, "SLIDE_MM2", 0),
            (tiles, "TILE_UM", 70),
            (tiles, "BAND_PATCHES", 700),
            (neighbours, "BAND_POINTS", 400),
            (bands, "BAND_NODES", 150),
            (fibres, "BAND_PIXELS", 30_000),
            (shelf, "LARGE_BYTES", 1000),
        ):
            monkeypatch.setattr(module, name, value)

    return shrink


@pytest.fixture(scope="module")
def lungs():
    study = lung_cohort(
        2, mice=(1, 1), rois_per_mouse=1, shape=(243, 262), fibres=True, markers=True
    )
    images = {
        r: ArrayImage(i.channels, i.shape, i.read(i.channels)) for r, i in study.images.items()
    }
    return replace(study, images=images)


def permutations(**settings):
    return lambda study: [ecm.measure_interactions(study, permutations=300, **settings).table]


EXACT = {
    "graphs": lambda study: [ecm.build_graphs(study).edge_table()],
    "shift": permutations(),
    "shuffle, histocat": permutations(null="shuffle", method="histocat", dmax_ee_um="none"),
    "patch": permutations(method="patch", min_neighbours=2),
    "niches": lambda study: [ecm.find_niches(study).cells],
    "lisa": lambda study: [ecm.find_niches(study, clustering="lisa", types=["all"]).cells],
    "matrix": lambda study: ecm.measure_matrix(study).tables().values(),
    "nearest": lambda study: [ecm.measure_matrix(study, to="AT1", to_nearest=True).profiles],
    "features": lambda study: [ecm.feature_table(study)],
    "staining": lambda study: [ecm.check_staining(study).levels],
}


def test_exact_steps_equal_the_untiled_result(lungs, as_slides):
    whole = {name: list(tables(lungs)) for name, tables in EXACT.items()}
    as_slides()
    for name, tables in EXACT.items():
        for tiled, expected in zip(tables(lungs), whole[name], strict=True):
            assert len(expected)
            pd.testing.assert_frame_equal(tiled, expected, rtol=1e-10, atol=0, obj=name)
    assert not isinstance(ecm_patches(lungs).means.held[lungs.rois[0]], np.ndarray)


def test_slides_give_the_same_results_on_dask(
    lungs, small_lung, as_slides, scheduler, tmp_path, monkeypatch
):
    as_slides()
    monkeypatch.setitem(communities.MOST_WHOLE_NODES, "leiden", 0)
    monkeypatch.setattr(communities, "COMMUNITY_TILE_UM", 140)

    def tables():
        leiden = ecm.find_niches(lungs, clustering="leiden").cells
        tuned = ecm.tune_graph(small_lung, trials=4).scores
        return [leiden, tuned, *EXACT["shift"](lungs), ecm.measure_matrix(lungs).fibres]

    local = tables()
    monkeypatch.setenv("CELLECM_HOME", str(tmp_path / "remote"))
    with dask_cluster(scheduler):
        for theirs, ours in zip(tables(), local, strict=True):
            pd.testing.assert_frame_equal(theirs, ours, rtol=1e-10, atol=0)


@pytest.mark.parametrize("method", ["leiden", "spectral"])
def test_communities_stay_within_their_tile_and_the_result_says_so(lungs, method, monkeypatch):
    monkeypatch.setitem(communities.MOST_WHOLE_NODES, method, 0)
    monkeypatch.setattr(communities, "COMMUNITY_TILE_UM", 140)
    niches, roi = ecm.find_niches(lungs, clustering=method), lungs.rois[1]
    community = communities.cell_communities(lungs, clustering=method)[roi]
    tile = lungs.cell_xy_um(roi) >= (130.5, 121)
    assert (pd.Series(tile @ [1, 2]).groupby(community).nunique() == 1).all()
    assert 4 < len(set(community)) < len(community) / 3
    assert niches.tiled == lungs.rois and "in each tile" in NICHES.methods(niches)


def test_the_silhouettes_of_a_slide_come_from_tiles_and_say_so(lungs, as_slides, monkeypatch):
    as_slides()
    monkeypatch.setattr(shelf, "LARGE_BYTES", 10**9)
    monkeypatch.setattr(grid, "SAMPLED_TILE_UM", 100)
    monkeypatch.setattr(grid, "CLUSTER_COUNTS", (2, 4))
    monkeypatch.setattr(grid, "PATCH_SIZES_UM", (5.0,))
    result = ecm.map_silhouettes(lungs)
    assert result.shown_roi in lungs.rois and (result.table["silhouette"] > 0.4).all()
    assert "8 random tiles" in map_silhouettes_methods(result)


@pytest.mark.parametrize("share", [0.3, 0.01, 0.0005])
def test_the_distance_transform_equals_scipys(share):
    mask = np.random.default_rng(0).random((1100, 23)) < share
    np.testing.assert_allclose(distances_to(mask), distance_transform_edt(~mask), rtol=1e-6)
