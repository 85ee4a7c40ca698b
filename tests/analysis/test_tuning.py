from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from cellecm_core.analyses.niches.space import neighbour_counts
from cellecm_core.analyses.sensitivity.check import FAILS, HOLDS, UNCHANGED, check_sensitivity
from cellecm_core.analyses.sensitivity.figures import (
    check_sensitivity_figures,
    check_sensitivity_methods,
)
from cellecm_core.analyses.silhouettes.grid import map_silhouettes
from cellecm_core.analyses.tuning.node_classifier import CandidateEdges, predict_types
from cellecm_core.analyses.tuning.tune import tune_graph
from cellecm_core.engine import cache
from cellecm_core.engine.errors import InputError
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.plotting.style import Style
from cellecm_core.simulate.four_regions import four_regions_cohort
from cellecm_core.stats.agreement import contingency
from cellecm_core.stats.class_scores import f1_scores


@pytest.mark.parametrize("point", [(3, 50, 0), (5, 17, 7), (30, 50, 50), (12, 0, 12.5)])
def test_one_search_gives_the_counts_of_every_real_graph(small_lung, point):
    rows = np.random.default_rng(0).permutation(len(small_lung.cells))[:900]
    edges = CandidateEdges.of(RoiGraphs.of(small_lung, GraphSettings()), rows)
    graphs = build_graphs(small_lung, n_edge=point[0], dmax_cc_um=point[1], dmax_ce_um=point[2])
    expected = np.concatenate([neighbour_counts(graph) for graph in graphs.rois.values()])[rows]
    assert (edges.counts(*point) == expected).all()
    expected[:, len(small_lung.cell_types) :] = 0
    assert (edges.counts(*point[:2], None) == expected).all()


@given(st.integers(0, 10**6), st.integers(1, 50))
def test_the_classifier_and_its_f1_against_brute_force(seed, k):
    rng = np.random.default_rng(seed)
    known, queries = rng.integers(rng.choice([4, 256]), size=(2, 40, 5), dtype=np.uint8)
    types = rng.integers(3, size=40)
    predicted = predict_types(known, types, queries, k)
    for query, found in zip(queries.astype(int), predicted, strict=True):
        votes = np.bincount(types[np.abs(known - query).sum(axis=1).argsort(kind="stable")[:k]])
        assert votes[found] == votes.max()
    ours = np.nanmean(f1_scores(contingency(types, predicted, (4, 4))))
    assert ours == pytest.approx(f1_score(types, predicted, average="macro"))


def test_held_out_subjects_never_steer_the_search(small_lung):
    tuning = tune_graph(small_lung, trials=12)
    assert tuning.test_subjects and not set(tuning.test_subjects) & set(tuning.tuning_subjects)
    cells = small_lung.cells.copy()
    held = small_lung.samples.loc[cells["roi"], "subject"].isin(tuning.test_subjects).to_numpy()
    assert tuning.confusions["cell-ecm"].sum() == held.sum()
    cells.loc[held, "cell_type"] = np.random.default_rng(0).permutation(cells["cell_type"][held])
    scrambled = tune_graph(replace(small_lung, cells=cells), trials=12)
    pd.testing.assert_frame_equal(scrambled.trials, tuning.trials)
    assert scrambled.scores["f1"].max() < 0.1 < 0.18 < tuning.scores["f1"].min()


def test_the_matrix_helps_where_it_alone_decides_the_type(small_lung):
    # Cells deep in the alveolar matrix are P: their neighbours hint at it, and the matrix tells.
    counts = np.concatenate([neighbour_counts(g) for g in build_graphs(small_lung).rois.values()])
    on_matrix = counts[:, -2] >= 5
    types = pd.Categorical(np.where(on_matrix, "P", "Q"))
    study = replace(small_lung, cells=small_lung.cells.assign(cell_type=types))
    f1 = tune_graph(study, trials=3).scores.set_index(["graph", "settings"])["f1"]
    assert f1["cell-ecm", "tuned"] > f1["cell", "tuned"] + 0.1


def test_one_subject_cannot_be_tuned():
    with pytest.raises(InputError, match="at least 3 subjects"):
        tune_graph(four_regions_cohort())


def test_the_silhouette_peaks_at_three_matrices_and_background(small_lung):
    table = map_silhouettes(small_lung).table.set_index(["patch_size_um", "k_ecm"])["silhouette"]
    assert table[5.0].idxmax() == 4
    assert table[5.0, 4] == pytest.approx(ecm_clusters(small_lung).silhouettes[4])


def test_a_planted_finding_survives_and_no_graph_is_cached(demo, workspace):
    result = check_sensitivity(demo, permutations=100)
    rows = result.interactions.query("from_label == 'Monocyte' and to_label == 'ECM-1'")
    outcomes = rows.set_index("variant")["outcome"]
    assert len(rows) == len(result.variants) == 13 and set(outcomes) == {HOLDS, UNCHANGED}
    assert outcomes.filter(like="Dmax_CC").tolist() == [UNCHANGED] * 2
    assert outcomes.filter(like="Dmax_CE").tolist() == [HOLDS] * 2
    assert FAILS not in set(result.niches.query("niche == 'IDIN-1'")["outcome"])
    titles = [chart.title for chart in check_sensitivity_figures(result, Style(demo))]
    assert len(titles) == 2 and all("allergic against control: holds in" in t for t in titles)
    assert "K_ECM 5" in check_sensitivity_methods(result)
    stored = sorted(path.name.split("-")[0] for path in cache.entry_path("").parent.iterdir())
    assert stored == ["check_sensitivity", "ecm_clusters", "ecm_patches"]
