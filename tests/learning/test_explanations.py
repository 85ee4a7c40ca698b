import numpy as np
import pytest

from cellecm_core import build_graphs, classify
from cellecm_core.analyses.classify.edge_types import EdgeTypeScores
from cellecm_core.analyses.classify.explanation_figures import explanation_view
from cellecm_core.analyses.classify.results import RoiExplanation
from cellecm_core.analyses.classify.target import Target
from cellecm_core.analyses.classify.validation_figures import truth_view
from cellecm_core.plotting.style import Style
from cellecm_core.plotting.tissue_table import tissue_table
from cellecm_core.simulate import paper_studies


def test_attributions_sum_to_the_change_in_output(lung_result):
    checks = lung_result.checks
    np.testing.assert_allclose(checks["attribution_sum"], checks["output_change"], 0.02, 0.02)


def test_deleting_the_top_edges_hurts_more_than_deleting_random_ones(lung_result, pairs_result):
    for checks in (lung_result.checks, pairs_result.checks):
        assert (checks["drop_top"] > checks["drop_random"]).all()


def test_randomised_weights_change_the_attributions(lung_result):
    assert np.mean([abs(fold.randomised_correlation) for fold in lung_result.folds]) < 0.5


def test_folds_agree_on_a_planted_contact(pairs_result):
    assert pairs_result.agreement["correlation"].min() > 0.7


def test_the_picture_is_saved_with_its_edges_and_their_attributions(lung, lung_graph, lung_result):
    roi = lung_graph.roi
    view = explanation_view(lung_result, Style(lung), [roi], discount=False)
    edges = tissue_table(view).query("mark == 'line'")
    graph, values = lung_graph, lung_result.explanation(roi).attributions
    assert len(edges) == round(0.05 * len(values))
    assert ((edges["attribution"] > 0) == (edges["layer"] == "For the answer")).all()
    strongest = edges.loc[edges["attribution"].idxmax()]
    ends = graph.pairs()[values.argmax()]
    assert strongest["attribution"] == values.max()
    assert list(strongest[["x_um", "y_um", "to_x_um", "to_y_um"]]) == [*graph.xy_um[ends].flat]
    assert list(strongest[["label", "to_label"]]) == [graph.labels[n] for n in graph.label[ends]]


def test_abundance_alone_does_not_win():
    """A-A edges get much attribution in every ROI; the few A-B edges get some in class 1 only."""
    truth = np.array([0, 1])
    target = Target("c", ("x", "y"), ("r0", "r1"), truth, truth, np.zeros(2, int))
    explanations = {}
    for roi, one in zip(target.rois, truth, strict=True):
        towards_y = np.array([900.0, 2 * one, 0])
        edges, totals = np.array([1000, 50 * one, 0]), np.array([-towards_y, towards_y])
        explanations[roi] = RoiExplanation(one, np.empty(0), edges, totals, 0, 0, 0)
    table = (
        EdgeTypeScores(explanations, target, ["A", "B"]).by_condition().query("condition == 'y'")
    )
    assert list(table["label_a"] + table["label_b"]) == ["AB", "AA"]
    assert list(table["attribution"]) == [2 / (50 + 50), 0]


@pytest.mark.parametrize(
    ("name", "cohort", "graph"),
    [
        ("ecm-ecm", paper_studies.ecm_ecm_cohort, "ecm"),
        ("cell-ecm", paper_studies.cell_ecm_cohort, "cell-ecm"),
        ("cell-ecm-equal", paper_studies.equal_composition_cohort, "joint"),
    ],
)
def test_the_simulations_planted_edges_come_first(name, cohort, graph):
    study, planted = cohort(0, rois_per_condition=9), paper_studies.PLANTED[name]
    result = classify(study, graph=graph, folds=3, epochs=10, repeats=1)
    assert result.score() >= 0.9
    first = result.edge_types.query("rank == 1").set_index("condition")
    for condition, ends in planted.items():
        assert tuple(first.loc[condition, ["label_a", "label_b"]]) == ends

    # An ROI has only a handful of top edges, so they are counted over all that hold the contact.
    linked = study.samples.index[study.samples["condition"].isin(planted)]
    view = truth_view(planted, result.settings, Style(study), linked, result, 0.002)
    n_right = n_drawn = 0
    for panel in view.panels:
        truth, _, drawn = ({*map(tuple, layer.pairs)} for layer in panel.links)
        n_right, n_drawn = n_right + len(truth & drawn), n_drawn + len(drawn)
    assert n_right > 0.7 * n_drawn > 0


def test_the_simulations_differ_only_as_described():
    study = paper_studies.ecm_ecm_cohort(1, rois_per_condition=4)
    assert dict(study.cells["cell_type"].value_counts() // 8) == {
        "A": 4000,
        "B": 200,
        "C": 50,
        "D": 50,
    }
    for roi, graph in build_graphs(study).rois.items():
        ends = np.sort(np.array(graph.labels)[graph.label[graph.pairs()]])
        touching = (ends == ["ECM-1", "ECM-2"]).all(axis=1).any()
        assert touching == (study.samples.at[roi, "condition"] == "linked")
    equal = paper_studies.equal_composition_cohort(1, rois_per_condition=2)
    assert (
        len(
            equal.cells.groupby(["roi", "cell_type"], observed=True)
            .size()
            .unstack()
            .drop_duplicates()
        )
        == 1
    )
