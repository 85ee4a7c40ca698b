import json

import numpy as np
import pytest

from cellecm_core.engine.errors import InputError
from cellecm_core.graph.build import build_graphs
from cellecm_core.graph.clusters import ecm_clusters
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.models.matching import graph_card, graphs_for_card
from cellecm_core.stats.agreement import adjusted_rand_index
from tests.matrix.tissues import aligned_and_tangled
from tests.support.studies import study_of

WITH_FIBRES = GraphSettings(k_ecm=3, background="lowest", cluster_fibres=["m0"])


def regions(seed, gain=1):
    plane, aligned = aligned_and_tangled(seed)
    return study_of({"a": [gain * plane]}, [("a", 5, 5, "A")]), aligned[2::5, 2::5]


def agreement(numbers, aligned):
    return adjusted_rand_index(numbers[numbers > 0], 1 * aligned[numbers > 0])


@pytest.mark.parametrize("scaling", ["fitted", "percentile", "zscore"])
def test_clusters_with_fibres_find_regions_that_differ_only_in_alignment(scaling):
    study, aligned = regions(0)
    clusters = ecm_clusters(study, WITH_FIBRES, scaling=scaling)
    plain = ecm_clusters(study, WITH_FIBRES, scaling=scaling, cluster_fibres=())
    assert agreement(clusters.maps["a"], aligned) > 0.85
    assert agreement(plain.maps["a"], aligned) < 0.05
    np.testing.assert_array_equal(clusters.maps["a"] > 0, plain.maps["a"] > 0)
    _, first, second = clusters.table()["M0 alignment"]
    assert first > 0.6 > 0.3 > second


def test_a_model_carries_its_fibre_clusters_to_another_cohort():
    study, _ = regions(0)
    card = json.loads(json.dumps(graph_card(study, WITH_FIBRES)))
    again = graphs_for_card(study, card)[0].rois["a"]
    np.testing.assert_array_equal(again.label, build_graphs(study, WITH_FIBRES).rois["a"].label)

    other, aligned = regions(5, gain=2)
    graph = graphs_for_card(other, card)[0].rois["a"]
    columns, rows = (graph.xy_um[1:] // 5).astype(int).T
    is_first = np.array(graph.labels)[graph.label[1:]] == "ECM-1"
    assert np.mean(is_first == aligned[rows, columns]) > 0.95


def test_settings_from_before_there_were_fibres_have_none():
    assert GraphSettings.recorded({"k_ecm": 5}).cluster_fibres == ()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cluster_fibres": ["Elastin"]}, "Elastin.*Choose from M0"),
        ({"k_ecm": 2}, "Raise K_ECM"),
        ({"cluster_fibre_scale_um": 0.5}, "too coarse"),
    ],
)
def test_impossible_requests_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        ecm_clusters(regions(0)[0], WITH_FIBRES, **changes)
