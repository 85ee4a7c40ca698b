import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellecm_core import GraphSettings, build_graphs, graph_statistics, load_study
from cellecm_core.graph.build import join_nodes
from cellecm_core.graph.model import EDGE_KINDS
from cellecm_core.graph.neighbours import nearest
from tests.support.studies import study_of

# Whole-numbered points make ties and duplicates common, and brute force exact.
points = st.lists(st.tuples(st.integers(0, 25), st.integers(0, 12)), max_size=45)


def picks(queries, targets, k, dmax, skip_self):
    for i, (x, y) in enumerate(queries):
        ranked = sorted(
            ((x - u) ** 2 + (y - v) ** 2, j)
            for j, (u, v) in enumerate(targets)
            if not (skip_self and i == j)
        )
        yield from ((i, j) for squared, j in ranked[:k] if squared <= dmax**2)


@given(
    points,
    points,
    st.integers(1, 9),
    st.tuples(*[st.integers(0, 14)] * 3),
    st.sampled_from([1.0, 0.49, 0.3249, 7.1]),
    st.sampled_from([0.0, -300.7, 35000.3]),
)
def test_edges_equal_brute_force(cells, ecm, k, distances, unit, origin):
    cc, ce, ee = distances
    settings = GraphSettings(
        n_edge=k, dmax_cc_um=cc * unit, dmax_ce_um=ce * unit, dmax_ee_um=ee * unit
    )
    xy = [np.reshape(group, (-1, 2)) * unit + origin for group in (cells, ecm)]
    edges = join_nodes(*xy, 0.0, settings)
    n = len(cells)
    expected = {
        "cell-cell": {tuple(sorted(pair)) for pair in picks(cells, cells, k, cc, True)},
        "ecm-ecm": {tuple(sorted((i + n, j + n))) for i, j in picks(ecm, ecm, k, ee, True)},
        "cell-ecm": {(i, j + n) for i, j in picks(cells, ecm, k, ce, False)},
    }
    for kind in EDGE_KINDS:
        assert sorted(map(tuple, edges[kind].tolist())) == sorted(expected[kind])


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_uncapped_search_reaches_across_empty_space(seed, k):
    rng = np.random.default_rng(seed)
    targets = rng.normal(size=(60, 2)) + rng.choice([0, 400, 9000], (60, 2))
    queries = rng.uniform(-5000, 15000, (20, 2))
    distances = np.linalg.norm(queries[:, None] - targets, axis=2)
    assert np.array_equal(nearest(queries, targets, k), distances.argsort(axis=1)[:, :k])


def test_a_tie_goes_to_the_upper_and_then_the_left_point():
    ring = [("r", 10, 0, "up"), ("r", 0, 10, "left"), ("r", 20, 10, "right"), ("r", 10, 20, "down")]
    study = study_of(cells=[*ring[::-1], ("r", 10, 10, "centre")])
    found = nearest(study.cell_xy_um("r"), None, 2)[2]
    assert list(study.cells["cell_type"][found]) == ["up", "left"]


@given(points, st.randoms(use_true_random=False))
def test_the_order_of_rows_changes_nothing(cells, random):
    rows = [("ab"[n % 2], x, y, "ABC"[n % 3]) for n, (x, y) in enumerate([*cells, (0, 0)])]
    shuffled = random.sample(rows, len(rows))
    first, second = (
        build_graphs.function(study_of(cells=order), GraphSettings(n_edge=2))
        for order in (rows, shuffled)
    )
    assert first.node_table().equals(second.node_table())
    assert first.edge_table().equals(second.edge_table())


def test_rois_that_share_coordinates_are_never_joined():
    study = study_of(cells=[("a", 0, 0, "T"), ("b", 1, 0, "T"), ("b", 90, 0, "T")])
    assert build_graphs(study).edge_table().empty


@pytest.mark.parametrize("count", [0, 1, 2, 5, 6])
def test_rois_of_very_few_and_duplicate_cells(count):
    image = np.zeros((1, 23, 31))
    image[0, :, :10] = 9
    study = study_of({"r": image, "tiny": np.ones((1, 2, 3))}, [("r", 4, 4, "T")] * count)
    graph = build_graphs(study).rois["r"]
    assert graph.n_cells == count
    assert len(graph.edges["cell-cell"]) == count * (count - 1) // 2
    assert len(graph.edges["cell-ecm"]) == 4 * count
    assert graph_statistics(study).rois["cells"].tolist() == [count, 0]


def test_x_is_the_column_and_cell_ecm_edges_run_both_ways():
    image = np.zeros((1, 20, 100))
    image[0, 5:10, 80:85] = 1
    graph = build_graphs(
        study_of({"r": image}, [("r", 41, 1.5, "T")], 0.5), patch_size_um=2.5
    ).rois["r"]
    assert graph.xy_um.tolist() == [[41, 1.5], [41, 3.5]]
    assert graph.edge_table()[["kind", "distance_um"]].values.tolist() == [["cell-ecm", 2.0]]
    assert graph.adjacency().toarray().tolist() == [[0, 1], [1, 0]]


def test_ecm_edges_cross_empty_space_only_without_a_cap():
    image = np.zeros((1, 5, 100))
    image[0, :, :5] = image[0, :, 95:] = 1
    study = study_of({"r": image})
    assert build_graphs(study).edge_table().empty
    assert build_graphs(study, dmax_ee_um="none").edge_table()["distance_um"].tolist() == [95]


def test_statistics_equal_networkx(small_lung_folder):
    study = load_study(small_lung_folder)
    settings = GraphSettings(dmax_cc_um=8, dmax_ce_um=2)
    graph = build_graphs(study, settings).rois[study.rois[0]]
    statistics = graph_statistics(study, settings)
    row, joint = statistics.rois.iloc[0], graph.to_networkx()
    cells = joint.subgraph(range(graph.n_cells))
    assert row["components"] == networkx.number_connected_components(joint)
    assert (
        row["isolated_cells"] == sum(node < graph.n_cells for node in networkx.isolates(joint)) > 0
    )
    assert row["cell_assortativity"] == pytest.approx(
        networkx.attribute_assortativity_coefficient(cells, "label")
    )
    degrees = statistics.degrees.query("kind == 'cell-cell'")
    edges = statistics.rois["cell_cell_edges"].sum()
    assert degrees["degree"] @ degrees["nodes"] == 2 * edges
    assert statistics.lengths.query("kind == 'cell-cell'")["edges"].sum() == edges
