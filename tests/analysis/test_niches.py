import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics

from cellecm_core.analyses.niches.communities import spectral
from cellecm_core.analyses.niches.count import score_niche_counts
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.analyses.niches.leiden import leiden
from cellecm_core.analyses.niches.lisa import local_l
from cellecm_core.analyses.recovery.recover import recover_regions
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.build import build_graphs
from cellecm_core.simulate.four_regions import four_regions_cohort
from cellecm_core.stats.agreement import adjusted_rand_index, normalised_mutual_information
from cellecm_core.study import Study


@pytest.mark.parametrize("seed", [0, 1])
def test_only_the_cell_ecm_graph_recovers_four_regions(seed):
    scores = recover_regions(four_regions_cohort(seed)).scores.set_index(["graph", "clustering"])
    assert (scores.loc["cell-ecm"].loc[["neighbourhood", "lisa"], "ari"] >= 0.9).all()
    assert (scores.loc["cell"].loc[["neighbourhood", "lisa"], "ari_3_4"] < 0.05).all()
    assert (scores.loc["cell", "ari"] < 0.6).all()


def test_the_planted_b_cell_niche_is_found_in_allergic_mice_only(demo):
    niches = find_niches(demo)
    shares = niches.composition.pivot(index="niche", columns="cell_type", values="share")
    test = niches.comparison.tests.set_index("niche").loc[shares["B cell"].idxmax()]
    assert niches.types == demo.immune_types and shares["B cell"].max() > 0.7
    assert test["mean_reference"] < 0.01 and test["effect"] > 0.1 and test["q"] < 0.05
    assert niches.labels == tuple(niches.cells["niche"].value_counts().index)


def test_tables_agree_with_the_graph(small_lung):
    niches = find_niches(small_lung, types=["t CELL", "B cell"], k=3)
    cohort = build_graphs(small_lung)
    nodes = cohort.node_table().merge(niches.cells, how="right")
    assert nodes["kind"].eq("cell").all() and set(nodes["label"]) == {"T cell", "B cell"}
    graphs = {roi: graph.to_networkx() for roi, graph in cohort.rois.items()}
    first = nodes[nodes["niche"] == "IDIN-1"]
    around = pd.Series(
        graphs[roi].nodes[other]["label"]
        for roi, node in zip(first["roi"], first["node"], strict=True)
        for other in graphs[roi][node]
    )
    means = niches.interactions.query("niche == 'IDIN-1' and neighbours > 0").set_index("label")
    assert means["neighbours"].to_dict() == pytest.approx(dict(around.value_counts() / len(first)))
    totals = niches.proportions.groupby("roi", observed=True)["proportion"].sum()
    assert np.allclose(totals, 1)


def test_silhouette_and_stability_fall_past_the_true_number(demo):
    scores = score_niche_counts(demo).set_index("k")
    assert scores.at[4, "silhouette"] > 0.5 > 0.4 > scores.loc[6:, "silhouette"].max()
    assert scores.at[4, "stability"] > 0.95 > scores.at[10, "stability"]


@pytest.mark.parametrize("clustering", ["neighbourhood", "lisa", "spectral", "leiden"])
def test_tiny_rois_and_rois_without_chosen_cells(clustering):
    cells = pd.DataFrame(
        {
            "roi": list("aaaaabc"),
            "x_um": [0, 0, 5, 9, 90, 0, 0],
            "y_um": 0,
            "cell_type": list("PPQPPPQ"),
        }
    )
    niches = find_niches(Study.assemble("s", cells), types=["P"], k=2, clustering=clustering)
    assert len(niches.cells) == 5 and niches.labels[0] == "Niche-1"
    assert niches.proportions.query("roi == 'c'")["proportion"].isna().all()


def test_bad_choices_are_named(small_lung):
    with pytest.raises(InputError, match=r"no cell type 'Bcel'.*B cell"):
        find_niches(small_lung, types=["Bcel"])
    with pytest.raises(InputError, match="no column 'sex'"):
        find_niches(small_lung, by="sex")


def test_local_l_against_a_plain_count_and_at_the_edge():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.uniform(0, 200, (3000, 2)), columns=["x_um", "y_um"])
    study = Study.assemble("s", cells.assign(roi="r", cell_type=rng.choice(["A", "B"], 3000)))
    graph = build_graphs(study).rois["r"]
    found = local_l(graph, np.arange(3000), 2, [30])
    near = (cdist(graph.xy_um, graph.xy_um) <= 30) & ~np.eye(3000, dtype=bool)
    left, top, right, bottom = graph.bounds_um
    chance = np.bincount(graph.label) * np.pi * 30**2 / (right - left) / (bottom - top)
    inner = np.abs(graph.xy_um - 100).max(axis=1) < 69
    plain = np.sqrt(near @ np.eye(2)[graph.label] / chance) - 1
    np.testing.assert_allclose(found[inner], plain[inner], atol=1e-6)
    assert abs(found[~inner].mean()) < 0.02 < -plain[~inner].mean()


def test_communities_recover_cliques_and_leave_strays_alone():
    graph = networkx.ring_of_cliques(6, 10)
    graph.add_node(60)
    adjacency = networkx.to_scipy_sparse_array(graph, nodelist=range(61))
    for found in (leiden(adjacency, 1.0, 0), spectral(adjacency, 6, 0)):
        assert adjusted_rand_index(found, np.arange(61) // 10) == 1


@pytest.mark.parametrize("resolution", [0.2, 1.0, 3.0])
def test_leiden_is_connected_and_as_good_as_louvain(resolution):
    graph = networkx.random_geometric_graph(900, 0.05, seed=1)
    found = leiden(sparse.csr_array(networkx.to_scipy_sparse_array(graph)), resolution, 0)
    ours = [set(np.flatnonzero(found == number)) for number in np.unique(found)]
    theirs = networkx.community.louvain_communities(graph, resolution=resolution, seed=0)
    quality = [
        networkx.community.modularity(graph, c, resolution=resolution) for c in (ours, theirs)
    ]
    assert quality[0] > quality[1] - 0.005
    assert all(networkx.is_connected(graph.subgraph(nodes)) for nodes in ours)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_agreement_matches_scikit_learn(pairs):
    a, b = np.array(pairs).T
    assert adjusted_rand_index(a, b) == pytest.approx(metrics.adjusted_rand_score(a, b))
    expected = metrics.normalized_mutual_info_score(a, b)
    assert normalised_mutual_information(a, b) == pytest.approx(expected, abs=1e-9)
