from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from cellecm_core.analyses.interactions.bands import bands_of
from cellecm_core.analyses.interactions.nulls import TypeMap, shuffled
from cellecm_core.analyses.interactions.permutation import Nodes, measure_within, roi_measures
from cellecm_core.analyses.interactions.settings import PermutationSettings
from cellecm_core.analyses.interactions.tally import add_contacts
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.neighbours import nearest


def test_all_225_values_of_imcrtools(real_data):
    expected = pd.read_csv(real_data / "imcrtools" / "expected_interactions.csv")
    all_cells = pd.read_csv(real_data / "imcrtools" / "pancreas_cells.csv")
    found = []
    for _, rows in expected.groupby(["case", "image"], sort=False):
        case, cells = rows.iloc[0], all_cells.copy()
        if case["relabel_row_122"]:
            cells.loc[122, "cell_type"] = "test"
        cells["code"], labels = pd.factorize(cells["cell_type"])
        cells = cells[cells["image"] == case["image"]]
        xy, codes = cells[["x", "y"]].to_numpy(), cells["code"].to_numpy()
        least = int(case["patch_size"]) if case["method"] == "patch" else 1
        settings = PermutationSettings(
            method=case["method"], min_neighbours=least, permutations=4000
        )
        if case["graph"] == "radius":
            none = np.empty((0, 2), int)
            pairs = np.argwhere(np.triu(cdist(xy, xy) <= case["graph_param"], 1))
            edges = {"cell-cell": pairs, "ecm-ecm": none, "cell-ecm": none}
            graph = RoiGraph("r", tuple(labels), len(xy), xy, codes, edges, (0, 0, 1, 1), 0)
            measures = roi_measures(graph, settings)
        else:
            picks = np.zeros((len(xy), len(xy)))
            np.put_along_axis(picks, nearest(xy, None, int(case["graph_param"])), 1, axis=1)
            nodes = Nodes.of(codes, np.random.default_rng(0))
            measures = np.full((5, len(labels), len(labels)), np.nan)
            measures[:, nodes.present[:, None], nodes.present] = measure_within(
                sparse.csr_array(picks), nodes, settings, both_ways=False
            )
        a, b = (labels.get_indexer(rows[end]) for end in ("from_label", "to_label"))
        found.append(pd.DataFrame(measures[:, a, b][[0, 3, 4]].T, rows.index))
    found = pd.concat(found).sort_index().to_numpy()
    assert len(found) == 225 and expected["ct"].isna().any()
    np.testing.assert_allclose(found[:, 0], expected["ct"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(found[:, 1:], expected[["p_gt", "p_lt"]], rtol=0, atol=0.15)


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 30]), st.integers(0, 3))
def test_contacts_equal_a_plain_count(seed, size, at_least):
    rng = np.random.default_rng(seed)
    joined = rng.random((12, 9)) < rng.random()
    sources, targets = (rng.integers(size, size=(n, 3), dtype=np.uint8) for n in joined.shape)
    (band,) = bands_of(sparse.csr_array(joined), same_nodes=False)
    found = np.zeros((size, size, 3), np.int32)
    add_contacts(band.starts, band.others, sources, targets, at_least, found)
    for draw in range(3):
        per_node = joined @ np.eye(size)[targets[:, draw]]
        per_node = per_node >= at_least if at_least else per_node
        assert (found[..., draw] == np.eye(size)[sources[:, draw]].T @ per_node).all()


@pytest.mark.parametrize("method", ["classic", "histocat", "patch"])
def test_every_kind_of_pair_is_counted_in_both_directions(small_lung, method):
    graph = next(iter(build_graphs(small_lung).rois.values()))
    member = np.eye(len(graph.labels))[graph.label]
    neighbours = graph.adjacency() @ member
    above = member.T @ (neighbours >= 3 if method == "patch" else neighbours)
    below = member.T @ (neighbours > 0) if method == "histocat" else member.sum(axis=0)[:, None]
    present = member.any(axis=0)
    expected = np.where(np.outer(present, present), above / np.maximum(below, 1), np.nan)
    found = roi_measures(graph, PermutationSettings(method=method, permutations=20))
    np.testing.assert_allclose(found[0], expected)


def test_shuffles_are_uniform_over_all_orders():
    rng, labels = np.random.default_rng(0), np.array([0, 0, 1, 1, 2], np.uint8)
    draws = np.hstack([shuffled(np.bincount(labels), rng)(slice(0, 5)) for _ in range(100)])
    assert (np.sort(draws, axis=0) == labels[:, None]).all()
    orders = Counter(map(bytes, draws.T))
    assert len(orders) == 30
    assert stats.chisquare(list(orders.values())).pvalue > 0.01


def test_a_shift_moves_the_whole_pattern_and_wraps():
    y, x = np.indices((4, 7)).reshape(2, -1)
    labels = np.arange(28, dtype=np.uint8)
    type_map = TypeMap.of(3.0 * np.column_stack([x, y]), labels)
    draws = type_map.shifted(np.random.default_rng(0))(slice(0, 28))
    rolls = {np.roll(labels.reshape(4, 7), move, (0, 1)).tobytes() for move in np.ndindex(4, 7)}
    assert set(map(bytes, draws.T)) == rolls


def test_p_counts_ties_and_is_never_zero():
    # In a chain of four, the two A are neighbours in 3 of the 6 orders.
    chain = sparse.csr_array(np.eye(4, k=1))
    nodes = Nodes.of(np.array([0, 0, 1, 1]), np.random.default_rng(0))
    settings = PermutationSettings(permutations=5000)
    observed, expected, _, p_gt, p_lt = measure_within(chain, nodes, settings, both_ways=True)[
        :, 0, 0
    ]
    assert (observed, p_lt) == (1, 1)
    assert (expected, p_gt) == pytest.approx((0.5, 0.5), abs=0.03)
    nodes = Nodes.of(np.arange(200) // 100, np.random.default_rng(0))
    far = measure_within(sparse.csr_array(np.eye(200, k=1)), nodes, settings, both_ways=True)
    assert far[3, 0, 0] == 1 / 5001
