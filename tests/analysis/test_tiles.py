import os
import threading

import numpy as np
import pytest

from cellecm_core import GraphSettings
from cellecm_core.engine import cache, shelf
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.graph import neighbours
from cellecm_core.graph.patches import ecm_patches
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.tiles import sampled_tiles, tiles_of

pytestmark = pytest.mark.usefixtures("workspace")


def edges_at(graph, chosen):
    """By the positions of their ends, as a tile numbers its nodes afresh."""
    pairs = graph.pairs()
    return set(map(tuple, graph.xy_um[pairs[chosen[pairs].any(axis=1)]].reshape(-1, 4)))


@pytest.mark.parametrize("changes", [{}, {"dmax_ee_um": "none"}, {"n_edge": 2, "dmax_cc_um": 40}])
def test_a_tile_has_exactly_the_edges_of_the_whole_graph(small_lung, changes):
    cohort, roi = RoiGraphs.of(small_lung, GraphSettings(**changes)), small_lung.rois[0]
    whole, owned = cohort.graph(roi), 0
    for tile in tiles_of(whole.bounds_um, 90):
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
    tiles = tiles_of((0, 0, 1000, 1000), 100)
    chosen = sampled_tiles(tiles, 10, 0, "r")
    assert [tiles.index(tile) // 10 for tile in chosen] == list(range(10))
    assert chosen == sampled_tiles(tiles, 10, 0, "r") != sampled_tiles(tiles, 10, 1, "r")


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
